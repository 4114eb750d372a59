package coordinator

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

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
	// planning says what the planner is doing with a pending job; empty when it does not have it.
	planning string
	// lane is where the job waits; nil while it is being claimed, too.
	lane    *lane
	expires time.Time
	phase   string
	// settled is set once the job is done and the cache has learnt from it.
	settled bool
	// changedAt is the run's clock at the last change, and waiting the last reason shown.
	changedAt uint64
	waiting   string
}

func (j *job) laneName() protocol.Lane {
	return protocol.Lane{Platform: j.record.Platform, Target: j.record.Target}
}

// jobKey lets a pattern pick the jobs of one run, or those of one package in every run.
func jobKey(record protocol.JobRecord) string {
	return runKey(record.Run) + "." + keyToken(record.Name) + "." + strconv.Itoa(record.Index)
}

// keyToken turns any text into one token of a key.
func keyToken(text string) string {
	sum := sha256.Sum256([]byte(text))
	return fmt.Sprintf("%x", sum[:12])
}

// save replaces the job's record with one compare-and-swap. The caller holds j.write.
func (c *Coordinator) save(ctx context.Context, j *job, record protocol.JobRecord) error {
	revision, err := c.jobRecords.Swap(ctx, jobKey(record), record, j.revision)
	if errors.Is(err, jetstream.ErrConflict) {
		// An earlier write landed after it was given up.
		var stored protocol.JobRecord
		if revision, readErr := c.jobRecords.Get(ctx, jobKey(record), &stored); readErr == nil {
			c.locked(func() { c.install(j, reopened(stored, j.spec), revision) })
		}
	}
	if err != nil {
		return err
	}
	c.locked(func() {
		c.install(j, record, revision)
		if record.State == protocol.JobDone {
			c.stats.Finished[record.Status]++
			if record.Cached {
				c.stats.CacheHits++
			}
		}
	})
	if record.State == protocol.JobDone {
		c.log.Info("job finished", "job", record.ID, "name", record.Name, "status", record.Status, "cause", record.Cause, "node", record.Node, "cached", record.Cached)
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
	return c.apply(ctx, j, transition)
}

// apply is change for a caller that holds j.write.
func (c *Coordinator) apply(ctx context.Context, j *job, transition func(protocol.JobRecord) (protocol.JobRecord, error)) error {
	record, err := transition(j.record)
	if err != nil {
		return err
	}
	if err := c.save(ctx, j, record); err != nil {
		return err
	}
	return c.settle(ctx, j, nil)
}

// install makes a record the job's, and brings the indexes in line. The caller holds both locks.
func (c *Coordinator) install(j *job, record protocol.JobRecord, revision uint64) {
	c.leaveLane(j)
	if j.record.State == protocol.JobRunning {
		delete(c.held[j.record.Node], j)
	}
	if record.Fence != j.record.Fence {
		j.expires, j.phase = time.Now().Add(c.config.Lease), ""
	}
	if j.settled && record.State != protocol.JobDone {
		j.settled = false
		j.run.unsettled++
	}
	j.record, j.revision = record, revision
	switch record.State {
	case protocol.JobQueued:
		c.enterLane(j)
	case protocol.JobRunning:
		if c.held[record.Node] == nil {
			c.held[record.Node] = map[*job]bool{}
		}
		c.held[record.Node][j] = true
	}
	j.touch()
	c.askToFeed()
}

// touch tells the run's watchers that the job has changed.
func (j *job) touch() {
	j.changedAt = j.run.tick()
}

// leased finds the job of a lease that the node holds, and takes its write lock.
func (c *Coordinator) leased(node string, lease protocol.Lease) (*job, error) {
	var j *job
	c.locked(func() { j = c.activeJob(lease.Job) })
	if j != nil {
		j.write.Lock()
		if holds(j.record, node, lease.Fence) {
			return j, nil
		}
		j.write.Unlock()
	}
	return nil, jetstream.Errorf(jetstream.ErrStale, "node %s no longer holds job %s", node, lease.Job)
}

// activeJob returns a job of an unfinished run, or nil.
func (c *Coordinator) activeJob(id string) *job {
	runID, index, ok := protocol.SplitJobID(id)
	if r := c.active[runID]; ok && r != nil && index < len(r.jobs) {
		return r.jobs[index]
	}
	return nil
}
