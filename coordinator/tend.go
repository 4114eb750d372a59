package coordinator

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/portyard/portyard/internal/base/wait"
	"github.com/portyard/portyard/jetstream"
	"github.com/portyard/portyard/protocol"
)

const (
	tendInterval = 500 * time.Millisecond
	// tendBatch is how many of a run's jobs are tended in one go, so that a large run's end holds up nothing else.
	tendBatch = 1000
)

// tendRuns expires leases, enforces deadlines, and repeats the steps that failed when they were first tried.
func (c *Coordinator) tendRuns() {
	interval := min(tendInterval, c.config.Lease/4)
	for {
		runs := withLock(c, func() []*run {
			c.forgetDepartedNodesLocked()
			return slices.DeleteFunc(slices.Collect(maps.Values(c.active)), func(r *run) bool { return !r.awake })
		})
		more := false
		for _, r := range runs {
			more = c.tend(c.ctx, r) || more
		}
		c.requestOffers()
		if more {
			continue
		}
		rested := time.Now()
		if !wait.For(c.ctx, interval) {
			return
		}
		// No heartbeat could arrive while the coordinator was disconnected or suspended, so leases start again.
		if !c.conn.Connected() || time.Since(rested) > interval+c.config.Lease/2 {
			c.locked(c.extendLeasesLocked)
		}
	}
}

func (c *Coordinator) extendLeasesLocked() {
	for _, jobs := range c.held {
		for j := range jobs {
			if !j.expires.IsZero() {
				j.expires = c.now().Add(c.config.Lease)
			}
		}
	}
}

// tend does what is due for a batch of the run's jobs, and reports whether to go straight on with another.
func (c *Coordinator) tend(ctx context.Context, r *run) (more bool) {
	record := withLock(c, func() protocol.Run { return r.record })
	if record.Stop == "" && !record.Deadline.IsZero() && c.now().After(record.Deadline) {
		c.warn(c.stop(ctx, r, protocol.CauseDeadline), "cannot stop a run at its deadline", "run", record.ID)
	}
	due := withLock(c, func() (due []*job) {
		c.startPlanningLocked(r)
		now, fleet := c.now(), c.newCapacityCache()
		for _, j := range r.jobs {
			if c.dueActionLocked(j, fleet, now) != nil {
				if due = append(due, j); len(due) == tendBatch {
					break
				}
			}
		}
		return due
	})
	var group errgroup.Group
	group.SetLimit(concurrentWrites)
	for _, j := range due {
		group.Go(func() error {
			// Whoever has the lock is moving the job on, perhaps with a long commit.
			if !j.write.TryLock() {
				return nil
			}
			defer j.write.Unlock()
			if do := withLock(c, func() jobAction { return c.dueActionLocked(j, c.newCapacityCache(), c.now()) }); do != nil {
				return do(ctx)
			}
			return nil
		})
	}
	err := errors.Join(group.Wait(), c.finish(ctx, r))
	c.warn(err, "cannot tend a run", "run", record.ID)
	return len(due) == tendBatch && err == nil && ctx.Err() == nil
}

// jobAction runs under its job's write lock.
type jobAction func(context.Context) error

// dueActionLocked returns what the job needs done, or nil.
func (c *Coordinator) dueActionLocked(j *job, fleet *capacityCache, now time.Time) jobAction {
	switch j.record.State {
	case protocol.JobDone:
		if !j.settled {
			return func(ctx context.Context) error { return c.settleWriteLocked(ctx, j, nil) }
		}
	case protocol.JobRunning:
		if now.After(j.expires) {
			return func(ctx context.Context) error { return c.expireWriteLocked(ctx, j) }
		}
	default:
		if cause, message := c.skipReasonLocked(j, fleet); cause != "" {
			return func(ctx context.Context) error {
				return c.changeWriteLocked(ctx, j, func(record protocol.JobRecord) (protocol.JobRecord, error) {
					return decided(record, skipped(cause, message), now.UTC())
				})
			}
		}
	}
	return nil
}

// skipReasonLocked says why a waiting job will never start, if so.
func (c *Coordinator) skipReasonLocked(j *job, fleet *capacityCache) (protocol.Cause, string) {
	switch run := &j.run.record; {
	case j.spec.Package.Skip != "":
		return protocol.CauseParked, j.spec.Package.Skip
	case run.Stop != "":
		return run.Stop, stopped(run.Stop).Message
	case j.gate != nil && j.gate.record.State == protocol.JobDone && !releasesBoardJob(j.gate.record):
		if cause := j.gate.record.Cause; j.record.State == protocol.JobQueued {
			return protocol.CauseNotOnQEMU, fmt.Sprintf("it did not pass on QEMU (%s)", cause)
		}
	case run.Attached:
		// An attached run gets no other nodes than those it has.
		if capacity := fleet.capacityLocked(j); capacity.present > 0 && capacity.suited == 0 {
			return protocol.CauseNoNode, capacity.whyNone
		}
	}
	return "", ""
}

// releasesBoardJob reports whether a board may build what a QEMU job did: after a pass, or the emulator's own failure.
func releasesBoardJob(onQEMU protocol.JobRecord) bool {
	return onQEMU.Status == protocol.StatusPass || onQEMU.Cause == protocol.CauseEmulator
}

// expireWriteLocked ends the claim of a node that fell silent, keeping what it had logged.
func (c *Coordinator) expireWriteLocked(ctx context.Context, j *job) error {
	record := j.record
	verdict := protocol.Attempt{Status: protocol.StatusFail, Cause: protocol.CauseNodeLost, Message: "node " + record.Node + " stopped answering"}
	live := c.store.Staging.Open(ctx, record.Node, jetstream.Upload(record.ClaimID, protocol.LiveLog), -1)
	// A read error is ignored, to keep the part of the log before it.
	if text, _ := io.ReadAll(io.LimitReader(live, protocol.MaxLiveLogBytes)); len(text) > 0 {
		if object, err := c.store.Objects.PutBytes(ctx, text); err == nil {
			verdict.Objects = map[string]protocol.Object{protocol.ObjectLog: object}
		}
	}
	left := withLock(c, func() bool { n := c.nodes[record.Node]; return n != nil && n.left && n.boot == record.Boot })
	if left {
		verdict.Status, verdict.Cause, verdict.Message = protocol.StatusSkipped, protocol.CauseCancelled, "node "+record.Node+" left"
	}
	if err := c.endClaimWriteLocked(ctx, j, ending{verdict: verdict, handBack: left, expired: true}, nil); err != nil {
		return err
	}
	c.locked(func() { c.stats.LeasesExpired++ })
	c.log.Info("lease expired", "job", record.ID, "node", record.Node)
	return nil
}
