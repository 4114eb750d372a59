package coordinator

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/portyard/portyard/coordinator/internal/kv"
	"github.com/portyard/portyard/jetstream"
	"github.com/portyard/portyard/protocol"
)

// This file reads the jobs of a run, which once it has ended are in the store, and for a while in memory.

const (
	// maxKeptJobs bounds the jobs of ended runs that stay in memory, besides the last run read and those being paged.
	maxKeptJobs = 20_000
	// pagePatience is how long a run's jobs wait for a client's next page.
	pagePatience = 10 * time.Second
)

// jobsOf returns all of a run's jobs, in order. The caller must not change them.
func (c *Coordinator) jobsOf(ctx context.Context, r *run) ([]protocol.JobRecord, error) {
	r.reading.Lock()
	defer r.reading.Unlock()
	c.mu.Lock()
	run, revision, records := r.record, r.revision, c.jobViewsLocked(r, r.jobs, 0)
	if records == nil {
		records = r.kept
	}
	c.mu.Unlock()
	if records != nil {
		return records, nil
	}
	records, err := c.appendStoredRecords(ctx, slices.Grow(records, run.Tally.Total), runKey(run.ID)+".>")
	var lost []int
	if err == nil && run.Ended() {
		records, lost, err = c.withLostJobs(ctx, run, records)
	}
	// A retry or a prune that came in between also makes the records differ from the tally.
	if withLock(c, func() bool {
		settled := err == nil && r.revision == revision && r.record.Ended() && !r.deleting
		if settled {
			c.keepJobsLocked(r, records)
		}
		return settled
	}) {
		c.noteLostJobs(run, len(lost))
	} else if len(lost) > 0 {
		return nil, jetstream.Errorf(jetstream.ErrUnavailable, "run %s changed while it was read", run.ID)
	}
	return records, err
}

// jobOf returns one of a run's jobs. It reads the others only if that one's record is lost.
func (c *Coordinator) jobOf(ctx context.Context, r *run, index int, name string) (protocol.JobRecord, error) {
	pick := func(records []protocol.JobRecord) (protocol.JobRecord, bool) {
		at, found := slices.BinarySearchFunc(records, index, func(job protocol.JobRecord, index int) int { return job.Index - index })
		if !found {
			return protocol.JobRecord{}, false
		}
		return records[at], true
	}
	c.mu.Lock()
	id, records := r.record.ID, r.kept
	if index < len(r.jobs) {
		records = c.jobViewsLocked(r, r.jobs[index:index+1], 0)
	}
	c.mu.Unlock()
	job, found := pick(records)
	if found {
		return job, nil
	}
	_, err := c.jobRecords.Get(ctx, jobKey(protocol.JobRecord{Run: id, Name: name, Index: index}), &job)
	if err == nil && job.State == protocol.JobDone {
		return job, nil
	}
	records, err = c.jobsOf(ctx, r)
	if job, found = pick(records); found {
		return job, err
	}
	return job, cmp.Or(err, jetstream.Errorf(ErrNotFound, "there is no job %q", protocol.JobID(id, index)))
}

// keepJobsLocked caches the jobs of an ended run, and drops those of the runs cached longest ago.
func (c *Coordinator) keepJobsLocked(r *run, records []protocol.JobRecord) {
	r.kept = records
	total := len(records)
	c.kept = slices.DeleteFunc(c.kept, func(other *run) bool { return other == r })
	for _, other := range slices.Backward(c.kept) {
		if total += len(other.kept); total > maxKeptJobs && time.Now().After(other.pagedUntil) {
			other.kept = nil
		}
	}
	c.kept = append(slices.DeleteFunc(c.kept, func(other *run) bool { return other.kept == nil }), r)
}

func (c *Coordinator) storedRecords(ctx context.Context, pattern string) ([]protocol.JobRecord, error) {
	return c.appendStoredRecords(ctx, nil, pattern)
}

func (c *Coordinator) appendStoredRecords(ctx context.Context, records []protocol.JobRecord, pattern string) ([]protocol.JobRecord, error) {
	err := kv.Each(ctx, c.jobRecords, pattern, func(record protocol.JobRecord, _ jetstream.Record) { records = append(records, record) })
	slices.SortFunc(records, func(a, b protocol.JobRecord) int { return cmp.Compare(a.Index, b.Index) })
	return records, err
}
