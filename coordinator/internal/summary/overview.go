package summary

import (
	"context"
	"slices"

	"github.com/portyard/portyard/coordinator/internal/compare"
	"github.com/portyard/portyard/protocol"
)

// jobsPerCause is how many failures of each cause an overview names.
const jobsPerCause = 40

// Overview is what changed since the run before, with only the start of each long list.
type Overview struct {
	Basis    Basis  `json:"basis"`
	Previous string `json:"previous"`

	NewlyFailing Differences `json:"newly_failing"`
	// FailingTests leaves out the jobs that are newly failing anyway.
	FailingTests   Differences                `json:"failing_tests"`
	NewlyFixed     Differences                `json:"newly_fixed"`
	FixedByRetry   Differences                `json:"fixed_by_retry"`
	WeakerEvidence Differences                `json:"weaker_evidence"`
	NewConcessions Differences                `json:"new_concessions"`
	Slower         Differences                `json:"slower"`
	Disagreements  List[compare.Disagreement] `json:"disagreements"`
	Causes         []Failures                 `json:"causes"`
	StillFailing   int                        `json:"still_failing"`
	NoVerdict      int                        `json:"no_verdict"`
}

// List is the start of a list, and the number of items that follow.
type List[T any] struct {
	Shown []T `json:"shown"`
	More  int `json:"more"`
}

// Count is the whole list's length.
func (l List[T]) Count() int { return len(l.Shown) + l.More }

func startOf[T any](items []T) List[T] {
	shown := slices.Clone(items[:min(len(items), PageRows)])
	return List[T]{shown, len(items) - len(shown)}
}

// Differences is a list of jobs in two runs.
type Differences = List[compare.Difference]

// Failures are the jobs with one cause. A shown record only tells its job apart.
type Failures struct {
	Cause protocol.Cause `json:"cause"`
	List[protocol.JobRecord]
}

// OverviewOf compares a run, whose jobs are given, with the earlier ones of its series.
func OverviewOf(ctx context.Context, fleet compare.Source, run protocol.Run, jobs []protocol.JobRecord) (*Overview, error) {
	c, err := compare.Start(ctx, fleet, "", run, jobs)
	if err != nil {
		return nil, err
	}
	listed := map[string]bool{}
	for _, d := range c.NewlyFailing {
		listed[d.After.Job] = true
	}
	failingTests := slices.DeleteFunc(c.NewlyFailingTests, func(d compare.Difference) bool { return listed[d.After.Job] })
	o := &Overview{
		Basis: BasisOf(append([]protocol.Run{run}, c.Baselines...)...), Previous: c.Previous,
		NewlyFailing: startOf(c.NewlyFailing), FailingTests: startOf(failingTests), NewlyFixed: startOf(c.NewlyFixed),
		FixedByRetry: startOf(c.FixedByRetry), WeakerEvidence: startOf(c.WeakerEvidence), NewConcessions: startOf(c.NewConcessions),
		Disagreements: startOf(c.Disagreements), Causes: failuresOf(c.Causes, c.Jobs),
		StillFailing: len(c.StillFailing), NoVerdict: len(c.NoVerdict),
	}
	// An explanation costs two stored results, so only what is shown gets one.
	c.NewlyFailing, c.NewlyFailingTests = o.NewlyFailing.Shown, o.FailingTests.Shown
	c.WeakerEvidence, c.NewConcessions = o.WeakerEvidence.Shown, o.NewConcessions.Shown
	if err := c.Explain(ctx, fleet); err != nil {
		return nil, err
	}
	o.Slower = startOf(c.Slower)
	return o, nil
}

func failuresOf(groups []compare.CauseGroup, jobs []protocol.JobRecord) []Failures {
	failures, places := make([]Failures, len(groups)), map[protocol.Cause]int{}
	for place, group := range groups {
		failures[place].Cause, places[group.Cause] = group.Cause, place
	}
	for at := range jobs {
		job := &jobs[at]
		if !compare.Failed(job) {
			continue
		}
		if group := &failures[places[job.Cause]]; len(group.Shown) == jobsPerCause {
			group.More++
		} else {
			group.Shown = append(group.Shown, protocol.JobRecord{
				ID: job.ID, Name: job.Name, Platform: job.Platform, WantCore: job.WantCore, Attempt: protocol.Attempt{Target: job.Target},
			})
		}
	}
	return failures
}

// WithBisections returns a copy in which each new failure has what find returns for it.
func (o Overview) WithBisections(find func(compare.Difference) *protocol.Bisection) Overview {
	for _, list := range []*Differences{&o.NewlyFailing, &o.FailingTests} {
		list.Shown = slices.Clone(list.Shown)
		for i, d := range list.Shown {
			list.Shown[i].Bisection = find(d)
		}
	}
	return o
}
