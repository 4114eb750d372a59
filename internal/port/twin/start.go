package twin

import (
	"fmt"
	"strings"
	"time"

	"github.com/portyard/portyard/internal/base/plain"
	"github.com/portyard/portyard/internal/port/verify"
	"github.com/portyard/portyard/protocol"
)

// maxPrograms bounds the main programs that one comparison starts.
const maxPrograms = 60

// Start is one way to run what a build made: a program with at most one argument, or the workload.
type Start struct {
	// Program is a path in the outputs, such as tree/build/tool.
	Program  string
	Argument string
	// Workload is a shell command, run in the built tree.
	Workload string
}

// StartsOf lists the starts of a workload, of the main programs, and of tests and examples.
func StartsOf(workload string, main, side []string) []Start {
	var starts []Start
	if workload != "" {
		starts = append(starts, Start{Workload: workload})
	}
	for _, program := range main[:min(len(main), maxPrograms)] {
		starts = append(starts, Start{Program: program}, Start{Program: program, Argument: "--version"}, Start{Program: program, Argument: "--help"})
	}
	for _, program := range side {
		starts = append(starts, Start{Program: program})
	}
	return starts
}

// String returns the command line.
func (s Start) String() string { return strings.TrimSpace(s.Workload + s.Program + " " + s.Argument) }

// comparesOutput is false for --version and --help, which rightly list what the machine supports.
func (s Start) comparesOutput() bool { return s.Argument == "" }

// FirstLimit is how long the start may run the first time.
func (s Start) FirstLimit() time.Duration {
	if s.Workload != "" {
		return 2 * time.Minute
	}
	return 2 * time.Second
}

// Crashed reports whether a program died of a fault or a panic.
func Crashed(e protocol.Ending) bool { return e.Panicked || verify.CrashSignal(e.Code) != "" }

// Describe returns how a program ended, for one side of a difference.
func Describe(e protocol.Ending) protocol.Behaviour {
	behaviour := protocol.Behaviour{Outcome: fmt.Sprintf("exit %d", e.Code), Output: excerpt(e.Stdout, 0) + excerpt(e.Stderr, 0)}
	switch {
	case e.Running:
		behaviour.Outcome = "still running"
	case e.Panicked:
		behaviour.Outcome = "panic"
	case Crashed(e):
		behaviour.Outcome = verify.CrashSignal(e.Code)
	}
	return behaviour
}

// sameStatus takes any two crashes as alike, since one fault raises different signals on different machines.
func sameStatus(a, b protocol.Ending) bool {
	if a.Running || b.Running {
		return a.Running == b.Running
	}
	return Crashed(a) == Crashed(b) && (Crashed(a) || a.Code == b.Code)
}

// excerpt returns a few lines of text, from the given one on.
func excerpt(text string, from int) string {
	const mostLines, mostBytes = 12, 1000
	lines := strings.SplitAfter(text, "\n")
	return plain.CutBytes(strings.Join(lines[min(from, len(lines)):min(from+mostLines, len(lines))], ""), mostBytes, "...")
}
