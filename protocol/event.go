package protocol

import "time"

// EventKind is the kind of a trace event.
type EventKind string

// The kinds of event.
const (
	// EventPhase opens a part of the port; Name says which.
	EventPhase EventKind = "phase"
	// EventCommand is a finished command; Text is its script.
	EventCommand EventKind = "command"
	EventRepair  EventKind = "repair"
	EventLLM     EventKind = "llm"
	EventWarning EventKind = "warning"
	// EventProgress has a Text to show in the phase's place, until the next phase. It is not stored.
	EventProgress EventKind = "progress"
)

// Event is one entry of a job's trace.
type Event struct {
	Version  int       `json:"version"`
	Time     time.Time `json:"time"`
	Kind     EventKind `json:"kind"`
	Name     string    `json:"name,omitempty"`
	Text     string    `json:"text,omitempty"`
	ExitCode int       `json:"exit_code,omitempty"`
	Seconds  float64   `json:"seconds,omitempty"`
	LLM      *LLMCall  `json:"llm,omitempty"`
}

// LLMCall is one request to a model, answered or not.
type LLMCall struct {
	ID       string `json:"id"`
	Role     string `json:"role"`
	Model    string `json:"model"`
	Prompt   string `json:"prompt"`
	Response string `json:"response"`
	Error    string `json:"error,omitempty"`
	Usage    Usage  `json:"usage"`
}
