package protocol

import (
	"crypto/rand"
	"fmt"
	"regexp"
	"strings"
	"time"
)

// Priority orders runs; the higher goes first.
type Priority int

// The priorities.
const (
	PriorityNightly Priority = -1
	PriorityPerson  Priority = 0
)

// RunSettings is all of a submission but its packages.
type RunSettings struct {
	// Name is the list's short name, which becomes part of the run's id.
	Name string  `json:"name"`
	Kind RunKind `json:"kind,omitempty"`
	// Submitter is who asked for a run of KindCheck. The coordinator sets both.
	Submitter string `json:"submitter,omitempty"`
	// List is the list's path or bundled name, and Schedule the schedule that fired.
	List     string `json:"list,omitempty"`
	Schedule string `json:"schedule,omitempty"`
	// Platforms and Targets narrow an entry's own. With neither, a job is debian on qemu.
	Platforms []Platform `json:"platforms,omitempty"`
	Targets   []Target   `json:"targets,omitempty"`
	Options   Options    `json:"options"`
	Priority  Priority   `json:"priority,omitempty"`
	// Deadline stops the jobs that have not ended by then.
	Deadline time.Time `json:"deadline,omitzero"`
	// MaxAgeSeconds is how long a package's failure is carried forward unbuilt; zero never carries.
	MaxAgeSeconds int `json:"max_age_seconds,omitempty"`
	// BisectSeconds is how long the coordinator may bisect the run's new failures, before it posts its summary.
	BisectSeconds int `json:"bisect_seconds,omitempty"`
	// TargetTimeouts are seconds, and win over every other timeout.
	TargetTimeouts map[Target]int `json:"target_timeouts,omitempty"`
	// BoardsAfterQEMU holds a native job until the same package has passed on QEMU in this run.
	BoardsAfterQEMU bool `json:"boards_after_qemu,omitempty"`
	// DependsFrom names another run, whose passes are what the packages depend on.
	DependsFrom string `json:"depends_from,omitempty"`
	// EveryCore makes one native job for each kind of core in the fleet.
	EveryCore bool `json:"every_core,omitempty"`
	// Attached runs are built only by the nodes that their own command starts.
	Attached bool `json:"attached,omitempty"`
	// Health runs may use Options.Node while it is on probation or quarantined, and a pass clears both.
	Health bool `json:"health,omitempty"`
}

// Series is the same for runs that can be compared: those of one schedule, or else of one list.
func (s RunSettings) Series() string {
	switch {
	case s.Submitter != "":
		return "submitter:" + s.Submitter + ":" + s.Name
	case s.Kind != "":
		return string(s.Kind) + ":" + s.Name
	case s.Schedule != "":
		return "schedule:" + s.Schedule
	case s.List != "":
		return "list:" + s.List
	default:
		return "name:" + s.Name
	}
}

// Submission asks for a run.
type Submission struct {
	// ID is made up when empty. Submitting the same ID again returns the first run.
	ID string `json:"id,omitempty"`
	RunSettings
	// Packages name local sources by absolute path.
	Packages []Package `json:"packages"`
}

// RunState is where a run stands.
type RunState string

// The states of a run.
const (
	RunRunning RunState = "running"
	// RunInterrupted is an attached run whose command has gone; it waits to be resumed.
	RunInterrupted RunState = "interrupted"
	RunFinished    RunState = "finished"
	RunCancelled   RunState = "cancelled"
)

// Run is the record of one submitted list.
type Run struct {
	Version int    `json:"version"`
	ID      string `json:"id"`
	RunSettings
	State      RunState  `json:"state"`
	CreatedAt  time.Time `json:"created_at"`
	FinishedAt time.Time `json:"finished_at,omitzero"`
	// Round counts the retries that a person asked for, and RetryID names the last of them.
	Round   int    `json:"round,omitempty"`
	RetryID string `json:"retry_id,omitempty"`
	// Stop is why the jobs that are left must end: cancelled or deadline.
	Stop  Cause `json:"stop,omitempty"`
	Tally Tally `json:"tally"`
	Usage Usage `json:"usage,omitzero"`
	// Blockers are the entries that block the most others, in that order.
	Blockers []Blocker `json:"blockers,omitempty"`
	// Bisections are the latest of its jobs. Bisected is set once the coordinator has made its own.
	Bisections []Bisection `json:"bisections,omitempty"`
	Bisected   bool        `json:"bisected,omitempty"`
	// Summary holds what the dashboard shows of a large run, as of its last end. It can be made again.
	Summary *Object `json:"summary,omitempty"`
	// Manifest holds the run's Manifest.
	Manifest Object `json:"manifest"`
}

