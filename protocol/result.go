package protocol

import "time"

// Status is a job's verdict.
type Status string

// The verdicts.
const (
	StatusPass       Status = "PASS"
	StatusUnverified Status = "UNVERIFIED"
	StatusFail       Status = "FAIL"
	StatusTimeout    Status = "TIMEOUT"
	StatusSkipped    Status = "SKIPPED"
)

// The objects of a result.
const (
	// ObjectLog is the plain-text log of every command.
	ObjectLog = "log"
	// ObjectTrace is one Event a line.
	ObjectTrace = "trace"
	// ObjectOutputs is a tar.zst of the folders below.
	ObjectOutputs = "outputs"
)

// The top folders of ObjectOutputs.
const (
	// OutputsTree is the source tree as the build left it, without .git.
	OutputsTree = "tree"
	// OutputsStage is the staged install.
	OutputsStage = "stage"
	// OutputsSystem holds outputs left elsewhere in the sandbox, at their absolute paths.
	OutputsSystem = "system"
	// OutputsOptimized holds the accepted tune's artifacts, at their paths in the tree.
	OutputsOptimized = "optimized"
)

// Result is the whole account of one job.
type Result struct {
	Version  int      `json:"version"`
	Name     string   `json:"name"`
	Platform Platform `json:"platform"`
	Target   Target   `json:"target"`
	Source   Source   `json:"source"`
	Status   Status   `json:"status"`
	Cause    Cause    `json:"cause"`
	Failure  *Failure `json:"failure,omitempty"`
	Node     string   `json:"node"`
	// Under Options.TestOn, BuiltOn names the QEMU node, and TestedOn the board if the port got that far.
	// BoardSeconds is the board's share of DurationSeconds, and Phases are then the board's.
	BuiltOn      string  `json:"built_on,omitempty"`
	TestedOn     string  `json:"tested_on,omitempty"`
	BoardSeconds float64 `json:"board_seconds,omitempty"`
	// EmulatedBoard marks a native result from a board that is itself a virtual machine.
	EmulatedBoard   bool        `json:"emulated_board,omitempty"`
	StartedAt       time.Time   `json:"started_at"`
	DurationSeconds float64     `json:"duration_seconds"`
	Phases          []PhaseTime `json:"phases,omitempty"`
	// VerifierVersion and RulesVersion are the node's. The first release gave none; see Versions.
	VerifierVersion int `json:"verifier_version,omitempty"`
	RulesVersion    int `json:"rules_version,omitempty"`
	// Attempts counts LLM repairs; Repairs lists those of rules too.
	Attempts int      `json:"attempts"`
	Repairs  []Repair `json:"repairs,omitempty"`
	Usage    Usage    `json:"usage"`
	// Model is the fixer that was on hand, used or not.
	Model  string  `json:"model,omitempty"`
	Recipe *Recipe `json:"recipe,omitempty"`
	// DroppedPatches are titles of stored patches that no longer apply.
	DroppedPatches []string `json:"dropped_patches,omitempty"`
	// SourceEpoch is the SOURCE_DATE_EPOCH of the build.
	SourceEpoch  int64         `json:"source_epoch,omitempty"`
	Environment  Environment   `json:"environment,omitzero"`
	Survey       Survey        `json:"survey,omitzero"`
	Verification *Verification `json:"verification,omitempty"`
	Tests        *Tests        `json:"tests,omitempty"`
	// Twin is set if a comparison was needed, and Evidence on a PASS.
	Twin         *Twin         `json:"twin,omitempty"`
	Evidence     Evidence      `json:"evidence,omitempty"`
	Machine      *Machine      `json:"machine,omitempty"`
	Optimization *Optimization `json:"optimization,omitempty"`
	Prose        *Prose        `json:"prose,omitempty"`
	// Supplied are the entries that it was built against.
	Supplied []Supplied `json:"supplied,omitempty"`
	// Missing names what a failed build lacks and the distribution does too, as in zlib.h, libz, zlib.pc or ZLIB (CMake).
	Missing []string `json:"missing,omitempty"`
	// Contents is set on a PASS.
	Contents *Contents `json:"contents,omitempty"`
	// Learned are the fixes of a verified port, for the fleet's memory.
	Learned  []Fix             `json:"learned,omitempty"`
	Warnings []string          `json:"warnings,omitempty"`
	Objects  map[string]Object `json:"objects,omitempty"`
}

// Versions returns the versions of the verifier and the rules that made the result.
func (r Result) Versions() (verifier, rules int) {
	return max(r.VerifierVersion, 1), max(r.RulesVersion, 1)
}

// PhaseTime is the time spent in one part of a port, such as fetch, build or verify.
type PhaseTime struct {
	Name    string  `json:"name"`
	Seconds float64 `json:"seconds"`
}

// Environment is what a build ran on.
type Environment struct {
	Image string `json:"image,omitempty"`
	// Layers maps "base" and each toolchain to a digest of its packages' versions.
	Layers map[string]string `json:"layers,omitempty"`
	// Packages maps each of the recipe's system packages to its version.
	Packages map[string]string `json:"packages,omitempty"`
	// Tools maps compilers and build tools to their versions.
	Tools       map[string]string `json:"tools,omitempty"`
	Accelerated bool              `json:"accelerated,omitempty"`
}

// EnvironmentQuery asks a node what it would build with today.
type EnvironmentQuery struct {
	Version    int         `json:"version"`
	Platform   Platform    `json:"platform"`
	Image      string      `json:"image,omitempty"`
	Toolchains []Toolchain `json:"toolchains,omitempty"`
	Packages   []string    `json:"packages,omitempty"`
	// RefreshBefore, when set, has an image that was built before it rebuilt first.
	RefreshBefore time.Time `json:"refresh_before,omitzero"`
}

// Survey is what reading the source tree showed.
type Survey struct {
	BuildSystem  string       `json:"build_system,omitempty"`
	Language     string       `json:"language,omitempty"`
	Purpose      string       `json:"purpose,omitempty"`
	Dependencies []Dependency `json:"dependencies,omitempty"`
	Outputs      []string     `json:"outputs,omitempty"`
	Findings     []Finding    `json:"findings,omitempty"`
}

// Dependency is something that a build file asks for.
type Dependency struct {
	// Kind is header, library, program, pkg-config, cmake or m4.
	Kind     string `json:"kind"`
	Name     string `json:"name"`
	File     string `json:"file,omitempty"`
	Optional bool   `json:"optional,omitempty"`
}

// Finding is a place in the source that depends on the architecture.
type Finding struct {
	Kind     string `json:"kind"`
	Severity string `json:"severity"`
	File     string `json:"file"`
	Line     int    `json:"line"`
	Snippet  string `json:"snippet"`
}

// Prose is what an LLM adds to a recipe guide. It holds no commands.
type Prose struct {
	Summary           string `json:"summary"`
	ArchitectureNotes string `json:"architecture_notes,omitempty"`
	KnownIssues       string `json:"known_issues,omitempty"`
}
