package protocol

import (
	"fmt"
	"regexp"
	"time"
)

// NodeInfo is what a node announces about itself.
type NodeInfo struct {
	Name      string     `json:"name"`
	Target    Target     `json:"target"`
	Platforms []Platform `json:"platforms"`
	Slots     int        `json:"slots"`
	// MemoryMB is the most that one job may use; zero is unknown, and meets any requirement.
	MemoryMB int `json:"memory_mb,omitempty"`
	// Core is the kind of core, such as sifive-u74. An emulator has none.
	Core string `json:"core,omitempty"`
	ISA  string `json:"isa,omitempty"`
	// Extensions are lower case. An emulator that lists none is taken to have them all.
	Extensions    []string `json:"extensions,omitempty"`
	EmulatedBoard bool     `json:"emulated_board,omitempty"`
	// Model is the node's fixer; a change ends the carrying of failures.
	Model   string `json:"model,omitempty"`
	Release string `json:"release,omitempty"`
	// Features are what the node can do. One that states none is of the first release; see Has.
	Features []Feature `json:"features,omitempty"`
	// Run, when set, is the one attached run that the node works for.
	Run string `json:"run,omitempty"`
}

// Vitals are a node's readings.
type Vitals struct {
	Load         float64 `json:"load,omitempty"`
	TemperatureC float64 `json:"temperature_c,omitempty"`
	// Trouble says why the node cannot take work now, such as a board that does not answer.
	Trouble string `json:"trouble,omitempty"`
}

// NodeState says whether a node gets work.
type NodeState string

// The states of a node.
const (
	NodeReady       NodeState = "ready"
	NodeDraining    NodeState = "draining"
	NodeProbation   NodeState = "probation"
	NodeQuarantined NodeState = "quarantined"
	NodeAbsent      NodeState = "absent"
)

// Node is the coordinator's record of a node.
type Node struct {
	Version int `json:"version"`
	NodeInfo
	Vitals
	State NodeState `json:"state"`
	// Reason explains a state other than ready.
	Reason      string    `json:"reason,omitempty"`
	LastContact time.Time `json:"last_contact,omitzero"`
	// Jobs are the ids of the jobs that it holds.
	Jobs    []string `json:"jobs,omitempty"`
	Drained bool     `json:"drained,omitempty"`
	// Probation lasts until a health job passes.
	Probation        bool      `json:"probation,omitempty"`
	QuarantinedUntil time.Time `json:"quarantined_until,omitzero"`
	// Streak counts its latest failures in a row that were not the packages' own.
	Streak    int    `json:"streak,omitempty"`
	LastFault string `json:"last_fault,omitempty"`
}

// Stats is the state of the fleet in numbers.
type Stats struct {
	Lanes      []LaneStats       `json:"lanes"`
	Nodes      map[NodeState]int `json:"nodes"`
	ActiveRuns int               `json:"active_runs"`
	// Paused is why no job may start, if so.
	Paused string `json:"paused,omitempty"`
	// The counts below start at zero with the coordinator.
	Finished      map[Status]int `json:"finished"`
	CacheHits     int            `json:"cache_hits"`
	Requeued      int            `json:"requeued"`
	LeasesExpired int            `json:"leases_expired"`
	StaleCommits  int            `json:"stale_commits"`
}

// LaneStats is the work and the capacity of one lane.
type LaneStats struct {
	Lane
	Waiting int `json:"waiting"`
	Running int `json:"running"`
	Slots   int `json:"slots"`
}

var tokenForm = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$`)

// CheckName refuses a name that could not be one token of a subject. The kind is for the message.
func CheckName(kind, name string) error {
	if !tokenForm.MatchString(name) {
		return fmt.Errorf("%s %q is not a valid name: use at most 64 letters, digits, '-' and '_', starting with a letter or digit", kind, name)
	}
	return nil
}
