package compare

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/portyard/portyard/protocol"
)

func endedJob(name string, status protocol.Status, edits ...func(*protocol.JobRecord)) protocol.JobRecord {
	job := protocol.JobRecord{Name: name, Platform: "debian", State: protocol.JobDone}
	job.Attempt = protocol.Attempt{Target: protocol.TargetQEMU, Status: status, Source: protocol.Source{Revision: "r1"}}
	if status == protocol.StatusFail {
		job.Cause = protocol.CauseCompile
	}
	for _, edit := range edits {
		edit(&job)
	}
	return job
}

func sectionsOf(c Comparison) map[string][]string {
	sections := map[string][]string{}
	for title, differences := range map[string][]Difference{
		"failing": c.NewlyFailing, "fixed": c.NewlyFixed, "still": c.StillFailing, "retried": c.FixedByRetry, "tests": c.NewlyFailingTests,
		"concessions": c.NewConcessions, "no verdict": c.NoVerdict, "added": c.Added, "removed": c.Removed,
	} {
		for _, d := range differences {
			sections[title] = append(sections[title], d.Name)
		}
	}
	return sections
}

func TestCompareSortsJobs(t *testing.T) {
	const pass, fail = protocol.StatusPass, protocol.StatusFail
	tests := func(status string) func(*protocol.JobRecord) { return func(j *protocol.JobRecord) { j.Tests = status } }
	conceding := func(what ...string) func(*protocol.JobRecord) {
		return func(j *protocol.JobRecord) { j.Concessions = what }
	}
	skipped := func(cause protocol.Cause) func(*protocol.JobRecord) {
		return func(j *protocol.JobRecord) { j.Cause = cause }
	}
	before := []protocol.JobRecord{
		endedJob("steady", pass), endedJob("broke", pass), endedJob("unproven", pass), endedJob("mended", fail), endedJob("stuck", fail),
		endedJob("flaky", pass), endedJob("tested", pass, tests(protocol.TestsPassed)), endedJob("gave-in", pass, conceding("simd")),
		endedJob("late", pass), endedJob("parked", fail), endedJob("gone", pass),
	}
	after := []protocol.JobRecord{
		endedJob("steady", pass), endedJob("broke", fail, func(j *protocol.JobRecord) { j.Source.Revision = "r2" }),
		endedJob("unproven", protocol.StatusUnverified), endedJob("mended", pass), endedJob("stuck", fail),
		endedJob("flaky", pass, func(j *protocol.JobRecord) { j.Round, j.Earlier = 1, []protocol.Attempt{endedJob("", fail).Attempt} }),
		endedJob("tested", pass, tests(protocol.TestsFailed)), endedJob("gave-in", pass, conceding("simd", "jit")),
		endedJob("late", protocol.StatusSkipped, skipped(protocol.CauseDeadline)),
		endedJob("parked", protocol.StatusSkipped, skipped(protocol.CauseParked)), endedJob("new", pass),
	}
	c := compareJobs(before, after)
	want := map[string][]string{
		"failing": {"broke", "unproven"}, "fixed": {"mended"}, "still": {"stuck"}, "retried": {"flaky"}, "tests": {"tested"},
		"concessions": {"gave-in"}, "no verdict": {"late"}, "added": {"new"}, "removed": {"gone"},
	}
	if diff := cmp.Diff(want, sectionsOf(c)); diff != "" {
		t.Fatal(diff)
	}
	if diff := cmp.Diff([]InputChange{{Kind: ChangeSource, Before: "r1", After: "r2"}}, c.NewlyFailing[0].Changes); diff != "" {
		t.Error(diff)
	}
	if diff := cmp.Diff([]string{"jit"}, c.NewConcessions[0].Notes); diff != "" {
		t.Error(diff)
	}
	if diff := cmp.Diff(CauseGroup{protocol.CauseCompile, protocol.BlamePackage, 2, []string{"broke", "stuck"}}, c.Causes[0]); diff != "" {
		t.Error(diff)
	}
}

func TestCompareFindsWhereBoardsDisagree(t *testing.T) {
	const pass, fail = protocol.StatusPass, protocol.StatusFail
	board := func(j *protocol.JobRecord) { j.Target = protocol.TargetNative }
	jobs := []protocol.JobRecord{
		endedJob("agree", pass), endedJob("agree", pass, board),
		endedJob("differ", pass), endedJob("differ", fail, board),
		endedJob("outage", pass), endedJob("outage", fail, board, func(j *protocol.JobRecord) { j.Cause = protocol.CauseNetwork }),
		endedJob("newer", pass), endedJob("newer", fail, board, func(j *protocol.JobRecord) { j.Source.Revision = "r2" }),
		endedJob("moved", pass, board, func(j *protocol.JobRecord) { j.Earlier = []protocol.Attempt{endedJob("", fail).Attempt} }),
	}
	var names []string
	for _, d := range compareJobs(nil, jobs).Disagreements {
		names = append(names, d.Name)
	}
	if diff := cmp.Diff([]string{"differ", "moved"}, names); diff != "" {
		t.Error(diff)
	}
}

