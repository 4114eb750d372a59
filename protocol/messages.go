package protocol

import "time"

// Offer is a message of the work queue: a job is ready in its lane.
type Offer struct {
	Version int    `json:"version"`
	Job     string `json:"job"`
}

// Claim asks for the job that was offered. The grant may be of another in the lane, if that one has
// come to rank higher or the node does not suit the first.
type Claim struct {
	// ID is the same when a claim is repeated, and then yields the same grant.
	ID    string `json:"id"`
	Boot  string `json:"boot"`
	Lane  Lane   `json:"lane"`
	Offer Offer  `json:"offer"`
}

// Grant answers a Claim. Without a job, the node rests before it pulls again.
type Grant struct {
	Job   *Job          `json:"job,omitempty"`
	Fence int           `json:"fence,omitempty"`
	Rest  time.Duration `json:"rest,omitempty"`
}

// Lease names one claim of one job.
type Lease struct {
	Job   string `json:"job"`
	Fence int    `json:"fence"`
}

// Held is a lease to renew.
type Held struct {
	Lease
	Phase string `json:"phase,omitempty"`
}

// Heartbeat renews a node's leases and tells how it is.
type Heartbeat struct {
	// Boot is new each time the node's process starts.
	Boot   string   `json:"boot"`
	Info   NodeInfo `json:"info"`
	Vitals Vitals   `json:"vitals,omitzero"`
	Held   []Held   `json:"held,omitempty"`
	// Draining nodes finish what they hold and take no more. Leaving is a node's last word.
	Draining bool `json:"draining,omitempty"`
	Leaving  bool `json:"leaving,omitempty"`
}

// Orders answers a Heartbeat.
type Orders struct {
	// Interval is the time to the next heartbeat.
	Interval time.Duration `json:"interval"`
	// Idle nodes do not pull from the queue.
	Idle bool `json:"idle,omitempty"`
	// Stop lists jobs to end and commit as they stand, and Lost those whose results nobody wants.
	Stop      []Lease    `json:"stop,omitempty"`
	Lost      []Lease    `json:"lost,omitempty"`
	Questions []Question `json:"questions,omitempty"`
}

// Question asks a node what it would build with, so that the coordinator can declare cache hits.
type Question struct {
	ID    string           `json:"id"`
	Query EnvironmentQuery `json:"query"`
}

// Answer answers a Question.
type Answer struct {
	ID          string      `json:"id"`
	Environment Environment `json:"environment"`
	Error       string      `json:"error,omitempty"`
}

// While a job runs, its log is staged under the claim's id and LiveLog, up to MaxLiveLogBytes.
const (
	LiveLog         = "live"
	MaxLiveLogBytes = 32 << 20
)

// Staged is an upload in its sender's staging area, with the hash and size that the sender claims.
type Staged struct {
	Upload string `json:"upload"`
	SHA256 string `json:"sha256"`
	Size   int64  `json:"size"`
}

// Commit ends a claim.
type Commit struct {
	Lease
	Result  Result            `json:"result"`
	Objects map[string]Staged `json:"objects,omitempty"`
	// HandBack returns the job to the queue, at no cost to it.
	HandBack bool `json:"hand_back,omitempty"`
}

// SaveCheckpoint stores the progress of a repair.
type SaveCheckpoint struct {
	Lease
	Checkpoint Checkpoint `json:"checkpoint"`
}

// Spend reports all that a claim has spent so far, so that repeating it changes nothing.
type Spend struct {
	Lease
	Usage Usage `json:"usage"`
}

// Read asks for the next chunk of an object. Cursor is zero at first, and then the last Chunk's.
type Read struct {
	Name   string `json:"name"`
	Cursor uint64 `json:"cursor,omitempty"`
}

// Chunk is a piece of an object.
type Chunk struct {
	Data   []byte `json:"data"`
	Cursor uint64 `json:"cursor"`
}

// SharedImage offers a sandbox image to the rest of the fleet.
type SharedImage struct {
	Key    string `json:"key"`
	Staged Staged `json:"staged"`
}
