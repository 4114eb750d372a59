// Package compare works out what changed from one run to another.
package compare

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/portyard/portyard/coordinator/internal/kv"
	"github.com/portyard/portyard/internal/evidence"
	"github.com/portyard/portyard/protocol"
)

// Comparison is what changed from one run to another, each taken after its retries.
type Comparison struct {
	Version int    `json:"version"`
	Run     string `json:"run"`
	// Previous is empty when the run is the first of its schedule or list.
	Previous string `json:"previous"`
	// NewlyFailing also holds failures with no earlier verdict; their Before is nil.
	NewlyFailing []Difference `json:"newly_failing"`
	NewlyFixed   []Difference `json:"newly_fixed"`
	StillFailing []Difference `json:"still_failing"`
	// FixedByRetry failed in this run at first, and not in the previous one.
	FixedByRetry      []Difference   `json:"fixed_by_retry"`
	NewlyFailingTests []Difference   `json:"newly_failing_tests"`
	NewConcessions    []Difference   `json:"new_concessions"`
	Slower            []Difference   `json:"slower"`
	Disagreements     []Disagreement `json:"disagreements"`
	// WeakerEvidence still pass, with less known of them than before.
	WeakerEvidence []Difference `json:"weaker_evidence"`
	// NoVerdict are jobs that were cut off, cancelled, have not ended, or met an outage or a bad request.
	NoVerdict []Difference `json:"no_verdict"`
	// Added passed at their first appearance, and Removed are no longer asked for.
	Added   []Difference `json:"added"`
	Removed []Difference `json:"removed"`
	// Causes groups all of the run's failures, the commonest first.
	Causes       []CauseGroup `json:"causes"`
	StillPassing int          `json:"still_passing"`
}

// Difference is one job in both runs.
type Difference struct {
	Name     string            `json:"name"`
	Platform protocol.Platform `json:"platform"`
	Target   protocol.Target   `json:"target"`
	Core     string            `json:"core,omitempty"`
	Before   *Verdict          `json:"before"`
	After    *Verdict          `json:"after"`
	// FirstTry is the failure that a retry fixed.
	FirstTry *Verdict `json:"first_try,omitempty"`
	// TwinDifferences are the first ways in which it does not behave like its amd64 twin.
	TwinDifferences []protocol.Difference `json:"twin_differences,omitempty"`
	// Bisection is set once the failure has been bisected.
	Bisection *protocol.Bisection `json:"bisection,omitempty"`
	// Changes are the inputs that differ between the two builds.
	Changes []InputChange `json:"changes,omitempty"`
	// Notes are the new concessions, the newly failing tests or their last words, or the slowdown.
	Notes []string `json:"notes,omitempty"`
}

// Verdict is how one job ended.
type Verdict struct {
	Job    string          `json:"job"`
	Status protocol.Status `json:"status"`
	Cause  protocol.Cause  `json:"cause,omitempty"`
	// Error is the first real error.
	Error    string `json:"error,omitempty"`
	Revision string `json:"revision,omitempty"`
	Tests    string `json:"tests,omitempty"`
	Node     string `json:"node,omitempty"`
	Carried  bool   `json:"carried,omitempty"`

	Evidence   protocol.Evidence   `json:"evidence,omitempty"`
	TestCounts protocol.TestCounts `json:"test_counts,omitzero"`
}

// Disagreement is a package that fares differently on QEMU and on a board, at one revision.
type Disagreement struct {
	Name     string            `json:"name"`
	Platform protocol.Platform `json:"platform"`
	Core     string            `json:"core,omitempty"`
	QEMU     *Verdict          `json:"qemu"`
	Board    *Verdict          `json:"board"`
}

// CauseGroup is the failures with one cause.
type CauseGroup struct {
	Cause protocol.Cause `json:"cause"`
	Blame protocol.Blame `json:"blame"`
	Jobs  int            `json:"jobs"`
	Names []string       `json:"names"`
}

func hasVerdict(job protocol.JobRecord) bool {
	return job.State == protocol.JobDone && judgesBuild(job.Attempt)
}

// withLastVerdict returns a job as it stood before its retries, if those have come to no verdict.
func withLastVerdict(job protocol.JobRecord) protocol.JobRecord {
	for i := len(job.Earlier) - 1; i >= 0 && !hasVerdict(job); i-- {
		if try := job.Earlier[i]; try.Round < job.Round && judgesBuild(try) {
			job.State, job.Attempt, job.Earlier = protocol.JobDone, try, job.Earlier[:i]
		}
	}
	return job
}