func TestBuildChangesNameWhatMoved(t *testing.T) {
	before := protocol.Result{Environment: protocol.Environment{
		Layers: map[string]string{"base": "a"}, Packages: map[string]string{"libssl-dev": "3.4", "zlib1g-dev": "1.3", "not-reached": "1"},
	}}
	after := protocol.Result{Environment: protocol.Environment{
		Layers: map[string]string{"base": "b"}, Packages: map[string]string{"libssl-dev": "3.5", "zlib1g-dev": "1.3"},
	}}
	want := []InputChange{{ChangeImage, "base", "a", "b"}, {ChangePackage, "libssl-dev", "3.4", "3.5"}}
	if diff := cmp.Diff(want, BuildChanges(before, after)); diff != "" {
		t.Error(diff)
	}
}

func TestCompareCountsEveryJobOnce(t *testing.T) {
	statuses := rapid.SliceOfN(rapid.SampledFrom([]protocol.Status{
		protocol.StatusPass, protocol.StatusUnverified, protocol.StatusFail, protocol.StatusTimeout, protocol.StatusSkipped,
	}), 0, 12)
	rapid.Check(t, func(t *rapid.T) {
		var runs [2][]protocol.JobRecord
		for night := range runs {
			for i, status := range statuses.Draw(t, "statuses") {
				runs[night] = append(runs[night], endedJob(fmt.Sprint(i), status))
			}
		}
		c, reverse := compareJobs(runs[0], runs[1]), compareJobs(runs[1], runs[0])
		if sum := len(c.NewlyFailing) + len(c.NewlyFixed) + len(c.StillFailing) + len(c.NoVerdict) + len(c.Added) + c.StillPassing; sum != len(runs[1]) {
			t.Fatalf("%d jobs came out as %s", len(runs[1]), c.Headline())
		}
		regressions := 0
		for _, d := range c.NewlyFailing {
			if d.Before != nil {
				regressions++
			}
		}
		if regressions != len(reverse.NewlyFixed) {
			t.Fatalf("%d regressions, but %d fixes the other way", regressions, len(reverse.NewlyFixed))
		}
	})
}

func TestATestThatNewlyFailsOnlyOnRISCVIsARegression(t *testing.T) {
	failing := func(count int, names ...string) protocol.JobRecord {
		job := endedJob("a", protocol.StatusUnverified)
		job.Tests, job.TestCounts.OnlyRISCV, job.RISCVFailures = protocol.TestsFailed, count, names
		return job
	}
	for name, test := range map[string]struct {
		before, after protocol.JobRecord
		want          []string
	}{
		"the same":            {failing(1, "x"), failing(1, "x"), nil},
		"fewer":               {failing(2, "x", "y"), failing(1, "y"), nil},
		"another":             {failing(1, "x"), failing(1, "y"), []string{"y fails only on RISC-V"}},
		"it failed on both":   {failing(0), failing(1, "x"), []string{"x fails only on RISC-V"}},
		"an old unnamed one":  {failing(30, "x"), failing(29, "y"), nil},
		"a new unnamed one":   {failing(30, "x"), failing(31, "x"), []string{"1 more than before fail only on RISC-V"}},
		"no tests ran before": {endedJob("a", protocol.StatusFail), failing(1, "x"), nil},
	} {
		var got []string
		for _, d := range compareJobs([]protocol.JobRecord{test.before}, []protocol.JobRecord{test.after}).NewlyFailingTests {
			got = append(got, d.Notes...)
		}
		if diff := cmp.Diff(test.want, got); diff != "" {
			t.Error(name, diff)
		}
	}
}

func TestAPassThatLostEvidenceIsListed(t *testing.T) {
	with := func(name string, level protocol.Evidence) protocol.JobRecord {
		return endedJob(name, protocol.StatusPass, func(j *protocol.JobRecord) { j.Evidence = level })
	}
	c := compareJobs(
		[]protocol.JobRecord{with("less", protocol.EvidenceTests), with("more", ""), with("same", protocol.EvidenceRuns)},
		[]protocol.JobRecord{with("less", protocol.EvidenceLoads), with("more", protocol.EvidenceLoads), with("same", protocol.EvidenceRuns)})
	if len(c.WeakerEvidence) != 1 || c.WeakerEvidence[0].Name != "less" {
		t.Errorf("got %+v", c.WeakerEvidence)
	}
}
