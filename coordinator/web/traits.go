package web

import (
	"slices"

	"github.com/portyard/portyard/internal/base/plain"
	"github.com/portyard/portyard/internal/evidence"
	"github.com/portyard/portyard/protocol"
)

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
