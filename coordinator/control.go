package coordinator

import (
	"context"
	"time"

	"github.com/portyard/portyard/protocol"
)

func (c *Coordinator) cancelRun(ctx context.Context, id string) (protocol.Run, error) {
	r, err := c.findRun(id)
	if err != nil {
		return protocol.Run{}, err
	}
	if err := c.stop(ctx, r, protocol.CauseCancelled); err != nil {
		return protocol.Run{}, err
	}
	return c.wakeAndTend(ctx, r)
}

// stop records that the run's remaining jobs must end, and tells the nodes that hold some.
func (c *Coordinator) stop(ctx context.Context, r *run, cause protocol.Cause) error {
	r.write.Lock()
	defer r.write.Unlock()
	record := r.record
	if record.Ended() || record.Stop != "" || (cause == protocol.CauseDeadline && record.Deadline.IsZero()) {
		return nil
	}
	record.Stop = cause
	if err := c.saveRunWriteLocked(ctx, r, record); err != nil {
		return err
	}
	c.log.Info("run stopping", "run", record.ID, "cause", cause)
	holders := map[string]bool{}
	c.mu.Lock()
	for _, j := range r.jobs {
		if j.record.State == protocol.JobRunning {
			holders[j.record.Node] = true
		}
	}
	c.mu.Unlock()
	for name := range holders {
		c.conn.Wake(name)
	}
	return nil
}

// resume takes up a run. Without an id, it is the latest attached one that has not ended.
func (c *Coordinator) resume(ctx context.Context, id string) (protocol.Run, error) {
	if id == "" {
		id = withLock(c, c.latestToResumeLocked)
	}
	r, err := c.findRun(id)
	if err != nil {
		return protocol.Run{}, err
	}
	return c.wakeAndTend(ctx, r)
}

// latestToResumeLocked prefers a run that is known to be interrupted to one whose nodes may be alive.
func (c *Coordinator) latestToResumeLocked() string {
	unfinished := ""
	for _, r := range c.newestFirstLocked() {
		if r.record.Kind.Aside() {
			continue
		}
		if c.interruptedLocked(r) {
			return r.record.ID
		}
		if unfinished == "" && !r.record.Ended() {
			unfinished = r.record.ID
		}
	}
	return unfinished
}

// wakeAndTend wakes a run and tends it at once, so that a short-lived coordinator does what was asked.
func (c *Coordinator) wakeAndTend(ctx context.Context, r *run) (protocol.Run, error) {
	id := withLock(c, func() string {
		r.askedAt = c.now()
		for _, j := range r.jobs {
			// An attached run's nodes die with their command, so there is nothing to wait for.
			if r.record.Attached && j.record.State == protocol.JobRunning && !c.onlineLocked(c.nodes[j.record.Node]) {
				j.expires = time.Time{}
			}
		}
		c.wakeLocked(r)
		return r.record.ID
	})
	// A service goes on with a large run by itself.
	for more := c.tend(ctx, r); more && c.config.Embedded; {
		more = c.tend(ctx, r)
	}
	return c.showRun(ctx, id)
}

// Pause keeps jobs from starting, and tells why. Running jobs go on. An empty reason ends the pause.
func (c *Coordinator) Pause(reason string) {
	c.locked(func() { c.stats.Paused = reason })
	c.requestOffers()
}
