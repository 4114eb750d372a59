package web

import (
	"context"
	"fmt"
	"slices"

	"github.com/portyard/portyard/coordinator"
	"github.com/portyard/portyard/protocol"
)

type frontView struct {
	Run   protocol.Run
	Diff  coordinator.Comparison
	Chart []bar
	// Jobs maps each cause to its jobs.
	Jobs map[protocol.Cause][]protocol.JobRecord
	// Newer is a later run that is not shown, as it is not a night's.
	Newer *protocol.Run
}

// frontPage shows the named run, else the last scheduled one, else the last.
func (s *site) frontPage(ctx context.Context, id string) (page, error) {
	runs, err := s.client.Runs(ctx)
	if err != nil || len(runs) == 0 {
		return page{Name: "front", Title: "No runs yet"}, err
	}
	view := frontView{Run: runs[max(0, slices.IndexFunc(runs, func(run protocol.Run) bool { return run.Schedule != "" }))]}
	if id != "" {
		if view.Run, err = s.client.Run(ctx, id); err != nil {
			return page{}, err
		}
	} else if view.Run.ID != runs[0].ID {
		view.Newer = &runs[0]
	}
	if view.Diff, err = s.client.Diff(ctx, "", view.Run.ID); err != nil {
		return page{}, err
	}
	jobs, err := s.client.Jobs(ctx, view.Run.ID)
	if err != nil {
		return page{}, err
	}
	view.Jobs = map[protocol.Cause][]protocol.JobRecord{}
	for _, job := range jobs {
		if job.State == protocol.JobDone && job.Status != protocol.StatusPass {
			view.Jobs[job.Cause] = append(view.Jobs[job.Cause], job)
		}
	}
	view.Chart = chartOf(runs, view.Run)
	return page{Name: "front", Title: view.Run.Name, View: view, Live: view.Run.State == protocol.RunRunning}, nil
}

func (s *site) runsPage(ctx context.Context) (page, error) {
	const most = 500
	runs, err := s.client.Runs(ctx)
	return page{Name: "runs", Title: "Runs", View: runs[:min(len(runs), most)], Live: true}, err
}

// bar is one run in the pass-rate chart, whose plot is 100 units high.
type bar struct {
	Run          protocol.Run
	X, Y, Height float64
	Shown        bool
}

const chartRuns = 30

// chartOf plots the runs of shown's series up to shown, oldest first.
func chartOf(newestFirst []protocol.Run, shown protocol.Run) []bar {
	const left, step, top = 40, 20, 10
	var bars []bar
	for _, run := range newestFirst {
		if run.Series() == shown.Series() && !run.CreatedAt.After(shown.CreatedAt) && len(bars) < chartRuns {
			height := max(100*passShare(run.Tally), 1)
			bars = append(bars, bar{Run: run, Y: top + 100 - height, Height: height, Shown: run.ID == shown.ID})
		}
	}
	slices.Reverse(bars)
	for i := range bars {
		bars[i].X = float64(left + step*(chartRuns-len(bars)+i))
	}
	return bars
}

// passShare is the share of the jobs that ran which passed.
func passShare(tally protocol.Tally) float64 {
	return float64(tally.Passed) / float64(max(1, tally.Passed+tally.Unverified+tally.Failed+tally.TimedOut))
}

// passRate rounds down, so that 100% means all.
func passRate(tally protocol.Tally) string { return fmt.Sprintf("%d%%", int(100*passShare(tally))) }

type fleetView struct {
	Nodes []protocol.Node
	Stats protocol.Stats
	// Jobs holds the running jobs by id.
	Jobs map[string]protocol.JobRecord
}

func (s *site) fleetPage(ctx context.Context) (shown page, err error) {
	view := fleetView{Jobs: map[string]protocol.JobRecord{}}
	if view.Nodes, err = s.client.Nodes(ctx); err != nil {
		return shown, err
	}
	if view.Stats, err = s.client.Stats(ctx); err != nil {
		return shown, err
	}
	for _, node := range view.Nodes {
		for _, id := range node.Jobs {
			if view.Jobs[id], err = s.client.Job(ctx, id); err != nil {
				return shown, err
			}
		}
	}
	return page{Name: "fleet", Title: "Fleet", View: view, Live: true}, nil
}
