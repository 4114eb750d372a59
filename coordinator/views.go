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
	view.Tally, view.Usage, view.Blockers = r.tally, r.usage, r.dependencies.blockers.Worst()
	if c.interruptedLocked(r) {
		view.State = protocol.RunInterrupted
		view.Tally.Waiting, view.Tally.Running = view.Tally.Waiting+view.Tally.Running, 0
	}
	return view
}

// addToTally counts a job, or with a step of -1 takes it out again.
func addToTally(tally *protocol.Tally, record *protocol.JobRecord, step int) {
	tally.Total += step
	tally.Cached += step * count(record.Cached)
	tally.Carried += step * count(record.Carried)
	switch {
	case record.State == protocol.JobRunning:
		tally.Running += step
	case record.State != protocol.JobDone:
		tally.Waiting += step
	case record.Status == protocol.StatusPass:
		tally.Passed += step
	case record.Status == protocol.StatusUnverified:
		tally.Unverified += step
	case record.Status == protocol.StatusTimeout:
		tally.TimedOut += step
	case record.Cause == protocol.CauseParked:
		tally.Parked += step
	case record.Status == protocol.StatusSkipped:
		tally.Skipped += step
	default:
		tally.Failed += step
	}
}

// recountLocked follows the change of one of the run's records. Before is zero for a new job.
func (r *run) recountLocked(before, after *protocol.JobRecord) {
	if before.ID != "" {
		addToTally(&r.tally, before, -1)
	}
	addToTally(&r.tally, after, 1)
	if was, now := before.Spent, after.Spent; was != now {
		r.usage = r.usage.Plus(protocol.Usage{
			Calls: now.Calls - was.Calls, TokensIn: now.TokensIn - was.TokensIn, TokensOut: now.TokensOut - was.TokensOut,
			CostUSD: now.CostUSD - was.CostUSD,
		})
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
		records = append(records, c.jobViewsLocked(r, r.named[name], 0)...)
	}
	records = slices.DeleteFunc(records, func(record protocol.JobRecord) bool { return c.runs[record.Run].record.Kind.Aside() })
	slices.SortStableFunc(records, func(a, b protocol.JobRecord) int {
		return c.runs[b.Run].record.CreatedAt.Compare(c.runs[a.Run].record.CreatedAt)
	})
	return records, err
}
