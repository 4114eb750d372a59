package coordinator

import (
	"cmp"
	"context"
	"slices"
	"strconv"

	"github.com/portyard/portyard/coordinator/internal/kv"
	"github.com/portyard/portyard/jetstream"
	"github.com/portyard/portyard/protocol"
)

// runViewLocked is the run's record with its tally as of now.
func (c *Coordinator) runViewLocked(r *run) protocol.Run {
	view := r.record
	if r.jobs == nil {
		return view
	}
	view.Tally, view.Usage = protocol.Tally{Total: len(r.jobs)}, protocol.Usage{}
	for _, j := range r.jobs {
		addToTally(&view.Tally, &j.record)
		view.Usage = view.Usage.Plus(j.record.Spent)
	}
	view.Blockers = r.dependencies.blockers.Worst()
	if c.interruptedLocked(r) {
		view.State = protocol.RunInterrupted
		view.Tally.Waiting, view.Tally.Running = view.Tally.Waiting+view.Tally.Running, 0
	}
	return view
}

func addToTally(tally *protocol.Tally, record *protocol.JobRecord) {
	tally.Cached += count(record.Cached)
	tally.Carried += count(record.Carried)
	switch {
	case record.State == protocol.JobRunning:
		tally.Running++
	case record.State != protocol.JobDone:
		tally.Waiting++
	case record.Status == protocol.StatusPass:
		tally.Passed++
	case record.Status == protocol.StatusUnverified:
		tally.Unverified++
	case record.Status == protocol.StatusTimeout:
		tally.TimedOut++
	case record.Cause == protocol.CauseParked:
		tally.Parked++
	case record.Status == protocol.StatusSkipped:
		tally.Skipped++
	default:
		tally.Failed++
	}
}

// explainWaitsLocked brings each job's reason for waiting up to date.
func (c *Coordinator) explainWaitsLocked(r *run, jobs []*job) {
	now, fleet, interrupted := c.now(), c.newCapacityCache(), c.interruptedLocked(r)
	for _, j := range jobs {
		waiting := ""
		switch state := j.record.State; {
		case state != protocol.JobDone && interrupted:
			waiting = "the run was interrupted: finish it with 'portyard run --resume'"
		case state == protocol.JobPending || state == protocol.JobQueued:
			waiting = c.whyWaitingLocked(j, fleet, now)
		}
		if waiting != j.waiting {
			j.waiting = waiting
			j.touchLocked()
		}
	}
}

// viewLocked is the job's record with what is not stored. The caller has called explainWaitsLocked.
func (j *job) viewLocked(interrupted bool) protocol.JobRecord {
	view := j.record
	if !interrupted {
		view.WaitsFor = j.waitsForLocked()
	}
	if view.Waiting = j.waiting; view.State == protocol.JobRunning && interrupted {
		view.State = protocol.JobQueued
	} else if view.State == protocol.JobRunning {
		view.Phase = j.phase
	}
	return view
}

// jobViewsLocked returns the jobs that changed after a time of the run's clock.
func (c *Coordinator) jobViewsLocked(r *run, jobs []*job, since uint64) []protocol.JobRecord {
	var views []protocol.JobRecord
	if since == 0 {
		views = slices.Grow(views, len(jobs))
	}
	c.explainWaitsLocked(r, jobs)
	interrupted := c.interruptedLocked(r)
	for _, j := range jobs {
		if j.changedAt > since {
			views = append(views, j.viewLocked(interrupted))
		}
	}
	return views
}

// jobsOf returns all of a run's jobs, in order.
func (c *Coordinator) jobsOf(ctx context.Context, r *run) ([]protocol.JobRecord, error) {
	c.mu.Lock()
	run, revision, records := r.record, r.revision, c.jobViewsLocked(r, r.jobs, 0)
	if records == nil {
		records = slices.Clone(r.kept)
	}
	c.mu.Unlock()
	if records != nil {
		return records, nil
	}
	records, err := c.storedRecords(ctx, runKey(run.ID)+".>")
	var lost []int
	if err == nil && run.Ended() {
		records, lost, err = c.withLostJobs(ctx, run, records)
	}
	// A retry or a prune that came in between also makes the records differ from the tally.
	if withLock(c, func() bool {
		settled := err == nil && r.revision == revision && r.record.Ended() && !r.deleting
		if settled {
			c.keepJobsLocked(r, slices.Clone(records))
		}
		return settled
	}) {
		c.noteLostJobs(run, len(lost))
	} else if len(lost) > 0 {
		return nil, jetstream.Errorf(jetstream.ErrUnavailable, "run %s changed while it was read", run.ID)
	}
	return records, err
}

