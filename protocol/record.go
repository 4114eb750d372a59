package protocol

import (
	"strconv"
	"strings"
	"time"
)

// JobState is where a job stands.
type JobState string

// The states of a job, in their usual order.
const (
	// JobPending waits for its source to be resolved and the cache to be checked.
	JobPending JobState = "pending"
	JobQueued  JobState = "queued"
	JobRunning JobState = "running"
	JobDone    JobState = "done"
)

// JobRecord is the truth about one job. It stays small: the rest is in its objects.
type JobRecord struct {
	Version  int      `json:"version"`
	ID       string   `json:"id"`
	Run      string   `json:"run"`
	Index    int      `json:"index"`
	Name     string   `json:"name"`
	URL      string   `json:"url"`
	Platform Platform `json:"platform"`
	// WantCore is the kind of core that the job is bound to, if any.
	WantCore string   `json:"want_core,omitempty"`
	State    JobState `json:"state"`
	// DependedOn is set if other entries are built against it, so that its outputs stay as long as its run.
	DependedOn bool `json:"depended_on,omitempty"`
	// Attempt is the current try, and the verdict once the job is done.
	Attempt
	// Earlier holds the tries before it, oldest first.
	Earlier []Attempt `json:"earlier,omitempty"`

	// BuildOn is TargetQEMU under Options.TestOn. Built is then the pass that waits for a board's verdict.
	BuildOn Target   `json:"build_on,omitempty"`
	Built   *Attempt `json:"built,omitempty"`

	// Fence rises with every claim. Boot and ClaimID identify the claim that holds it.
	Fence   int    `json:"fence,omitempty"`
	Boot    string `json:"boot,omitempty"`
	ClaimID string `json:"claim_id,omitempty"`
	// Faults counts infrastructure failures in this round, and Losses the nodes that died holding it.
	Faults    int       `json:"faults,omitempty"`
	Losses    int       `json:"losses,omitempty"`
	NotBefore time.Time `json:"not_before,omitzero"`
	// MinMemoryMB is raised when the job outgrows a node.
	MinMemoryMB int     `json:"min_memory_mb,omitempty"`
	Checkpoint  *Object `json:"checkpoint,omitempty"`
	// Spent is the LLM usage of all tries, and ClaimSpent the current claim's share.
	Spent      Usage `json:"spent,omitzero"`
	ClaimSpent Usage `json:"claim_spent,omitzero"`

	// Waiting says why the job has not started, and Phase what it is doing. Neither is stored.
	Waiting string `json:"waiting,omitempty"`
	Phase   string `json:"phase,omitempty"`
	// WaitsFor names its dependencies that have not ended, and is not stored either.
	WaitsFor []string `json:"waits_for,omitempty"`
}

// Lane returns where the job waits or runs now.
func (r JobRecord) Lane() Lane {
	if r.BuildOn != "" && r.Built == nil {
		return Lane{Platform: r.Platform, Target: r.BuildOn}
	}
	return Lane{Platform: r.Platform, Target: r.Target}
}

// LastTry returns the verdict of a job that is done. For any other it returns the latest attempt that has
// ended, or the current one if none has.
func (r JobRecord) LastTry() Attempt {
	if r.State != JobDone && len(r.Earlier) > 0 {
		return r.Earlier[len(r.Earlier)-1]
	}
	return r.Attempt
}

// Attempt is one node's run of a job, in brief.
type Attempt struct {
	Round int `json:"round,omitempty"`
	// Target changes between tries when an emulator's failure moves the job to a board.
	Target Target `json:"target"`
	Source Source `json:"source,omitzero"`
	Status Status `json:"status,omitempty"`
	Cause  Cause  `json:"cause,omitempty"`
	// Message is the first real error, or why the job was skipped.
	Message       string `json:"message,omitempty"`
	Node          string `json:"node,omitempty"`
	Core          string `json:"core,omitempty"`
	EmulatedBoard bool   `json:"emulated_board,omitempty"`
	// BuiltOn and TestedOn are as in its Result.
	BuiltOn  string `json:"built_on,omitempty"`
	TestedOn string `json:"tested_on,omitempty"`
	// Cached is a pass and Carried a failure that was taken, unbuilt, from the job named by From.
	Cached     bool      `json:"cached,omitempty"`
	Carried    bool      `json:"carried,omitempty"`
	From       string    `json:"from,omitempty"`
	StartedAt  time.Time `json:"started_at,omitzero"`
	FinishedAt time.Time `json:"finished_at,omitzero"`
	// Restored is an earlier round's verdict, which stands because the retry was stopped before it had its own.
	Restored bool `json:"restored,omitempty"`
	// DurationSeconds, Attempts and Usage are zero when nothing was built. BuildSeconds is then the
	// duration of the build that stands in.
	DurationSeconds float64 `json:"duration_seconds,omitempty"`
	BuildSeconds    float64 `json:"build_seconds,omitempty"`
	Attempts        int     `json:"attempts,omitempty"`
	Usage           Usage   `json:"usage,omitzero"`
	// Tests and Optimization are those parts' statuses.
	Tests        string     `json:"tests,omitempty"`
	Optimization string     `json:"optimization,omitempty"`
	Concessions  []string   `json:"concessions,omitempty"`
	Evidence     Evidence   `json:"evidence,omitempty"`
	TestCounts   TestCounts `json:"test_counts,omitzero"`
	// RISCVFailures names the first test cases that fail only on RISC-V.
	RISCVFailures []string `json:"riscv_failures,omitempty"`
	// Repairs counts those that this build kept. Patches and CompilerFlags count the recipe's, whichever build made them.
	Repairs       int `json:"repairs,omitempty"`
	Patches       int `json:"patches,omitempty"`
	CompilerFlags int `json:"compiler_flags,omitempty"`
	// Installs is the digest of a PASS's packages, and Unshippable why it has none. Provides counts Contents.Provides.
	Installs    string `json:"installs,omitempty"`
	Unshippable string `json:"unshippable,omitempty"`
	Provides    int    `json:"provides,omitempty"`
	// Missing is the result's, until the end of the run adds to Message which entry has it.
	Missing []string `json:"missing,omitempty"`
	// BlockedBy names the entries at the root of CauseDependencyFailed.
	BlockedBy []string `json:"blocked_by,omitempty"`
	// Result holds the Result, when a node gave one; Objects are its log, trace and outputs.
	Result  *Object           `json:"result,omitempty"`
	Objects map[string]Object `json:"objects,omitempty"`
}

// JobID returns the id of a run's job.
func JobID(run string, index int) string { return run + "." + strconv.Itoa(index) }

// SplitJobID is the reverse of JobID.
func SplitJobID(id string) (run string, index int, ok bool) {
	run, number, _ := strings.Cut(id, ".")
	index, err := strconv.Atoi(number)
	return run, index, err == nil && index >= 0
}
