package coordinator

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/portyard/portyard/coordinator/internal/compare"
	"github.com/portyard/portyard/coordinator/internal/summary"
	"github.com/portyard/portyard/internal/base/wait"
	"github.com/portyard/portyard/jetstream"
	"github.com/portyard/portyard/protocol"
)

const (
	opGrid     = "grid"
	opOverview = "overview"

	// A run of more than largeRun jobs has its summary kept. A smaller one's is made for each request.
	largeRun = 1000
	// keptSummaries is how many stay in memory.
	keptSummaries = 4
	// restPerRefresh leaves the coordinator most of its time, however often a page is asked for.
	restPerRefresh = 5
)

// Grid returns a page of a run's packages. It is for Portyard's own use.
func (client *Client) Grid(ctx context.Context, request summary.GridRequest) (summary.Grid, error) {
	return call[summary.Grid](ctx, client, opGrid, request)
}

// Overview is a brief Diff, which for a large run that has not ended may lag. It is for Portyard's own use.
func (client *Client) Overview(ctx context.Context, run string) (summary.Overview, error) {
	return call[summary.Overview](ctx, client, opOverview, run)
}

// keptSummary is the last that was made of a run. Either part may be nil, or out of date.
type keptSummary struct {
	run      *run
	reading  sync.Once
	index    atomic.Pointer[summary.Index]
	overview atomic.Pointer[summary.Overview]
	// making lets one request make the overview for all. refreshing is set while that is done in the background.
	making     sync.Mutex
	refreshing atomic.Bool
}

// summaryOf returns what is kept of a run, which starts as what was stored.
func (c *Coordinator) summaryOf(ctx context.Context, r *run, run protocol.Run) *keptSummary {
	kept := &keptSummary{run: r}
	if run.Tally.Total <= largeRun {
		return kept
	}
	c.locked(func() {
		if at := slices.IndexFunc(c.summaries, func(other *keptSummary) bool { return other.run == r }); at >= 0 {
			kept = c.summaries[at]
			c.summaries = slices.Delete(c.summaries, at, at+1)
		}
		c.summaries = slices.Insert(c.summaries[:min(len(c.summaries), keptSummaries-1)], 0, kept)
	})
	kept.reading.Do(func() {
		var stored summary.Summary
		// One that cannot be read is made again.
		if run.Summary != nil && jetstream.ReadJSON(c.store.Objects.Open(ctx, *run.Summary), &stored) == nil {
			kept.index.Store(stored.Index)
			kept.overview.Store(stored.Overview)
		}
	})
	return kept
}

// storeSummaryWriteLocked follows a large run's end, by when most of its memory is free. The run can do without it.
func (c *Coordinator) storeSummaryWriteLocked(ctx context.Context, r *run, jobs []protocol.JobRecord) error {
	record := r.record
	overview, err := summary.OverviewOf(ctx, localFleet{c}, record, jobs)
	if err != nil {
		return err
	}
	made := summary.Summary{Version: protocol.Version, Index: summary.IndexOf(record, jobs), Overview: overview}
	c.locked(func() { c.keepJobsLocked(r, jobs) }) // The run before has taken their place.
	record.Summary = nil
	kept := c.summaryOf(ctx, r, record)
	kept.index.Store(made.Index)
	kept.overview.Store(made.Overview)
	object, err := c.store.Objects.PutJSON(ctx, made)
	if err != nil {
		return err
	}
	record.Summary = &object
	return c.saveRunWriteLocked(ctx, r, record)
}

// awaitSummary returns once a run that has just ended has its summary.
func (r *run) awaitSummary() {
	r.ending.Lock()
	defer r.ending.Unlock()
}

func (c *Coordinator) showGrid(ctx context.Context, request summary.GridRequest) (summary.Grid, error) {
	r, err := c.findRun(request.Run)
	if err != nil {
		return summary.Grid{}, err
	}
	index, err := c.indexOf(ctx, r)
	if err != nil {
		return summary.Grid{}, err
	}
	return index.Grid(request.Filter, request.Page, summary.PageRows, func(number int, name string) (*protocol.JobRecord, error) {
		job, err := c.jobOf(ctx, r, number, name)
		return &job, err
	})
}

func (c *Coordinator) indexOf(ctx context.Context, r *run) (*summary.Index, error) {
	var indexer summary.Indexer
	run := withLock(c, func() protocol.Run {
		c.explainWaitsLocked(r, r.jobs)
		interrupted, view := c.interruptedLocked(r), new(protocol.JobRecord)
		for _, j := range r.jobs {
			*view = j.viewLocked(interrupted)
			indexer.Add(view)
		}
		return c.runViewLocked(r)
	})
	if index := indexer.Index(run); len(index.Names) > 0 {
		return index, nil
	}
	r.awaitSummary()
	kept := c.summaryOf(ctx, r, run)
	if index := kept.index.Load(); index != nil && index.Basis.Holds(run) {
		return index, nil
	}
	jobs, err := c.jobsOf(ctx, r)
	if err != nil {
		return nil, err
	}
	index := summary.IndexOf(run, jobs)
	kept.index.Store(index)
	return index, nil
}

func (c *Coordinator) showOverview(ctx context.Context, id string) (summary.Overview, error) {
	r, err := c.findRun(id)
	if err != nil {
		return summary.Overview{}, err
	}
	r.awaitSummary()
	run := withLock(c, func() protocol.Run { return c.runViewLocked(r) })
	kept := c.summaryOf(ctx, r, run)
	overview := kept.overview.Load()
	if overview == nil || run.Ended() {
		if overview, err = c.currentOverview(ctx, kept); err != nil {
			return summary.Overview{}, err
		}
	} else if kept.refreshing.CompareAndSwap(false, true) {
		c.tasks.Go(func() {
			defer kept.refreshing.Store(false)
			began := time.Now()
			_, err := c.currentOverview(c.ctx, kept)
			c.warn(err, "cannot compare a run with the one before", "run", run.ID)
			wait.For(c.ctx, restPerRefresh*time.Since(began))
		})
	}
	return overview.WithBisections(func(d compare.Difference) *protocol.Bisection {
		if !slices.ContainsFunc(run.Bisections, func(b protocol.Bisection) bool { return b.Job == d.After.Job }) {
			return nil
		}
		_, number, _ := protocol.SplitJobID(d.After.Job)
		job, _ := c.jobOf(ctx, r, number, d.Name) // Without its record, the failure is shown without its commit.
		return run.BisectionOf(job)
	}), nil
}

// currentOverview returns the kept overview, after making it again if any of its runs has changed.
func (c *Coordinator) currentOverview(ctx context.Context, kept *keptSummary) (*summary.Overview, error) {
	kept.making.Lock()
	defer kept.making.Unlock()
	run := withLock(c, func() protocol.Run { return c.runViewLocked(kept.run) })
	runs := append([]protocol.Run{run}, compare.Baselines(c.allRuns(), run)...)
	if overview := kept.overview.Load(); overview != nil && overview.Basis.Holds(runs...) {
		return overview, nil
	}
	jobs, err := c.jobsOf(ctx, kept.run)
	if err != nil {
		return nil, err
	}
	overview, err := summary.OverviewOf(ctx, localFleet{c}, run, jobs)
	if err == nil {
		kept.overview.Store(overview)
	}
	return overview, err
}