// Ended reports whether every job has its result.
func (r Run) Ended() bool { return r.State == RunFinished || r.State == RunCancelled }

// Tally counts a run's jobs. Cached and Carried overlap the verdicts; the rest add up to Total.
type Tally struct {
	Total      int `json:"total"`
	Waiting    int `json:"waiting"`
	Running    int `json:"running"`
	Passed     int `json:"passed"`
	Unverified int `json:"unverified"`
	Failed     int `json:"failed"`
	TimedOut   int `json:"timed_out"`
	Skipped    int `json:"skipped"`
	Parked     int `json:"parked"`
	Cached     int `json:"cached"`
	Carried    int `json:"carried"`
}

// Manifest is what a run's jobs are made from, in the order of their indexes.
type Manifest struct {
	Version int       `json:"version"`
	Jobs    []JobSpec `json:"jobs"`
}

// JobSpec is what was asked of one job.
type JobSpec struct {
	Package  Package  `json:"package"`
	Platform Platform `json:"platform"`
	Target   Target   `json:"target"`
	Options  Options  `json:"options,omitzero"`
	Priority Priority `json:"priority,omitempty"`
	// Round is the retry that last asked for the job, and AskedAt its time or the submission's.
	Round   int       `json:"round,omitempty"`
	AskedAt time.Time `json:"asked_at"`
	// Pin is set when the source is not the coordinator's to resolve.
	Pin *Pin `json:"pin,omitempty"`
	// DependedOn is set if another entry depends on this one. Supplies are stored only if they are another run's.
	DependedOn bool     `json:"depended_on,omitempty"`
	Supplies   []Supply `json:"supplies,omitempty"`
	// CutOff and ExpectedSeconds come from the series' previous run, and order the queue.
	CutOff          bool    `json:"cut_off,omitempty"`
	ExpectedSeconds float64 `json:"expected_seconds,omitempty"`
}

// Pin is a resolved source, or the reason why it could not be resolved.
type Pin struct {
	Source  Source   `json:"source,omitzero"`
	Failure *Failure `json:"failure,omitempty"`
}

// Retry asks for another try at jobs of a run that did not pass.
type Retry struct {
	Run string `json:"run"`
	// Causes and Names narrow the jobs. With Options.Force, named jobs are redone even if they passed.
	Causes       []Cause  `json:"causes,omitempty"`
	Names        []string `json:"names,omitempty"`
	SameRevision bool     `json:"same_revision,omitempty"`
	// Options that are set replace the job's. A Model also lifts NoLLM.
	Options Options `json:"options,omitzero"`
	// Platforms and Targets, when set, say where to try instead; jobs that the run lacks are added.
	Platforms []Platform `json:"platforms,omitempty"`
	Targets   []Target   `json:"targets,omitempty"`
	// Deadline, when set, replaces the run's. BoardsAfterQEMU turns that setting on.
	Deadline        time.Time `json:"deadline,omitzero"`
	BoardsAfterQEMU bool      `json:"boards_after_qemu,omitempty"`
	// Attached replaces the run's, unless the fleet is still working on it.
	Attached bool `json:"attached,omitempty"`
}

var (
	notInRunName = regexp.MustCompile(`[^A-Za-z0-9_-]+`)
	runIDForm    = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_+-]{0,127}$`)
)

// NewRunID returns an id such as 20260812-153045+0800-smoke-ab12, in the zone of at.
func NewRunID(at time.Time, name string) string {
	name = notInRunName.ReplaceAllString(name, "-")
	name = strings.Trim(name[:min(len(name), 40)], "-")
	if name == "" {
		name = "run"
	}
	var suffix [2]byte
	_, _ = rand.Read(suffix[:]) // It never fails.
	return fmt.Sprintf("%s-%s-%x", at.Format("20060102-150405-0700"), name, suffix)
}

// CheckRunID refuses an id that could not name a folder and a key.
func CheckRunID(id string) error {
	if !runIDForm.MatchString(id) {
		return fmt.Errorf("%q is not a run id: use at most 128 letters, digits, '-', '+' and '_'", id)
	}
	return nil
}
