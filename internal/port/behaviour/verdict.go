package behaviour

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/portyard/portyard/internal/base/plain"
	"github.com/portyard/portyard/internal/port/diagnose"
	"github.com/portyard/portyard/internal/port/journal"
	"github.com/portyard/portyard/internal/port/repair"
	"github.com/portyard/portyard/protocol"
)

// maxListedCases bounds the cases of a result. Failed ones come first, and the counts stay whole.
const maxListedCases = 5000

// judge gives a trial its failure or its evidence. tested is the run of its tests, if there was one.
func (c *Checker) judge(trial *repair.Trial, tested *journal.Command) {
	tests := trial.Tests
	if tested != nil {
		trial.Output = tested.Output()
	}
	if trial.Twin != nil {
		for _, difference := range trial.Twin.Differences {
			c.differed[difference.Subject] = difference
			trial.Faults = append(trial.Faults, difference.Subject)
		}
	}
	switch required := c.cfg.Job.Options.RequireTests; {
	case len(trial.Faults) > 0:
		trial.Failure = c.differenceFailure(trial.Twin)
	case required && !meetsRequirement(tests):
		trial.Failure = c.testFailure(tests, tested)
		for _, failed := range tests.Cases() {
			if blocks(failed) {
				trial.Faults = append(trial.Faults, failed.Name)
			}
		}
	case conclusive(tests):
		trial.Evidence = protocol.EvidenceTests
	case trial.Twin != nil && trial.Twin.Compared > 0:
		trial.Evidence = protocol.EvidenceRuns
	default:
		trial.Evidence = protocol.EvidenceLoads
	}
	tests.Counts = protocol.CountTests(tests.Cases())
	if len(tests.Cases()) > maxListedCases {
		rank := func(c protocol.TestCase) int { return slices.Index([]string{protocol.TestsFailed}, c.Status) }
		slices.SortStableFunc(tests.Cases(), func(a, b protocol.TestCase) int { return rank(b) - rank(a) })
		tests.SetCases(tests.Cases()[:maxListedCases])
	}
}

// blocks reports whether a case stands against --require-tests.
func blocks(c protocol.TestCase) bool {
	return c.Status == protocol.TestsFailed && c.Fails != protocol.FailsKnown && c.Fails != protocol.FailsSometimes
}

func meetsRequirement(tests *protocol.Tests) bool {
	return tests.Status != protocol.TestsTimeout && (tests.Status != protocol.TestsFailed || !slices.ContainsFunc(tests.Cases(), blocks))
}

// testFailure explains tests that were required and did not pass.
func (c *Checker) testFailure(tests *protocol.Tests, tested *journal.Command) *protocol.Failure {
	failure := tested.Diagnose("")
	// A failure that the twin shares is the package's, whatever the output seems to say.
	everywhere := slices.ContainsFunc(tests.Cases(), func(c protocol.TestCase) bool { return c.Fails == protocol.FailsEverywhere })
	onlyEmulated := tests.Status == protocol.TestsFailed &&
		!slices.ContainsFunc(tests.Cases(), func(c protocol.TestCase) bool { return blocks(c) && c.Fails != protocol.FailsEmulated })
	switch {
	case failure.Cause == protocol.CauseDiskFull, failure.Cause == protocol.CauseNetwork && !everywhere:
	case onlyEmulated, !everywhere && c.cfg.Job.Target == protocol.TargetQEMU && diagnose.EmulatorInTests.MatchString(tested.Output()):
		failure.Cause = protocol.CauseEmulator
	default:
		failure.Cause = protocol.CauseTestsFailed
	}
	failure.Message = "the tests did not pass: " + cmp.Or(tests.Reason, failure.Message)
	if everywhere {
		failure.Message += ` (they fail on amd64 too: name such cases in "known_failures")`
	}
	return failure
}

// differenceFailure leads with the first difference, and shows both sides of each in its excerpt.
func (c *Checker) differenceFailure(compared *protocol.Twin) *protocol.Failure {
	const mostShown = 3
	first := compared.Differences[0]
	message := fmt.Sprintf("%s: %s on riscv64, but %s on amd64", first.Subject, first.RISCV64.Outcome, first.AMD64.Outcome)
	switch {
	case compared.Status == protocol.TwinUnavailable:
		message = fmt.Sprintf("%s ends with %s, and no twin shows that it does so on amd64 (%s)", first.Subject, first.RISCV64.Outcome, compared.Note)
	case first.Kind == protocol.DifferenceOutput:
		message = fmt.Sprintf("%s prints %q on riscv64, but %q on amd64", first.Subject, firstLine(first.RISCV64.Output), firstLine(first.AMD64.Output))
	case first.Kind == protocol.DifferenceTest:
		message = "the test " + message
	}
	if more := len(compared.Differences) - 1; more > 0 {
		message += fmt.Sprintf(" (and %s)", plain.Count(more, "other difference"))
	}
	failure := c.Journal.Failure(protocol.CauseBehavesDifferently, plain.Line(message))
	var sides strings.Builder
	for _, d := range compared.Differences[:min(len(compared.Differences), mostShown)] {
		fmt.Fprintf(&sides, "%s\n  riscv64: %s\n%s  amd64: %s\n%s", d.Subject, d.RISCV64.Outcome, indent(d.RISCV64.Output), d.AMD64.Outcome, indent(d.AMD64.Output))
	}
	failure.Excerpt = plain.Text(strings.TrimSpace(sides.String()))
	c.Journal.Printf("%s", failure.Excerpt)
	return failure
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return plain.Cut(line, 100)
}

func indent(text string) string {
	var indented strings.Builder
	for line := range strings.Lines(text) {
		indented.WriteString("    " + strings.TrimSuffix(line, "\n") + "\n")
	}
	return indented.String()
}
