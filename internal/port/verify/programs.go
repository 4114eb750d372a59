package verify

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/portyard/portyard/protocol"
)

// Program is a program that a build made.
type Program struct {
	// Path is its place in protocol.ObjectOutputs, and InBox its path in the sandbox.
	Path, InBox string
	// Primary is false for tests, examples and benchmarks.
	Primary bool
}

// Crash is a start of a program that ended in a signal or a panic.
type Crash struct {
	Path, Argument string
	Ending         protocol.Ending
}

// Programs returns the build's programs without copies, primary ones first.
func (o *Outputs) Programs() []Program {
	var programs []Program
	for _, f := range o.loadable() {
		if f.kind == typeProgram {
			programs = append(programs, Program{Path: f.path(), InBox: path.Join(f.folder.InBox, f.name), Primary: f.role() == "primary"})
		}
	}
	return programs
}

// BuiltIn returns the names of the programs and shared libraries that the build made in a folder.
func (o *Outputs) BuiltIn(folder Folder) []string {
	var names []string
	for _, f := range o.built {
		if f.folder.Name == folder.Name && (f.kind == typeProgram || f.kind == typeShared) {
			names = append(names, f.name)
		}
	}
	return names
}

// LibraryPath returns the LD_LIBRARY_PATH under which the build's own libraries are found.
func (o *Outputs) LibraryPath() string {
	var libraries []string
	for _, f := range o.built {
		if dir := path.Dir(path.Join(f.folder.InBox, f.name)); f.kind == typeShared && !slices.Contains(libraries, dir) {
			libraries = append(libraries, dir)
		}
	}
	return strings.Join(libraries, ":")
}

// OfTwin returns the outputs of an amd64 build, whose programs and libraries Inspect takes for foreign.
func (o *Outputs) OfTwin() *Outputs {
	twin := &Outputs{built: slices.DeleteFunc(o.foreign, func(f file) bool { return f.kind == typeObject })}
	twin.listBuilt()
	twin.Verification.Reason = fmt.Sprintf("the twin's outputs: %d", len(twin.built))
	if len(twin.built) == 0 {
		twin.refuse(protocol.Unverified, protocol.CauseNoOutput, "the commands succeeded, but made no amd64 program or library")
	}
	return twin
}

var panicReport = regexp.MustCompile(`(?m)^(?:goroutine \d+ .*\[.*\]:|thread '.*panicked at)`)

// Panicked reports whether a Go or Rust program ended in a panic, which their exit statuses alone do not tell.
func Panicked(status int, stderr string) bool {
	const goPanic, rustPanic = 2, 101
	return (status == goPanic || status == rustPanic) && panicReport.MatchString(stderr)
}

// crashSignals are the signals of a fault, by the exit status that a shell reports for them.
var crashSignals = map[int]string{
	statusSIGILL: "SIGILL", 128 + 5: "SIGTRAP", 128 + 6: "SIGABRT", 128 + 7: "SIGBUS", 128 + 8: "SIGFPE", 128 + 11: "SIGSEGV",
}

// CrashSignal names the signal of a fault that an exit status stands for, if it does.
func CrashSignal(status int) string { return crashSignals[status] }