func verdictOf(job protocol.JobRecord) *Verdict {
	return &Verdict{
		Job: job.ID, Status: job.Status, Cause: job.Cause, Error: cmp.Or(job.Message, job.Waiting),
		Revision: job.Source.Revision, Tests: job.Tests, Node: job.Node, Carried: job.Carried,
		Evidence: job.Evidence, TestCounts: job.TestCounts,
	}
}

func differenceOf(id kv.JobIdentity) Difference {
	return Difference{Name: id.Name, Platform: id.Platform, Target: id.Target, Core: id.Core}
}

// compareJobs sorts the jobs of two runs into a Comparison. What only whole results can tell, such
// as a changed image, is left to explain.
func compareJobs(before, after []protocol.JobRecord) Comparison {
	none := []Difference{}
	c := Comparison{
		Version: protocol.Version, NewlyFailing: none, NewlyFixed: none, StillFailing: none, FixedByRetry: none,
		NewlyFailingTests: none, NewConcessions: none, Slower: none, NoVerdict: none, Added: none, Removed: none,
		WeakerEvidence: none, Disagreements: disagreements(after), Causes: groupByCause(after),
	}
	earlier := map[kv.JobIdentity]*protocol.JobRecord{}
	for at, job := range before {
		if newer := earlier[kv.IdentityOf(job)]; newer != nil {
			// An older run is there only for the tests that the newer one could not run.
			merged := *newer
			merged.Tests, earlier[kv.IdentityOf(job)] = job.Tests, &merged
		} else if hasVerdict(job) {
			earlier[kv.IdentityOf(job)] = &before[at]
		}
	}
	asked, unknown := map[kv.JobIdentity]bool{}, &protocol.JobRecord{}
	for _, job := range after {
		asked[kv.IdentityOf(job)] = true
		if job.Cause != protocol.CauseParked {
			old, known := earlier[kv.IdentityOf(job)]
			c.add(*cmp.Or(old, unknown), known, job)
		}
	}
	for _, job := range before {
		if !asked[kv.IdentityOf(job)] {
			gone := differenceOf(kv.IdentityOf(job))
			gone.Before = verdictOf(job)
			c.Removed = append(c.Removed, gone)
		}
	}
	return c
}

func (c *Comparison) add(old protocol.JobRecord, known bool, job protocol.JobRecord) {
	d := differenceOf(kv.IdentityOf(job))
	d.After = verdictOf(job)
	if known {
		d.Before = verdictOf(old)
		d.Changes = sourceChanges(old.Source, job.Source)
	}
	passed, passes := known && old.Status == protocol.StatusPass, job.Status == protocol.StatusPass
	switch {
	case !hasVerdict(job):
		c.NoVerdict = append(c.NoVerdict, d)
		return
	case !passes && known && !passed:
		c.StillFailing = append(c.StillFailing, d)
	case !passes:
		c.NewlyFailing = append(c.NewlyFailing, d)
	case known && !passed:
		c.NewlyFixed = append(c.NewlyFixed, d)
	case failedBeforeRetry(job) != nil:
		fixed := d
		fixed.FirstTry = failedBeforeRetry(job)
		c.FixedByRetry = append(c.FixedByRetry, fixed)
	case known:
		c.StillPassing++
	default:
		c.Added = append(c.Added, d)
	}
	if passed && passes && job.Evidence.Rank() < old.Evidence.Rank() {
		c.WeakerEvidence = append(c.WeakerEvidence, d)
	}
	if d.Notes = newOnRISCV(old.Attempt, job.Attempt); len(d.Notes) > 0 || old.Tests == protocol.TestsPassed && evidence.TestsFail(job.Tests) {
		c.NewlyFailingTests = append(c.NewlyFailingTests, d)
	}
	d.Notes = slices.DeleteFunc(slices.Clone(job.Concessions), func(concession string) bool {
		return passed && slices.Contains(old.Concessions, concession)
	})
	if passes && len(d.Notes) > 0 {
		c.NewConcessions = append(c.NewConcessions, d)
	}
}

// failedBeforeRetry returns the first failure of an earlier round, or nil.
func failedBeforeRetry(job protocol.JobRecord) *Verdict {
	for _, try := range job.Earlier {
		if try.Round < job.Round && try.Status != protocol.StatusPass && try.Status != protocol.StatusSkipped {
			return verdictOf(protocol.JobRecord{ID: job.ID, Attempt: try})
		}
	}
	return nil
}

