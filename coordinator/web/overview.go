package web

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/portyard/portyard/coordinator"
	"github.com/portyard/portyard/coordinator/internal/summary"
	"github.com/portyard/portyard/protocol"
)

type frontView struct {
	Run   protocol.Run
	Diff  summary.Overview
	Chart []bar
	// Newer is a later run that is not shown, as it is not a night's.
	Newer *protocol.Run
}

// frontRun returns the last scheduled run, or else the latest, which it also returns. There must be a run.
func (s *site) frontRun(ctx context.Context, newestFirst []protocol.Run) (shown, latest protocol.Run, err error) {
	if latest, err = s.client.Run(ctx, ""); errors.Is(err, coordinator.ErrNotFound) {
		latest, err = newestFirst[0], nil
	}
	if at := slices.IndexFunc(newestFirst, func(run protocol.Run) bool { return run.Schedule != "" }); at >= 0 {
		return newestFirst[at], latest, err
	}
	return latest, latest, err
}

// frontPage shows the named run, or else the front run.
func (s *site) frontPage(ctx context.Context, id string) (page, error) {
	runs, err := s.client.Runs(ctx)
	if err != nil || len(runs) == 0 {
		return page{Name: "front", Title: "No runs yet", Live: true}, err
	}
	var view frontView
	var latest protocol.Run
	if id != "" {
		view.Run, err = s.client.Run(ctx, id)
	} else if view.Run, latest, err = s.frontRun(ctx, runs); latest.CreatedAt.After(view.Run.CreatedAt) {
		view.Newer = &latest
	}
	if err != nil {
		return page{}, err
	}
	if view.Diff, err = s.client.Overview(ctx, view.Run.ID); err != nil {
		return page{}, err
	}
	view.Chart = chartOf(runs, view.Run)
	return page{Name: "front", Title: view.Run.Name, View: view, Live: !view.Run.Ended(), Watched: id == ""}, nil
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
			height := float64(max(passPercent(run.Tally), 1))
			bars = append(bars, bar{Run: run, Y: top + 100 - height, Height: height, Shown: run.ID == shown.ID})
		}
	}
	slices.Reverse(bars)
	for i := range bars {
		bars[i].X = float64(left + step*(chartRuns-len(bars)+i))
	}
	return bars
}

// passPercent counts every job that is not parked, and rounds down, so that 100 means all.
func passPercent(tally protocol.Tally) int {
	return 100 * tally.Passed / max(1, tally.Total-tally.Parked)
}

func passRate(tally protocol.Tally) string { return fmt.Sprintf("%d%%", passPercent(tally)) }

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
