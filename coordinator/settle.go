package coordinator

import (
	"cmp"
	"context"
	"errors"

	"github.com/portyard/portyard/jetstream"
	"github.com/portyard/portyard/protocol"
)

// settleWriteLocked records a finished job in the cache, and ends the run with its last job.
// It may be repeated, as after a crash. The result is read from the store when nil.
func (c *Coordinator) settleWriteLocked(ctx context.Context, j *job, result *protocol.Result) error {
	if j.record.State != protocol.JobDone {
		return nil
	}
	if err := c.learnWriteLocked(ctx, j, result); errors.Is(err, jetstream.ErrUnavailable) || ctx.Err() != nil {
		return err
	} else if err != nil {
		// Trying again would fail again, and the run must still end.
		c.warn(err, "a result was not cached", "job", j.record.ID)
	}
	c.locked(func() {
		if j.settled {
			return
		}
		j.settled = true
		if j.run.unsettled--; j.run.unsettled == 0 {
			c.tasks.Go(func() { c.warn(c.finish(c.ctx, j.run), "cannot finish a run") })
		}
	})
	return nil
}

func (c *Coordinator) learnWriteLocked(ctx context.Context, j *job, result *protocol.Result) error {
	record := j.record
	if withLock(c, func() bool { return j.run.record.Kind.Aside() }) || !c.cache.ShouldLearn(record) {
		return nil
	}
	spec, supplied := c.suppliedSpec(j)
	if !supplied {
		return nil
	}
	if result == nil {
		if err := jetstream.ReadJSON(c.store.Objects.Open(ctx, *record.Result), &result); err != nil {
			return err
		}
	}
	if record.Status != protocol.StatusPass {
		model := withLock(c, func() string { return cmp.Or(c.nodes[record.Node], &node{}).record.Model })
		return c.cache.RecordFailure(ctx, spec, record, *result, model)
	}
	if err := c.fixes.Add(ctx, result.Learned); err != nil {
		return err
	}
	return c.cache.RecordPass(ctx, spec, record, *result)
}
