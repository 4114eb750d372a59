package protocol

import "time"

// Options are the settings of a run that reach its jobs.
type Options struct {
	// ISA is the baseline that programs must load on; empty means rv64gc.
	ISA   string `json:"isa,omitempty"`
	Image string `json:"image,omitempty"`
	// Node and Core restrict which nodes may take the job.
	Node string `json:"node,omitempty"`
	Core string `json:"core,omitempty"`
	// Force ignores the cache's results and recipes.
	Force        bool `json:"force,omitempty"`
	Package      bool `json:"package,omitempty"`
	Optimize     bool `json:"optimize,omitempty"`
	RequireTests bool `json:"require_tests,omitempty"`
	NoLLM        bool `json:"no_llm,omitempty"`
	NoAccel      bool `json:"no_accel,omitempty"`
	NoTests      bool `json:"no_tests,omitempty"`
	// Compare says when the amd64 twin is built: CompareAuto, CompareAlways or CompareNever.
	Compare string `json:"compare,omitempty"`
	// TestOn, if TargetNative, has a QEMU node build and a board run the tests, the comparison and any timing.
	TestOn Target `json:"test_on,omitempty"`
	// NoRepair runs the supplied recipe as it stands.
	NoRepair bool `json:"no_repair,omitempty"`
	// RefreshImage rebuilds a sandbox image that is older than the run.
	RefreshImage bool   `json:"refresh_image,omitempty"`
	EmulateCPU   string `json:"emulate_cpu,omitempty"`
	// MaxAttempts and TimeoutSeconds override the list's when set.
	MaxAttempts           int     `json:"max_attempts,omitempty"`
	TimeoutSeconds        int     `json:"timeout_seconds,omitempty"`
	TestTimeoutSeconds    int     `json:"test_timeout_seconds,omitempty"`
	OptimizeBudgetSeconds int     `json:"optimize_budget_seconds,omitempty"`
	Model                 string  `json:"model,omitempty"`
	JobBudgetUSD          float64 `json:"job_budget_usd,omitempty"`
	JobBudgetTokens       int     `json:"job_budget_tokens,omitempty"`
	RunBudgetUSD          float64 `json:"run_budget_usd,omitempty"`
	RunBudgetTokens       int     `json:"run_budget_tokens,omitempty"`
}

// Job is one package on one platform and target, with all that a node needs to port it.
type Job struct {
	Version   int       `json:"version"`
	ID        string    `json:"id"`
	Run       string    `json:"run"`
	CreatedAt time.Time `json:"created_at"`
	// Package carries the attempts and timeout in force, after the run's overrides.
	Package  Package  `json:"package"`
	Source   Source   `json:"source"`
	Platform Platform `json:"platform"`
	Target   Target   `json:"target"`
	Options  Options  `json:"options"`
	// Supplies are all that it depends on, each after its own dependencies.
	Supplies []Supply `json:"supplies,omitempty"`
	// Known is the cache's recipe for the project: this platform and target's, else another's.
	Known *Recipe `json:"known,omitempty"`
	// HandFixes holds the stored recipe's patches alone, for a job that has no Known but must keep its hand fixes.
	HandFixes *Recipe `json:"hand_fixes,omitempty"`
	// FailedRepairs were tried on this project before, in vain.
	FailedRepairs []FailedRepair `json:"failed_repairs,omitempty"`
	// Checkpoint is where an interrupted attempt stood.
	Checkpoint *Checkpoint `json:"checkpoint,omitempty"`
	// Built is the QEMU node's pass whose outputs a board is to test.
	Built *Attempt `json:"built,omitempty"`
	// Twin is how this revision's twin behaved on a QEMU node, for a board to compare with.
	Twin *Observations `json:"twin,omitempty"`
	// PreviousTune is the last tune of another revision on this node's kind of core, to time against.
	PreviousTune *Tune `json:"previous_tune,omitempty"`
}

// BuildsForBoard reports whether the job is the QEMU node's part of Options.TestOn.
func (j Job) BuildsForBoard() bool { return j.Options.TestOn == TargetNative && j.Target == TargetQEMU }

// IsReplay reports whether the job builds its supplied recipe, and takes nothing from any cache.
func (j Job) IsReplay() bool { return j.Options.Force && j.Options.NoRepair && j.Package.Recipe != nil }

// Checkpoint lets any node go on with a port in mid-repair.
type Checkpoint struct {
	Version  int      `json:"version"`
	Recipe   Recipe   `json:"recipe"`
	Repairs  []Repair `json:"repairs,omitempty"`
	Attempts int      `json:"attempts"`
	Usage    Usage    `json:"usage,omitzero"`
}

// Usage is what LLM calls have spent.
type Usage struct {
	Calls     int     `json:"calls"`
	TokensIn  int     `json:"tokens_in"`
	TokensOut int     `json:"tokens_out"`
	CostUSD   float64 `json:"cost_usd"`
}

// Plus returns the sum of u and other.
func (u Usage) Plus(other Usage) Usage {
	return Usage{u.Calls + other.Calls, u.TokensIn + other.TokensIn, u.TokensOut + other.TokensOut, u.CostUSD + other.CostUSD}
}
