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
	// Jobs may return what others read too, so it must not be changed.
	Jobs(ctx context.Context, run string) ([]protocol.JobRecord, error)
	ReadResult(ctx context.Context, object protocol.Object) (protocol.Result, error)
}

// Diff compares a run with previous or, if that is empty, with the earlier runs of its series.
func Diff(ctx context.Context, fleet Source, previous, run string) (Comparison, error) {
	current, err := fleet.Run(ctx, run)
	if err != nil {
		return Comparison{}, err
	}
	jobs, err := fleet.Jobs(ctx, current.ID)
	if err != nil {
		return Comparison{}, err
	}
	c, err := Start(ctx, fleet, previous, current, jobs)
	if err != nil {
		return Comparison{}, err
	}
	addBisections(&c.Comparison, current, c.Jobs)
	err = c.Explain(ctx, fleet)
	return c.Comparison, err
}

// Draft is a comparison for which no stored result has been read yet.
type Draft struct {
	Comparison
	// Baselines are the earlier runs that were read. Jobs are the run's, each with its last verdict.
	Baselines    []protocol.Run
	Jobs, before []protocol.JobRecord
}

// Start is the part of Diff that needs only records. It is given the run's jobs.
func Start(ctx context.Context, fleet Source, previous string, run protocol.Run, jobs []protocol.JobRecord) (*Draft, error) {
	baselines, err := findBaselines(ctx, fleet, run, previous)
	if err != nil {
		return nil, err
	}
	c := &Draft{Jobs: withLastVerdicts(jobs)}
	if err := c.readBaselines(ctx, fleet, baselines); err != nil {
		return nil, err
	}
	c.Comparison = compareJobs(c.before, c.Jobs)
	c.Run = run.ID
	if len(baselines) > 0 {
		c.Previous = baselines[0].ID
	}
	return c, nil
}

// Explain adds what only whole results tell, to the differences that the draft still has.
func (c *Draft) Explain(ctx context.Context, fleet Source) error {
	return explain(ctx, fleet, &c.Comparison, c.before, c.Jobs)
}

func addBisections(comparison *Comparison, run protocol.Run, jobs []protocol.JobRecord) {
	found := map[string]*protocol.Bisection{}
	for _, job := range jobs {
		if bisection := run.BisectionOf(job); bisection != nil {
			found[job.ID] = bisection
		}
	}
	for _, failures := range [][]Difference{comparison.NewlyFailing, comparison.NewlyFailingTests, comparison.StillFailing} {
		for i, d := range failures {
			failures[i].Bisection = found[d.After.Job]
		}
	}
}

// withLastVerdicts copies the jobs only if one has to change.
func withLastVerdicts(jobs []protocol.JobRecord) []protocol.JobRecord {
	if !slices.ContainsFunc(jobs, func(job protocol.JobRecord) bool { return hasVerdict(job) != hasVerdict(withLastVerdict(job)) }) {
		return jobs
	}
	changed := make([]protocol.JobRecord, len(jobs))
	for i, job := range jobs {
		changed[i] = withLastVerdict(job)
	}
	return changed
}

func findBaselines(ctx context.Context, fleet Source, current protocol.Run, named string) ([]protocol.Run, error) {
	if named != "" {
		run, err := fleet.Run(ctx, named)
		return []protocol.Run{run}, err
	}
	runs, err := fleet.Runs(ctx)
	return Baselines(runs, current), err
}

// Baselines narrows a list of runs, newest first, to those that current may be compared with.
func Baselines(runs []protocol.Run, current protocol.Run) []protocol.Run {
	runs = slices.DeleteFunc(runs, func(run protocol.Run) bool {
		return run.Series() != current.Series() || !run.CreatedAt.Before(current.CreatedAt)
	})
	return runs[:min(len(runs), maxLookBack)]
}

// readBaselines takes the first baseline's jobs, and from older ones the verdicts that it lacks,
// so that a night with an outage, or cut short by its deadline, hides no regression.
func (c *Draft) readBaselines(ctx context.Context, fleet Source, baselines []protocol.Run) error {
	lacking := map[kv.JobIdentity]bool{}
	for _, job := range c.Jobs {
		if hasVerdict(job) {
			lacking[kv.IdentityOf(job)] = true
		}
	}
	for age, run := range baselines {
		if age > 0 && len(lacking) == 0 {
			break
		}
		jobs, err := fleet.Jobs(ctx, run.ID)
		if err != nil {
			return err
		}
		jobs, c.Baselines = withLastVerdicts(jobs), baselines[:age+1]
		if age == 0 {
			c.before = slices.Clip(jobs)
		}
		for _, job := range jobs {
			if age > 0 && lacking[kv.IdentityOf(job)] && hasVerdict(job) {
				c.before = append(c.before, job)
			}
			if hasVerdict(job) && job.Tests != protocol.TestsError {
				delete(lacking, kv.IdentityOf(job))
			}
		}
	}
	return nil
}

// explain adds what only whole results tell. It reads those of regressions and tunes alone.
func explain(ctx context.Context, fleet Source, comparison *Comparison, before, after []protocol.JobRecord) error {
	objects := map[string]*protocol.Object{}
	for _, jobs := range [][]protocol.JobRecord{before, after} {
		for at := range jobs {
			objects[jobs[at].ID] = jobs[at].Result
		}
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
