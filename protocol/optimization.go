package protocol

import "fmt"

// The statuses of performance mode.
const (
	// OptimizationAccepted means that a tune was faster, and faster again in the second check.
	OptimizationAccepted     = "accepted"
	OptimizationNoGain       = "no gain"
	OptimizationNotConfirmed = "not confirmed"
	OptimizationNotMeasured  = "not measured"
	// OptimizationChecked is the best that QEMU gives: tunes were built and gated, and not timed.
	OptimizationChecked = "checked"
	OptimizationSkipped = "skipped"
	OptimizationError   = "error"
)

// The verdicts of a timing. They are a tune's too, once it has been timed.
const (
	VerdictFaster   = "faster"
	VerdictSlower   = "slower"
	VerdictNoChange = "no change"
	// VerdictUnstable means that the clock frequency drifted or the board ran hot.
	VerdictUnstable = "unstable"
	VerdictFailed   = "failed"
)

// The other verdicts of a tune.
const (
	VerdictAccepted     = "accepted"
	VerdictNotConfirmed = "not confirmed"
	// VerdictChecked means that the tune passed the gates and was not timed.
	VerdictChecked     = "checked"
	VerdictNoEffect    = "no effect"
	VerdictBuildFailed = "build failed"
	// VerdictRejected means that the tune failed a gate.
	VerdictRejected = "rejected"
	VerdictSkipped  = "skipped"
)

// Optimization is the record of performance mode. Its JSON extends Atesor's.
type Optimization struct {
	Version  int    `json:"version"`
	Status   string `json:"status"`
	Headline string `json:"headline"`
	Reason   string `json:"reason"`
	Advice   string `json:"advice,omitempty"`

	Kind         Target `json:"kind"`
	MachineLabel string `json:"machine_label,omitempty"`
	// Core is the name of the core, else the ISA label.
	Core string `json:"core,omitempty"`
	// EmulatedBoard marks timings that say nothing of hardware.
	EmulatedBoard bool          `json:"emulated_board,omitempty"`
	MachineCheck  *MachineCheck `json:"machine_check,omitempty"`

	BudgetSeconds   float64 `json:"budget_seconds"`
	DurationSeconds float64 `json:"duration_seconds"`

	// Language is c (which covers C++), go or rust.
	Language   string          `json:"language,omitempty"`
	Package    *PackageProfile `json:"package,omitempty"`
	Baseline   *BaselineBuild  `json:"baseline,omitempty"`
	BuildFlags *BuildFlags     `json:"build_flags,omitempty"`
	Workload   *Workload       `json:"workload,omitempty"`
	Variants   []VariantResult `json:"variants"`

	// Accepted is the ID of the accepted variant, or nil.
	Accepted      *string `json:"accepted"`
	AcceptedLabel string  `json:"accepted_label,omitempty"`
	AcceptedTitle string  `json:"accepted_title,omitempty"`
	AcceptedRatio float64 `json:"accepted_ratio,omitempty"`
	// AcceptedDir is a path in the sandbox. AcceptedArtifacts are relative to it, and to OutputsOptimized.
	AcceptedDir       string   `json:"accepted_dir,omitempty"`
	AcceptedArtifacts []string `json:"accepted_artifacts,omitempty"`

	// Previous compares this revision's untuned build with an earlier one's.
	Previous *RevisionComparison `json:"previous,omitempty"`

	Warnings []string `json:"warnings,omitempty"`
	Notes    []string `json:"notes,omitempty"`
}

// MachineCheck says whether the board computes correctly with all its CPUs busy.
type MachineCheck struct {
	Passed bool   `json:"passed"`
	CPUs   int    `json:"cpus"`
	Rounds int    `json:"rounds"`
	Detail string `json:"detail,omitempty"`
}

// PackageProfile is what a package builds.
type PackageProfile struct {
	// Kind is "program", "library" or "library and program".
	Kind        string   `json:"kind"`
	BuildSystem string   `json:"build_system"`
	Libraries   []string `json:"libraries"`
	Programs    []string `json:"programs"`
}

// BaselineBuild is the untuned copy that each tune is compared with.
type BaselineBuild struct {
	BuildSeconds float64 `json:"build_seconds"`
	// SameCode counts the Artifacts whose code equals the verified build's.
	SameCode  int `json:"same_code"`
	Artifacts int `json:"artifacts"`
}

// BuildFlags sums up the baseline's own C and C++ compiler calls.
type BuildFlags struct {
	Compiles int `json:"compiles"`
	// Levels counts the compiles at each optimization level, such as -O2.
	Levels map[string]int `json:"levels"`
	LTO    bool           `json:"lto"`
}

