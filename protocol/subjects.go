package protocol

// ClientSender stands where a node's name would in the subjects of a client. No node can have it.
const ClientSender = "_client"

// The roots of Portyard's subjects. The version is in each message, not in the subject.
const (
	// SubjectAPI.<operation> takes the requests of clients.
	SubjectAPI = "portyard.api"
	// SubjectNode.<node>.<operation> takes the requests of one node.
	SubjectNode = "portyard.node"
	// SubjectQueue.<platform>.<target> holds offers of jobs.
	SubjectQueue = "portyard.queue"
	// SubjectStage.<sender>.<batch>.<part> holds the chunks of an upload or of a live log.
	SubjectStage = "portyard.stage"
	// SubjectInbox.<sender>.> is all that a sender hears.
	SubjectInbox = "portyard.inbox"
)

// Lane is one queue of jobs.
type Lane struct {
	Platform Platform `json:"platform"`
	Target   Target   `json:"target"`
}

func (l Lane) String() string { return string(l.Platform) + "/" + string(l.Target) }

// The requests of a node, with what each sends and gets back.
const (
	OpHeartbeat  = "heartbeat"  // Heartbeat, Orders
	OpClaim      = "claim"      // Claim, Grant
	OpCommit     = "commit"     // Commit, nothing
	OpCheckpoint = "checkpoint" // SaveCheckpoint, nothing
	OpSpend      = "spend"      // Spend, Usage
	OpFixes      = "fixes"      // a role, []Fix
	OpAnswer     = "answer"     // Answer, nothing
	OpRead       = "read"       // Read, Chunk
	OpFindImage  = "find-image" // a key, *Object
	OpShareImage = "put-image"  // SharedImage, nothing
)