// newOnRISCV tells of the tests that fail only on RISC-V, and did not when the suite last ran.
func newOnRISCV(old, now protocol.Attempt) (notes []string) {
	if old.Tests == "" || old.Tests == protocol.TestsSkipped {
		return nil
	}
	// A record names only the first failures, so past those only the counts can be compared.
	if old.TestCounts.OnlyRISCV <= len(old.RISCVFailures) {
		for _, name := range now.RISCVFailures {
			if !slices.Contains(old.RISCVFailures, name) {
				notes = append(notes, name+" "+evidence.Fails(protocol.FailsOnRISCV))
			}
		}
	}
	if more := now.TestCounts.OnlyRISCV - old.TestCounts.OnlyRISCV; len(notes) == 0 && more > 0 {
		notes = append(notes, fmt.Sprintf("%d more than before fail only on RISC-V", more))
	}
	return notes
}

func disagreements(jobs []protocol.JobRecord) []Disagreement {
	onBoard := map[string]bool{}
	for at := range jobs {
		if jobs[at].Target == protocol.TargetNative {
			onBoard[jobs[at].Name] = true
		}
	}
	// A job that moved to a board keeps QEMU's verdict among its earlier tries.
	onQEMU := map[kv.JobIdentity]protocol.JobRecord{}
	for _, job := range jobs {
		if !onBoard[job.Name] {
			continue
		}
		for _, try := range append(slices.Clone(job.Earlier), job.Attempt) {
			if try.Target == protocol.TargetQEMU && judgesBuild(try) {
				onQEMU[kv.JobIdentity{Name: job.Name, Platform: job.Platform}] = protocol.JobRecord{ID: job.ID, Attempt: try}
			}
		}
	}
	found := []Disagreement{}
	for _, board := range jobs {
		qemu, both := onQEMU[kv.JobIdentity{Name: board.Name, Platform: board.Platform}]
		if !both || board.Target != protocol.TargetNative || !judgesBuild(board.Attempt) || qemu.Source.Revision != board.Source.Revision {
			continue
		}
		testsDiffer := qemu.Tests == protocol.TestsPassed && evidence.TestsFail(board.Tests) || board.Tests == protocol.TestsPassed && evidence.TestsFail(qemu.Tests)
		if testsDiffer || (qemu.Status == protocol.StatusPass) != (board.Status == protocol.StatusPass) {
			found = append(found, Disagreement{board.Name, board.Platform, board.Core, verdictOf(qemu), verdictOf(board)})
		}
	}
	return found
}

// judgesBuild reports whether an attempt has a verdict that neither the infrastructure nor the request caused.
func judgesBuild(try protocol.Attempt) bool {
	blame := try.Cause.Blame()
	return try.Status != "" && try.Status != protocol.StatusSkipped &&
		blame != protocol.BlameInfrastructure && blame != protocol.BlameRequest
}

// Failed reports whether a job has ended as neither passed nor skipped.
func Failed(job *protocol.JobRecord) bool {
	return job.State == protocol.JobDone && job.Status != protocol.StatusPass && job.Status != protocol.StatusSkipped
}

func groupByCause(jobs []protocol.JobRecord) []CauseGroup {
	names := map[protocol.Cause][]string{}
	for _, job := range jobs {
		if Failed(&job) {
			names[job.Cause] = append(names[job.Cause], job.Name)
		}
	}
	groups := []CauseGroup{}
	for _, cause := range slices.Sorted(maps.Keys(names)) {
		sorted := slices.Sorted(slices.Values(names[cause]))
		groups = append(groups, CauseGroup{Cause: cause, Blame: cause.Blame(), Jobs: len(sorted), Names: slices.Compact(sorted)})
	}
	slices.SortStableFunc(groups, func(a, b CauseGroup) int { return b.Jobs - a.Jobs })
	return groups
}

// Headline sums the comparison up in one line.
func (c Comparison) Headline() string {
	parts := []string{fmt.Sprintf("%d newly failing, %d newly fixed, %d still failing, %d still passing",
		len(c.NewlyFailing), len(c.NewlyFixed), len(c.StillFailing), c.StillPassing)}
	for _, part := range []struct {
		count int
		what  string
	}{
		{len(c.FixedByRetry), "fixed by a retry"}, {len(c.NewlyFailingTests), "with newly failing tests"},
		{len(c.NewConcessions), "with new concessions"}, {len(c.WeakerEvidence), "with weaker evidence"}, {len(c.Slower), "slower"},
		{len(c.Disagreements), "differing on a board"}, {len(c.NoVerdict), "without a verdict"},
		{len(c.Added), "new and passing"}, {len(c.Removed), "no longer listed"},
	} {
		if part.count > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", part.count, part.what))
		}
	}
	return strings.Join(parts, ", ")
}
