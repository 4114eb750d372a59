package coordinator

import (
	"context"
	"errors"
	"time"

	"github.com/portyard/portyard/jetstream"
	"github.com/portyard/portyard/protocol"
)

// maxWatchWait is also how often a watcher sees new reasons for waiting.
const maxWatchWait = time.Second

// watchPoint is how much of a run a watcher has seen. The zero value asks for all of it, at once.
type watchPoint struct {
	Run   string `json:"run"`
	Epoch string `json:"epoch,omitempty"`
	Clock uint64 `json:"clock,omitempty"`
}

type runChanges struct {
	Run  protocol.Run         `json:"run"`
	Jobs []protocol.JobRecord `json:"jobs"`
	Next watchPoint           `json:"next"`
}

// changes waits a little for a run to change, and returns the jobs that did.
func (c *Coordinator) changes(ctx context.Context, seen watchPoint) (reply runChanges, err error) {
	r, err := c.findRun(seen.Run)
	if err != nil {
		return reply, err
	}
	if seen.Epoch != c.epoch {
		seen.Clock = 0
	}
	var changed chan struct{}
	c.locked(func() {
		if seen.Clock == r.clock && r.jobs != nil {
			if r.changed == nil {
				r.changed = make(chan struct{})
			}
			changed = r.changed
		}
	})
	if changed != nil {
		select {
		case <-changed:
		case <-time.After(maxWatchWait):
		case <-ctx.Done():
			return reply, ctx.Err()
		}
	}
	var active bool
	c.locked(func() {
		active, reply.Jobs, reply.Run = r.jobs != nil, c.jobViewsLocked(r, r.jobs, seen.Clock), c.runViewLocked(r)
		reply.Next = watchPoint{Run: r.record.ID, Epoch: c.epoch, Clock: r.clock}
	})
	if !active {
		reply.Jobs, err = c.jobsOf(ctx, r)
	}
	return reply, err
}

// logPoint is how much of a job's live log a follower has seen.
type logPoint struct {
	Job   string `json:"job"`
	Fence int    `json:"fence"`
	jetstream.Position
}

type logUpdate struct {
	Job  protocol.JobRecord `json:"job"`
	Text []byte             `json:"text,omitempty"`
	Next logPoint           `json:"next"`
}

// liveLog returns the next piece of a running job's log, from the start if it has been claimed anew.
func (c *Coordinator) liveLog(ctx context.Context, seen logPoint) (logUpdate, error) {
	record, err := c.showJob(ctx, seen.Job)
	if err != nil {
		return logUpdate{}, err
	}
	if record.Fence != seen.Fence {
		seen = logPoint{Job: seen.Job, Fence: record.Fence}
	}
	update := logUpdate{Job: record, Next: seen}
	if record.State != protocol.JobRunning {
		return update, nil
	}
	update.Text, update.Next.Position, err = c.store.Staging.Next(ctx, record.Node, jetstream.Upload(record.ClaimID, protocol.LiveLog), seen.Position)
	// After a gap, the follower gets the rest from the stored log.
	if errors.Is(err, ErrNotFound) || errors.Is(err, jetstream.ErrDamaged) {
		err = nil
	}
	return update, err
}
