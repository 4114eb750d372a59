package coordinator

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"time"

	"github.com/portyard/portyard/coordinator/internal/kv"
	"github.com/portyard/portyard/jetstream"
	"github.com/portyard/portyard/protocol"
)

// errMoved means that a job is no longer in the state that a change was meant for.
var errMoved = errors.New("the job has moved on")

// job is a job of an unfinished run.
type job struct {
	run *run
	// write is held through a whole change. Either it or Coordinator.mu suffices to read the next three.
	write    sync.Mutex
	spec     protocol.JobSpec
	record   protocol.JobRecord
	revision uint64

	// The rest is under Coordinator.mu.

	// gate is the QEMU job that must pass first.
	gate *job
	// features are those that its node must have, sorted and joined by commas.
	features string
	// planning says what the planner is doing with a pending job; empty when it does not have it.
	planning string
	// lane is where the job waits; nil while it is being claimed, too.
	lane    *lane
	expires time.Time
	phase   string
	// warmUntil is when it stops waiting for the node that has its compile cache.
	warmUntil time.Time
	// settled is set once the job is done and the cache has learnt from it.
	settled bool
	// changedAt is the run's clock at the last change, and waiting the last reason shown.
	changedAt uint64
	waiting   string
}

func (j *job) laneName() protocol.Lane { return j.record.Lane() }

// jobKey lets a pattern pick the jobs of one run, or those of one package in every run.
func jobKey(record protocol.JobRecord) string {
	return runKey(record.Run) + "." + kv.Token(record.Name) + "." + strconv.Itoa(record.Index)
}

// swapJobWriteLocked replaces the job's record with one compare-and-swap.
func (c *Coordinator) swapJobWriteLocked(ctx context.Context, j *job, record protocol.JobRecord) error {
	revision, err := c.jobRecords.Swap(ctx, jobKey(record), record, j.revision)
	if errors.Is(err, jetstream.ErrConflict) {
		// An earlier write landed after it was given up.
		var stored protocol.JobRecord
		if revision, readErr := c.jobRecords.Get(ctx, jobKey(record), &stored); readErr == nil {
			c.locked(func() { c.installLocked(j, reopened(stored, j.spec), revision) })
		}
	}
	if err != nil {
		return err
	}
	c.locked(func() {
		if record.State == protocol.JobDone && j.record.State != protocol.JobDone {
			c.stats.Finished[record.Status]++
			c.stats.CacheHits += count(record.Cached)
		}
		c.installLocked(j, record, revision)
	})
	return nil
}

// saveJobWriteLocked replaces the job's record, and tells of a job that this ends.
func (c *Coordinator) saveJobWriteLocked(ctx context.Context, j *job, record protocol.JobRecord) error {
	if err := c.swapJobWriteLocked(ctx, j, record); err != nil {
		return err
	}
	if record.State == protocol.JobDone {
		c.log.Info("job finished", "job", record.ID, "name", record.Name, "status", record.Status, "cause", record.Cause,
			"node", record.Node, "cached", record.Cached)
		if c.config.OnJobFinished != nil {
			c.config.OnJobFinished(record)
		}
	}
	return nil
}

// change saves what transition makes of the job's record, and settles a job that it ends.
func (c *Coordinator) change(ctx context.Context, j *job, transition func(protocol.JobRecord) (protocol.JobRecord, error)) error {
	j.write.Lock()
	defer j.write.Unlock()
	return c.changeWriteLocked(ctx, j, transition)
}

// changeWriteLocked is change for a caller that holds j.write.
func (c *Coordinator) changeWriteLocked(ctx context.Context, j *job, transition func(protocol.JobRecord) (protocol.JobRecord, error)) error {
	record, err := transition(j.record)
	if err != nil {
		return err
	}
	if err := c.saveJobWriteLocked(ctx, j, record); err != nil {
		return err
	}
	return c.settleWriteLocked(ctx, j, nil)
}

// installLocked makes a record the job's, and brings the indexes in line. The caller holds both locks.
func (c *Coordinator) installLocked(j *job, record protocol.JobRecord, revision uint64) {
	c.leaveLaneLocked(j)
	if j.record.State == protocol.JobRunning {
		delete(c.held[j.record.Node], j)
	}
	if record.Fence != j.record.Fence {
		j.expires, j.phase, j.warmUntil = c.now().Add(c.config.Lease), "", time.Time{}
	}
	if j.settled && record.State != protocol.JobDone {
		j.settled = false
		j.run.unsettled++
	}
	was := j.record
	j.run.recountLocked(&j.record, &record)
	j.record, j.revision = record, revision
	c.noteChangeLocked(j, &was)
	if record.State == protocol.JobPending {
		j.features = ""
	}
	j.requireLocked(j.spec.Needs())
	switch record.State {
	case protocol.JobQueued:
		if !j.spec.Options.Force {
			j.requireLocked(protocol.ToolchainFeatures(c.cache.Toolchains(record)))
		}
		c.enterLaneLocked(j)
	case protocol.JobRunning:
		if c.held[record.Node] == nil {
			c.held[record.Node] = map[*job]bool{}
		}
		c.held[record.Node][j] = true
	}
	j.touchLocked()
	c.requestOffers()
}

// touchLocked tells the run's watchers that the job has changed.
func (j *job) touchLocked() {
	j.changedAt = j.run.tickLocked()
}

// lockLeasedJob finds the job of a lease that the node holds, and takes its write lock.
func (c *Coordinator) lockLeasedJob(node string, lease protocol.Lease) (*job, error) {
	if j := withLock(c, func() *job { return c.activeJobLocked(lease.Job) }); j != nil {
		j.write.Lock()
		if holds(j.record, node, lease.Fence) {
			return j, nil
		}
		j.write.Unlock()
	}
	return nil, jetstream.Errorf(jetstream.ErrStale, "node %s no longer holds job %s", node, lease.Job)
}

// activeJobLocked returns a job of an unfinished run, or nil.
func (c *Coordinator) activeJobLocked(id string) *job {
	runID, index, ok := protocol.SplitJobID(id)
	if r := c.active[runID]; ok && r != nil && index < len(r.jobs) {
		return r.jobs[index]
	}
	return nil
}
