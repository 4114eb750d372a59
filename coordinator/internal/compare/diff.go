package compare

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/portyard/portyard/coordinator/internal/kv"
	"github.com/portyard/portyard/internal/base/plain"
	"github.com/portyard/portyard/jetstream"
	"github.com/portyard/portyard/protocol"
)

// maxLookBack is how many earlier runs are searched for a job's last verdict.
const maxLookBack = 7

const maxTwinDifferences = 3

// Source is where runs and their results are read.
type Source interface {
	Run(ctx context.Context, run string) (protocol.Run, error)
	// Runs returns every run, newest first.
	Runs(ctx context.Context) ([]protocol.Run, error)
	Jobs(ctx context.Context, run string) ([]protocol.JobRecord, error)
	ReadResult(ctx context.Context, object protocol.Object) (protocol.Result, error)
}

// Diff compares a run with previous or, if that is empty, with the earlier runs of its series.
func Diff(ctx context.Context, fleet Source, previous, run string) (Comparison, error) {
	current, err := fleet.Run(ctx, run)
	if err != nil {
		return Comparison{}, err
	}
	after, err := jobsOf(ctx, fleet, current.ID)
	if err != nil {
		return Comparison{}, err
	}
	baselines, err := findBaselines(ctx, fleet, current, previous)
	if err != nil {
		return Comparison{}, err
	}
	before, err := lastVerdicts(ctx, fleet, baselines, after)
	if err != nil {
		return Comparison{}, err
	}
	comparison := compareJobs(before, after)
	comparison.Run = current.ID
	addBisections(&comparison, current, after)
	if len(baselines) > 0 {
		comparison.Previous = baselines[0].ID
	}
	return comparison, explain(ctx, fleet, &comparison, before, after)
}

func addBisections(comparison *Comparison, run protocol.Run, jobs []protocol.JobRecord) {
	found := map[string]*protocol.Bisection{}
	for _, job := range jobs {
		found[job.ID] = run.BisectionOf(job)
	}
	for _, failures := range [][]Difference{comparison.NewlyFailing, comparison.NewlyFailingTests, comparison.StillFailing} {
		for i, d := range failures {
			failures[i].Bisection = found[d.After.Job]
		}
	}
}

func jobsOf(ctx context.Context, fleet Source, run string) ([]protocol.JobRecord, error) {
	jobs, err := fleet.Jobs(ctx, run)
	for i, job := range jobs {
		jobs[i] = withLastVerdict(job)
	}
	return jobs, err
}

// findBaselines returns the runs to compare with, newest first.
func findBaselines(ctx context.Context, fleet Source, current protocol.Run, named string) ([]protocol.Run, error) {
	if named != "" {
		run, err := fleet.Run(ctx, named)
		return []protocol.Run{run}, err
	}
	runs, err := fleet.Runs(ctx)
	runs = slices.DeleteFunc(runs, func(run protocol.Run) bool {
		return run.Series() != current.Series() || !run.CreatedAt.Before(current.CreatedAt)
	})
	return runs[:min(len(runs), maxLookBack)], err
}

// lastVerdicts returns the first baseline's jobs, and from older ones the verdicts that it lacks,
// so that a night with an outage, or cut short by its deadline, hides no regression.
func lastVerdicts(ctx context.Context, fleet Source, baselines []protocol.Run, wanted []protocol.JobRecord) ([]protocol.JobRecord, error) {
	lacking := map[kv.JobIdentity]bool{}
	for _, job := range wanted {
		if hasVerdict(job) {
			lacking[kv.IdentityOf(job)] = true
		}
	}
	var found []protocol.JobRecord
	for age, run := range baselines {
		if age > 0 && len(lacking) == 0 {
			break
		}
		jobs, err := jobsOf(ctx, fleet, run.ID)
		if err != nil {
			return nil, err
		}
		for _, job := range jobs {
			if age == 0 || lacking[kv.IdentityOf(job)] && hasVerdict(job) {
				found = append(found, job)
			}
			if hasVerdict(job) && job.Tests != protocol.TestsError {
				delete(lacking, kv.IdentityOf(job))
			}
		}
	}
	return found, nil
}

// explain adds what only whole results tell. It reads those of regressions and tunes alone.
func explain(ctx context.Context, fleet Source, comparison *Comparison, before, after []protocol.JobRecord) error {
	objects := map[string]*protocol.Object{}
	for _, job := range slices.Concat(before, after) {
		objects[job.ID] = job.Result
	}
	var failed error
	result := func(id string) protocol.Result {
		if failed != nil || objects[id] == nil {
			return protocol.Result{}
		}
		result, err := fleet.ReadResult(ctx, *objects[id])
		if !errors.Is(err, jetstream.ErrNotFound) {
			failed = err
		}
		return result
	}
	addChanges := func(d *Difference) protocol.Result {
		now := result(d.After.Job)
		if d.Before != nil {
			d.Changes = slices.Concat(d.Changes, BuildChanges(result(d.Before.Job), now))
		}
		if now.Twin != nil {
			d.TwinDifferences = now.Twin.Differences[:min(len(now.Twin.Differences), maxTwinDifferences)]
		}
		return now
	}
	for _, regressions := range [][]Difference{comparison.NewlyFailing, comparison.NewConcessions, comparison.WeakerEvidence} {
		for i := range regressions {
			if d := &regressions[i]; d.Before != nil || d.After.Cause == protocol.CauseBehavesDifferently {
				addChanges(d)
			}
		}
	}
	for i := range comparison.NewlyFailingTests {
		d := &comparison.NewlyFailingTests[i]
		if tests := addChanges(d).Tests; tests != nil && len(d.Notes) == 0 {
			d.Notes = lastLines(tests.OutputTail+"\n"+tests.Reason, 3)
		}
	}
	for _, job := range after {
		if job.Optimization == "" || job.Cached || !hasVerdict(job) {
			continue
		}
		if tune := result(job.ID).Optimization; tune != nil {
			if text, slower := tune.Slowdown(); slower {
				d := differenceOf(kv.IdentityOf(job))
				d.After, d.Notes = verdictOf(job), []string{text}
				comparison.Slower = append(comparison.Slower, d)
			}
		}
	}
	return failed
}

func lastLines(text string, count int) []string {
	var lines []string
	for line := range strings.Lines(text) {
		if line = plain.Line(line); line != "" {
			lines = append(lines, plain.Cut(line, 200))
		}
	}
	return lines[max(0, len(lines)-count):]
}
