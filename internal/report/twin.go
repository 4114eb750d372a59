package report

import (
	"fmt"
	"slices"

	"github.com/portyard/portyard/internal/base/plain"
	"github.com/portyard/portyard/internal/evidence"
	"github.com/portyard/portyard/protocol"
)

// Evidence is that of a PASS, and empty for any other verdict.
func (p Port) Evidence() protocol.Evidence { return evidence.Of(p.Result.Status, p.Result.Evidence) }

// FailedTests returns the cases that failed, those that do so only on RISC-V first.
func (p Port) FailedTests() []protocol.TestCase {
	var onRISCV, others []protocol.TestCase
	for _, test := range p.tests().Cases() {
		if test.Fails == protocol.FailsOnRISCV {
			onRISCV = append(onRISCV, test)
		} else if test.Status == protocol.TestsFailed {
			others = append(others, test)
		}
	}
	return slices.Concat(onRISCV, others)
}

// shownTwin leaves out the observations, which are only for boards to compare with.
func shownTwin(twin *protocol.Twin) *protocol.Twin {
	if twin == nil {
		return nil
	}
	shown := *twin
	shown.Observed = nil
	return &shown
}

func writeTwin(report *page, twin *protocol.Twin) {
	if twin == nil {
		return
	}
	items := []string{
		field("Result", text(twin.Status)), field("Compared because", text(twin.Reason)),
		field("Starts of programs compared", fmt.Sprint(twin.Compared)),
	}
	if twin.Stored {
		items = append(items, "The amd64 side is what a QEMU node observed for this revision.")
	}
	if twin.Note != "" {
		items = append(items, field("Note", text(twin.Note)))
	}
	report.para("## Comparison with amd64")
	report.bullets(items...)
	writeDifferences(report, "Difference", twin.Differences)
	writeDifferences(report, "The emulator's difference", twin.Emulated)
}

func writeDifferences(report *page, title string, differences []protocol.Difference) {
	const mostShown = 5
	side := func(machine string, behaviour protocol.Behaviour) {
		report.para("%s", field(machine, text(behaviour.Outcome)))
		if behaviour.Output != "" {
			report.block("text", plain.Cut(behaviour.Output, 1500))
		}
	}
	for index, difference := range first(differences, mostShown) {
		report.para("### %s %d: %s %s", title, index+1, text(difference.Kind), code(difference.Subject))
		side("riscv64", difference.RISCV64)
		side("amd64", difference.AMD64)
	}
	if more := len(differences) - mostShown; more > 0 {
		report.para("The state file has %d more.", more)
	}
}