// Workload is the command that is timed.
type Workload struct {
	// Mode is "go benchmarks", "program", "harness", "example" or "tests".
	Mode        string `json:"mode"`
	Command     string `json:"command"`
	Description string `json:"description"`
	// Origin is "list", "package" or "optimizer agent".
	Origin string `json:"origin"`
	// Input is the kind of generated input, and Size its MiB, or else a count of iterations.
	Input string `json:"input,omitempty"`
	Size  int    `json:"size,omitempty"`
	// Seconds is one run of the baseline; zero under QEMU.
	Seconds float64 `json:"seconds,omitempty"`
	// Files are a harness's sources, by name.
	Files map[string]string `json:"files,omitempty"`
}

// Variant is the settings of one tune.
type Variant struct {
	// ID is tune1, tune2 and so on; Label is its short name, and Title a phrase.
	ID        string            `json:"vid"`
	Label     string            `json:"label"`
	Technique string            `json:"technique"`
	Title     string            `json:"title"`
	Compiler  string            `json:"compiler"`
	Flags     []string          `json:"flags"`
	Env       map[string]string `json:"env,omitempty"`
	PGO       bool              `json:"pgo"`
}

// VariantResult is what became of one tune.
type VariantResult struct {
	Variant Variant `json:"variant"`
	Verdict string  `json:"verdict"`
	Reason  string  `json:"reason"`
	// Ratio repeats the Measurement's; nil when the tune was not timed.
	Ratio       *float64     `json:"ratio"`
	Measurement *Measurement `json:"measurement"`
	SecondCheck *Measurement `json:"second_check"`
}

// Measurement is two builds timed in pairs.
type Measurement struct {
	Verdict string `json:"verdict"`
	Reason  string `json:"reason,omitempty"`
	// Ratio is the median of the candidate's time over the baseline's, so below 1 is faster.
	// Low and High bound it with 95% confidence.
	Ratio  float64 `json:"ratio"`
	Low    float64 `json:"ci_low"`
	High   float64 `json:"ci_high"`
	PValue float64 `json:"p_value"`
	Pairs  int     `json:"pairs"`
	// Clock is "wall", or "cpu" when other processes made elapsed time much the noisier of the two.
	Clock string `json:"clock"`
	// Noise is the baseline's coefficient of variation.
	Noise            float64   `json:"cv"`
	BaselineSeconds  []float64 `json:"baseline_seconds,omitempty"`
	CandidateSeconds []float64 `json:"candidate_seconds,omitempty"`
}

// Interval gives the ratio with its bounds, as in "0.912 (0.901 to 0.924)"; empty when there is none.
func (m *Measurement) Interval() string {
	if m == nil || m.Ratio == 0 {
		return ""
	}
	return fmt.Sprintf("%.3f (%.3f to %.3f)", m.Ratio, m.Low, m.High)
}

// RevisionComparison is an earlier revision's build and this one's, timed in pairs on one board.
type RevisionComparison struct {
	Job      string `json:"job"`
	Revision string `json:"revision"`
	// Measurement has the earlier build as its baseline. Without one, Reason says why.
	Measurement *Measurement `json:"measurement"`
	Reason      string       `json:"reason,omitempty"`
}

// AcceptedVariant returns the accepted tune, or nil.
func (o *Optimization) AcceptedVariant() *VariantResult {
	if o == nil || o.Accepted == nil {
		return nil
	}
	for i := range o.Variants {
		if o.Variants[i].Variant.ID == *o.Accepted {
			return &o.Variants[i]
		}
	}
	return nil
}

// IsHardwareResult reports whether the record is a finished measurement on real RISC-V hardware.
func (o *Optimization) IsHardwareResult() bool {
	return o != nil && o.Kind == TargetNative && !o.EmulatedBoard && o.Workload != nil &&
		(o.Status == OptimizationAccepted || o.Status == OptimizationNoGain)
}

// Slowdown describes the paired timing against the earlier revision, and reports whether it shows
// this one to be slower. The text is empty when no such timing was made.
func (o *Optimization) Slowdown() (text string, slower bool) {
	if o == nil || o.Previous == nil || o.Previous.Measurement.Interval() == "" {
		return "", false
	}
	timing, where := o.Previous.Measurement, o.Core
	if o.EmulatedBoard {
		where = "an emulated board"
	}
	text = fmt.Sprintf("%s: time ratio %s against revision %.12s, in %d pairs on %s",
		timing.Verdict, timing.Interval(), o.Previous.Revision, timing.Pairs, where)
	return text, timing.Verdict == VerdictSlower
}
