package protocol

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
)

// Failure is a failed step, reduced to what explains it.
type Failure struct {
	Cause   Cause  `json:"cause"`
	Phase   Phase  `json:"phase,omitempty"`
	Command string `json:"command,omitempty"`
	// Message is the first real error, and Excerpt the log lines around it.
	Message string `json:"message"`
	Excerpt string `json:"excerpt,omitempty"`
	// LogLine is where Message stands in the job's log, from 1; zero when it is not there.
	LogLine int `json:"log_line,omitempty"`
	// Signature is the same for the same error, whatever its paths and numbers.
	Signature string `json:"signature,omitempty"`
}

// Repair is one edit to a recipe that was tried.
type Repair struct {
	Origin Origin `json:"origin"`
	// Name is the rule's, or the model's.
	Name    string  `json:"name"`
	Summary string  `json:"summary"`
	Failure Failure `json:"failure"`
	// Digest identifies the edit, so that a failed one is not tried twice.
	Digest string `json:"digest"`
	// Kept is false when the edit made no progress and was undone.
	Kept bool `json:"kept"`
}

// FailedRepair remembers an edit that did not help with an error.
type FailedRepair struct {
	Signature string `json:"signature"`
	Digest    string `json:"digest"`
	Summary   string `json:"summary"`
}

// Edit is a change to a recipe in a form that can be offered to another package.
type Edit struct {
	Packages []string          `json:"packages,omitempty"`
	Env      map[string]string `json:"env,omitempty"`
	Compiler CompilerFlags     `json:"compiler,omitzero"`
	Patches  []Patch           `json:"patches,omitempty"`
	// Steps replace the recipe's when set.
	Steps       []Step   `json:"steps,omitempty"`
	Concessions []string `json:"concessions,omitempty"`
}

// Fix is a repair from a verified port, kept for the whole fleet.
type Fix struct {
	Version int `json:"version"`
	// Role is the agent that it serves as an example: fixer or scout.
	Role        string   `json:"role"`
	Signature   string   `json:"signature,omitempty"`
	Cause       Cause    `json:"cause,omitempty"`
	Error       string   `json:"error,omitempty"`
	Summary     string   `json:"summary"`
	Origin      Origin   `json:"origin"`
	Package     string   `json:"package,omitempty"`
	Platform    Platform `json:"platform,omitempty"`
	BuildSystem string   `json:"build_system,omitempty"`
	Edit        Edit     `json:"edit"`
	// Evidence is that of the port that taught it. The first release stored none.
	Evidence Evidence `json:"evidence,omitempty"`
	// Imported is the example as another tool wrote it, kept so that an export loses nothing.
	Imported json.RawMessage `json:"imported,omitempty"`
}

// ID is a short name for the fix, which new evidence does not change.
func (f Fix) ID() string {
	data, _ := json.Marshal([]any{f.Role, f.Signature, f.Platform, f.Edit, f.Summary, f.Error, f.Imported}) // plain data
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:5])
}
