package web

import (
	"slices"

	"github.com/portyard/portyard/internal/base/plain"
	"github.com/portyard/portyard/internal/evidence"
	"github.com/portyard/portyard/protocol"
)

// trait is something about a finished job that bears on shipping it. A run's page counts and filters by each.
type trait struct {
	Key, Label, Class string
	holds             func(protocol.Attempt) bool
}

func hasEvidence(level protocol.Evidence) func(protocol.Attempt) bool {
	return func(try protocol.Attempt) bool { return evidence.Of(try.Status, try.Evidence) == level }
}

func passedWith(also func(protocol.Attempt) bool) func(protocol.Attempt) bool {
	return func(try protocol.Attempt) bool { return try.Status == protocol.StatusPass && also(try) }
}

var traits = []trait{
	{"not-passed", "did not pass", "bad", func(try protocol.Attempt) bool {
		return try.Status != protocol.StatusPass && try.Cause != protocol.CauseParked
	}},
	{"tests", "proven by tests", "good", hasEvidence(protocol.EvidenceTests)},
	{"runs", "run like amd64", "good", hasEvidence(protocol.EvidenceRuns)},
	{"loads", "only known to load", "warn", hasEvidence(protocol.EvidenceLoads)},
	{"no-evidence", "without evidence", "warn", hasEvidence(evidence.None)},
	{"failing-tests", "with failing tests", "warn", passedWith(func(try protocol.Attempt) bool { return evidence.TestsFail(try.Tests) })},
	{"untested", "without tests", "idle", passedWith(func(try protocol.Attempt) bool { return testsOf(try) == "" })},
	{"repaired", "repaired", "idle", passedWith(func(try protocol.Attempt) bool { return try.Repairs+try.Patches+try.CompilerFlags > 0 })},
	{"patched", "patched", "idle", passedWith(func(try protocol.Attempt) bool { return try.Patches > 0 })},
	{"concessions", "with concessions", "warn", passedWith(func(try protocol.Attempt) bool { return len(try.Concessions) > 0 })},
}

// traitsOf returns the keys of a job's traits.
func traitsOf(job protocol.JobRecord) (keys []string) {
	for _, t := range traits {
		if job.State == protocol.JobDone && t.holds(job.Attempt) {
			keys = append(keys, t.Key)
		}
	}
	return keys
}

func testsOf(try protocol.Attempt) string { return evidence.Tests(try.Tests, try.TestCounts) }

// tag is a short note beside a verdict.
type tag struct{ Class, Text, Title string }

// proofTags give a verdict's evidence and its tests.
func proofTags(status protocol.Status, given protocol.Evidence, tests string, counts protocol.TestCounts) (tags []tag) {
	if level := evidence.Of(status, given); level.Rank() > protocol.EvidenceLoads.Rank() {
		tags = append(tags, tag{"good", evidence.Label(level), evidence.Meaning(level)})
	} else if level != "" {
		tags = append(tags, tag{"warn", evidence.Label(level), evidence.Meaning(level)})
	}
	switch words := evidence.Tests(tests, counts); {
	case counts.OnlyRISCV > 0:
		tags = append(tags, tag{Class: "bad", Text: words})
	case evidence.TestsFail(tests):
		tags = append(tags, tag{Class: "warn", Text: words})
	case words != "":
		tags = append(tags, tag{Class: "good", Text: words})
	case status == protocol.StatusPass:
		tags = append(tags, tag{Class: "idle", Text: "no tests ran"})
	}
	return tags
}

// tagsOf adds what the port took.
func tagsOf(try protocol.Attempt) []tag {
	counted := func(class string, count int, noun string) tag {
		if count == 0 {
			return tag{}
		}
		return tag{Class: class, Text: plain.Count(count, noun)}
	}
	tags := append(proofTags(try.Status, try.Evidence, try.Tests, try.TestCounts),
		counted("busy", try.Repairs, "repair"), counted("busy", try.Patches, "patch"),
		counted("busy", try.CompilerFlags, "compiler flag"), counted("warn", len(try.Concessions), "concession"))
	return slices.DeleteFunc(tags, func(t tag) bool { return t.Text == "" })
}
