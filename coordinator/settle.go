package coordinator

import (
	"context"
	"errors"

	"github.com/portyard/portyard/jetstream"
	"github.com/portyard/portyard/protocol"
)

// settle lets the fleet learn from a job that is done, and ends the run with its last job. It may
// be repeated, as after a crash. The result is read when nil. The caller holds j.write.
func (c *Coordinator) settle(ctx context.Context, j *job, result *protocol.Result) error {
	if j.record.State != protocol.JobDone {
		return nil
	}
	if err := c.learn(ctx, j, result); errors.Is(err, jetstream.ErrUnavailable) || ctx.Err() != nil {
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

func (c *Coordinator) learn(ctx context.Context, j *job, result *protocol.Result) error {
	record := j.record
	if record.Cached || record.Carried || record.Result == nil || !judgesPackage(record.Attempt) || c.cache.knows(record) {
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
		return c.cache.recordFailure(ctx, j.spec, record, *result, model)
	}
	if err := c.fixes.add(ctx, result.Learned); err != nil {
		return err
	}
	return c.cache.recordPass(ctx, j.spec, record, *result)
}

// judgesPackage reports whether a verdict says something about the package.
func judgesPackage(try protocol.Attempt) bool {
	return try.Status == protocol.StatusPass || try.Status == protocol.StatusUnverified || try.Cause.Blame() == protocol.BlamePackage
}
