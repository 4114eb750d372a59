// Package evidence puts what is known of a port into words, the same on every page, table and message.
package evidence

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/portyard/portyard/internal/base/plain"
	"github.com/portyard/portyard/protocol"
)

// None stands for the evidence of a PASS from a node of the first release, which gave none.
const None protocol.Evidence = "none"

// Levels are all that Of returns for a PASS, strongest first.
var Levels = []protocol.Evidence{protocol.EvidenceTests, protocol.EvidenceRuns, protocol.EvidenceLoads, None}

// Of returns the evidence of a PASS, and nothing for any other verdict.
func Of(status protocol.Status, given protocol.Evidence) protocol.Evidence {
	if status != protocol.StatusPass {
		return ""
	}
	return cmp.Or(given, None)
}

// Label names a level in a few words.
func Label(level protocol.Evidence) string {
	switch level {
	case "":
		return ""
	case None:
		return "no evidence (older node)"
	default:
		return "evidence: " + string(level)
	}
}

// Meaning says what a level shows.
func Meaning(level protocol.Evidence) string {
	return map[protocol.Evidence]string{
		protocol.EvidenceTests: "its tests ran, and none fails only on RISC-V",
		protocol.EvidenceRuns:  "its programs behaved like those built for amd64",
		protocol.EvidenceLoads: "its programs and libraries load, and nothing more is known",
		None:                   "a node of the first release built it, and compared nothing with amd64",
	}[level]
}

// TestsFail reports whether a suite's status is that of one that ran and did not pass.
func TestsFail(status string) bool {
	return status == protocol.TestsFailed || status == protocol.TestsTimeout
}

// Tests sums a suite up, as in "2 of 14 tests failed (1 only on RISC-V)". It is empty if none ran.
func Tests(status string, counts protocol.TestCounts) string {
	var words string
	switch {
	case status == "" || status == protocol.TestsSkipped:
		return ""
	case status == protocol.TestsTimeout:
		words = "tests timed out"
	case counts.Failed > 0:
		words = fmt.Sprintf("%d of %s failed", counts.Failed, plain.Count(counts.Passed+counts.Failed, "test"))
	case counts.Passed > 0 && status == protocol.TestsPassed:
		words = plain.Count(counts.Passed, "test") + " passed"
	default:
		words = "tests " + status
	}
	if counts.OnlyRISCV > 0 {
		return fmt.Sprintf("%s (%d only on RISC-V)", words, counts.OnlyRISCV)
	} else if counts.Skipped > 0 {
		return fmt.Sprintf("%s (%d skipped)", words, counts.Skipped)
	}
	return words
}

// Fails says what kind of failure a test case's is.
func Fails(kind string) string {
	return cmp.Or(map[string]string{
		protocol.FailsOnRISCV:    "fails only on RISC-V",
		protocol.FailsEverywhere: "fails on amd64 too",
		protocol.FailsSometimes:  "passed when it was run again",
		protocol.FailsEmulated:   "fails under QEMU on amd64 too",
		protocol.FailsKnown:      "is a known failure",
	}[kind], "fails, and was not compared with amd64")
}

// Join puts commas between the notes that are not empty.
func Join(notes ...string) string {
	var joined strings.Builder
	for _, note := range notes {
		if note != "" && joined.Len() > 0 {
			joined.WriteString(", ")
		}
		joined.WriteString(note)
	}
	return joined.String()
}
