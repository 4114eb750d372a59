package summary

import (
	"github.com/portyard/portyard/internal/evidence"
	"github.com/portyard/portyard/protocol"
)

// Trait is something about a finished job that bears on shipping it. A run's page counts and filters by each.
type Trait struct {
	Key, Label, Class string
	holds             func(*protocol.Attempt) bool
}

func hasEvidence(level protocol.Evidence) func(*protocol.Attempt) bool {
	return func(try *protocol.Attempt) bool { return evidence.Of(try.Status, try.Evidence) == level }
}

func passedWith(also func(*protocol.Attempt) bool) func(*protocol.Attempt) bool {
	return func(try *protocol.Attempt) bool { return try.Status == protocol.StatusPass && also(try) }
}

// Traits are in the order that a page shows them. A change here needs a new format.
var Traits = []Trait{
	{"not-passed", "did not pass", "bad", func(try *protocol.Attempt) bool {
		return try.Status != protocol.StatusPass && try.Cause != protocol.CauseParked
	}},
	{"tests", "proven by tests", "good", hasEvidence(protocol.EvidenceTests)},
	{"runs", "run like amd64", "good", hasEvidence(protocol.EvidenceRuns)},
	{"loads", "only known to load", "warn", hasEvidence(protocol.EvidenceLoads)},
	{"no-evidence", "without evidence", "warn", hasEvidence(evidence.None)},
	{"failing-tests", "with failing tests", "warn", passedWith(func(try *protocol.Attempt) bool { return evidence.TestsFail(try.Tests) })},
	{"untested", "without tests", "idle", passedWith(func(try *protocol.Attempt) bool { return evidence.Tests(try.Tests, try.TestCounts) == "" })},
	{"repaired", "repaired", "idle", passedWith(func(try *protocol.Attempt) bool { return try.Repairs+try.Patches+try.CompilerFlags > 0 })},
	{"patched", "patched", "idle", passedWith(func(try *protocol.Attempt) bool { return try.Patches > 0 })},
	{"concessions", "with concessions", "warn", passedWith(func(try *protocol.Attempt) bool { return len(try.Concessions) > 0 })},
}

// traitSet has a bit for each of Traits.
type traitSet uint32

func traitSetOf(job *protocol.JobRecord) (set traitSet) {
	for bit, trait := range Traits {
		if job.State == protocol.JobDone && trait.holds(&job.Attempt) {
			set |= 1 << bit
		}
	}
	return set
}

func (set traitSet) keys() (keys []string) {
	for bit, trait := range Traits {
		if set&(1<<bit) != 0 {
			keys = append(keys, trait.Key)
		}
	}
	return keys
}

// TraitsOf returns the keys of a job's traits.
func TraitsOf(job protocol.JobRecord) []string { return traitSetOf(&job).keys() }

// StateOf is a job's verdict, or RUNNING or WAITING.
func StateOf(job protocol.JobRecord) string {
	switch job.State {
	case protocol.JobDone:
		return string(job.Status)
	case protocol.JobRunning:
		return "RUNNING"
	default:
		return "WAITING"
	}
}
