package coordinator

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/portyard/portyard/internal/plain"
	"github.com/portyard/portyard/jetstream"
	"github.com/portyard/portyard/protocol"
)

// maxLookBack is how many earlier runs are searched for a job's last verdict.
const maxLookBack = 7

// Diff compares run, or the latest if it is empty, with previous. Without previous it takes the run
// before of the same schedule or list, and for a job that has no verdict there, its last one.
func (c *Client) Diff(ctx context.Context, previous, run string) (Comparison, error) {
	current, err := c.Run(ctx, run)
	if err != nil {
		return Comparison{}, err
	}
	after, err := c.Jobs(ctx, current.ID)
	if err != nil {
		return Comparison{}, err
	}
	baselines, err := c.baselines(ctx, current, previous)
	if err != nil {
		return Comparison{}, err
	}
	before, err := c.lastVerdicts(ctx, baselines, after)
	if err != nil {
		return Comparison{}, err
	}
	comparison := compareJobs(before, after)
	comparison.Run = current.ID
	if len(baselines) > 0 {
		comparison.Previous = baselines[0].ID
	}
	return comparison, c.explain(ctx, &comparison, before, after)
}

// baselines returns the runs to compare with, newest first.
func (c *Client) baselines(ctx context.Context, current protocol.Run, named string) ([]protocol.Run, error) {
	if named != "" {
		run, err := c.Run(ctx, named)
		return []protocol.Run{run}, err
	}
	runs, err := c.Runs(ctx)
	runs = slices.DeleteFunc(runs, func(run protocol.Run) bool {
		return run.Series() != current.Series() || !run.CreatedAt.Before(current.CreatedAt)
	})
	return runs[:min(len(runs), maxLookBack)], err
}

// lastVerdicts returns the first baseline's jobs, and from older ones the verdicts that it lacks,
// so that a night cut short by its deadline hides no regression.
func (c *Client) lastVerdicts(ctx context.Context, baselines []protocol.Run, wanted []protocol.JobRecord) ([]protocol.JobRecord, error) {
	lacking := map[jobIdentity]bool{}
	for _, job := range wanted {
		if hasVerdict(job) {
			lacking[identityOf(job)] = true
		}
	}
	var found []protocol.JobRecord
	for age, run := range baselines {
		if age > 0 && len(lacking) == 0 {
			break
		}
		jobs, err := c.Jobs(ctx, run.ID)
		if err != nil {
			return nil, err
		}
		for _, job := range jobs {
			if age == 0 || lacking[identityOf(job)] && hasVerdict(job) {
				found = append(found, job)
			}
			if hasVerdict(job) {
				delete(lacking, identityOf(job))
			}
		}
	}
	return found, nil
}

// explain adds what only whole results tell. It reads those of regressions and tunes alone.
func (c *Client) explain(ctx context.Context, comparison *Comparison, before, after []protocol.JobRecord) error {
	records := map[string]protocol.JobRecord{}
	for _, job := range slices.Concat(before, after) {
		records[job.ID] = job
	}
	var failed error
	result := func(id string) protocol.Result {
		if failed != nil {
			return protocol.Result{}
		}
		result, err := c.Result(ctx, records[id])
		if !errors.Is(err, jetstream.ErrNotFound) {
			failed = err
		}
		return result
	}
	addChanges := func(d *Difference) protocol.Result {
		now := result(d.After.Job)
		if d.Before != nil {
			d.Changes = slices.Concat(d.Changes, buildChanges(result(d.Before.Job), now))
		}
		return now
	}
	for _, regressions := range [][]Difference{comparison.NewlyFailing, comparison.NewConcessions} {
		for i := range regressions {
			if regressions[i].Before != nil {
				addChanges(&regressions[i])
			}
		}
	}
	for i := range comparison.NewlyFailingTests {
		d := &comparison.NewlyFailingTests[i]
		if tests := addChanges(d).Tests; tests != nil {
			d.Notes = lastLines(tests.OutputTail+"\n"+tests.Reason, 3)
		}
	}
	for _, job := range after {
		if job.Optimization == "" || job.Cached || !hasVerdict(job) {
			continue
		}
		if tune := result(job.ID).Optimization; tune != nil {
			if text, slower := tune.Slowdown(); slower {
				d := differenceOf(identityOf(job))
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