// maxKeptJobs bounds the jobs of ended runs that stay in memory.
const maxKeptJobs = 20_000

// keepJobsLocked caches the jobs of an ended run, and drops those of the runs cached longest ago.
func (c *Coordinator) keepJobsLocked(r *run, records []protocol.JobRecord) {
	c.kept = append(slices.DeleteFunc(c.kept, func(other *run) bool { return other == r }), r)
	r.kept = records
	total := 0
	for _, other := range c.kept {
		total += len(other.kept)
	}
	for ; total > maxKeptJobs && len(c.kept) > 1; c.kept = c.kept[1:] {
		total -= len(c.kept[0].kept)
		c.kept[0].kept = nil
	}
}

func (c *Coordinator) storedRecords(ctx context.Context, pattern string) ([]protocol.JobRecord, error) {
	var records []protocol.JobRecord
	err := kv.Each(ctx, c.jobRecords, pattern, func(record protocol.JobRecord, _ jetstream.Record) { records = append(records, record) })
	slices.SortFunc(records, func(a, b protocol.JobRecord) int { return cmp.Compare(a.Index, b.Index) })
	return records, err
}

func (c *Coordinator) showRun(_ context.Context, id string) (view protocol.Run, err error) {
	r, err := c.findRun(id)
	if err == nil {
		view = withLock(c, func() protocol.Run { return c.runViewLocked(r) })
	}
	return view, err
}

// listRuns leaves out probes, which only their bisection has a use for.
func (c *Coordinator) listRuns(context.Context) ([]protocol.Run, error) {
	return slices.DeleteFunc(c.allRuns(), func(run protocol.Run) bool { return run.Kind == protocol.KindProbe }), nil
}

// allRuns returns every run, newest first.
func (c *Coordinator) allRuns() []protocol.Run {
	c.mu.Lock()
	defer c.mu.Unlock()
	views := make([]protocol.Run, 0, len(c.runs))
	for _, r := range c.newestFirstLocked() {
		views = append(views, c.runViewLocked(r))
	}
	return views
}

func (c *Coordinator) showJob(ctx context.Context, id string) (protocol.JobRecord, error) {
	var err error
	records := withLock(c, func() []protocol.JobRecord {
		if j := c.activeJobLocked(id); j != nil {
			return c.jobViewsLocked(j.run, []*job{j}, 0)
		}
		return nil
	})
	if runID, index, ok := protocol.SplitJobID(id); records == nil && ok && protocol.CheckRunID(runID) == nil {
		records, err = c.storedRecords(ctx, runKey(runID)+".*."+strconv.Itoa(index))
	}
	if len(records) == 0 {
		return protocol.JobRecord{}, cmp.Or(err, jetstream.Errorf(ErrNotFound, "there is no job %q", id))
	}
	return records[0], err
}

// history returns a package's jobs in every run that is on the record, newest run first.
func (c *Coordinator) history(ctx context.Context, name string) ([]protocol.JobRecord, error) {
	records, err := c.storedRecords(ctx, "*."+kv.Token(name)+".*")
	c.mu.Lock()
	defer c.mu.Unlock()
	records = slices.DeleteFunc(records, func(record protocol.JobRecord) bool { return c.runs[record.Run] == nil || c.active[record.Run] != nil })
	for _, r := range c.active {
		named := slices.DeleteFunc(slices.Clone(r.jobs), func(j *job) bool { return j.record.Name != name })
		records = append(records, c.jobViewsLocked(r, named, 0)...)
	}
	records = slices.DeleteFunc(records, func(record protocol.JobRecord) bool { return c.runs[record.Run].record.Kind.Aside() })
	slices.SortStableFunc(records, func(a, b protocol.JobRecord) int {
		return c.runs[b.Run].record.CreatedAt.Compare(c.runs[a.Run].record.CreatedAt)
	})
	return records, err
}
