package coordinator

import (
	"context"
	"errors"

	"github.com/portyard/portyard/jetstream"
	"github.com/portyard/portyard/protocol"
)

// settleWriteLocked lets the fleet learn from a job that is done, and ends the run with its last job. It may
// be repeated, as after a crash. The result is read when nil. The caller holds j.write.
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
	if !c.cache.ShouldLearn(record) {
		return nil
	}
	if result == nil {
		if err := jetstream.ReadJSON(c.store.Objects.Open(ctx, *record.Result), &result); err != nil {
			return err
		}
	}
	var model string
	c.locked(func() {
		if n := c.nodes[record.Node]; n != nil {
			model = n.record.Model
		}
	})
	if record.Status != protocol.StatusPass {
		return c.cache.RecordFailure(ctx, j.spec, record, *result, model)
	}
	if err := c.fixes.Add(ctx, result.Learned); err != nil {
		return err
	}
	return c.cache.RecordPass(ctx, j.spec, record, *result)
}
