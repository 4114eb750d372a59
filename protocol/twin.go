package protocol

import "slices"

// Evidence says how much is known of a PASS.
type Evidence string

// The levels of evidence, weakest first. A result of the first release has none.
const (
	// EvidenceLoads means that its programs and libraries load, and nothing more is known.
	EvidenceLoads Evidence = "loads"
	// EvidenceRuns means that its programs behaved like the twin's.
	EvidenceRuns Evidence = "runs"
	// EvidenceTests means that its tests ran, with no difference from the twin.
	EvidenceTests Evidence = "tests"
)

// Rank orders the levels from 1. Anything else ranks 0.
func (e Evidence) Rank() int {
	return slices.Index([]Evidence{EvidenceLoads, EvidenceRuns, EvidenceTests}, e) + 1
}

// The values of Options.Compare. Empty means CompareAuto.
const (
	CompareAuto   = "auto"
	CompareAlways = "always"
	CompareNever  = "never"
)

// The values of Twin.Status.
const (
	TwinAlike     = "alike"
	TwinDifferent = "different"
	// TwinUnavailable is a twin that did not build or could not be had, which proves nothing.
	TwinUnavailable = "unavailable"
)

// Twin is the comparison of a port with its twin: the same source, built natively for amd64.
type Twin struct {
	Status string `json:"status"`
	// Reason says why the twin was needed, and Note what limits the comparison.
	Reason string `json:"reason"`
	Note   string `json:"note,omitempty"`
	// Stored is set when a board compared with what a QEMU node had observed.
	Stored bool `json:"stored,omitempty"`
	// Compared counts the starts of programs that ended on both machines.
	Compared    int          `json:"compared"`
	Differences []Difference `json:"differences,omitempty"`
	// Emulated are differences that the twin shows too under qemu-x86_64, so they are the emulator's.
	Emulated     []Difference `json:"emulated,omitempty"`
	BuildSeconds float64      `json:"build_seconds,omitempty"`
	// Observed is how the twin behaved, for boards to compare with.
	Observed *Observations `json:"observed,omitempty"`
}

// The values of Difference.Kind.
const (
	DifferenceTest   = "test"
	DifferenceExit   = "exit"
	DifferenceOutput = "output"
)

// Difference is one way in which a port does not behave like its twin.
type Difference struct {
	Kind string `json:"kind"`
	// Subject is the test case, or the command line.
	Subject string    `json:"subject"`
	RISCV64 Behaviour `json:"riscv64"`
	AMD64   Behaviour `json:"amd64"`
}

// Behaviour is one side of a Difference.
type Behaviour struct {
	// Outcome is a few words, such as "exit 1", "SIGSEGV" or "passed".
	Outcome string `json:"outcome"`
	Output  string `json:"output,omitempty"`
}

// Observations are how a twin's programs and tests behaved.
type Observations struct {
	Version int `json:"version"`
	// Starts maps a command line to each different way in which it ended.
	Starts map[string][]Ending `json:"starts,omitempty"`
	Tests  *Tests              `json:"tests,omitempty"`
}

// Ending is how one start of a program ended.
type Ending struct {
	// Code is the exit status as a shell reports it, so 128 and a number is a signal.
	Code int `json:"code"`
	// Running is set when it was stopped at the limit on time or output.
	Running bool `json:"running,omitempty"`
	// Panicked is set when a Go or Rust program printed a panic.
	Panicked bool   `json:"panicked,omitempty"`
	Stdout   string `json:"stdout,omitempty"`
	Stderr   string `json:"stderr,omitempty"`
	// Cut is set when Stdout was too long to keep.
	Cut bool `json:"cut,omitempty"`
}

// TwinRecipe holds what the twin is built with in place of a recipe's fields of the same names.
type TwinRecipe struct {
	Env      map[string]string `json:"env,omitempty"`
	Compiler CompilerFlags     `json:"compiler,omitzero"`
	Steps    []Step            `json:"steps"`
}
