package repair

import (
	"context"
	"time"

	"github.com/portyard/portyard/internal/sandbox"
	"github.com/portyard/portyard/protocol"
)

// Config describes one job's repairs. Workbench and Index are required.
type Config struct {
	Workbench Workbench
	// Index is called only when a package must be looked up.
	Index    func(ctx context.Context) (sandbox.Index, error)
	Survey   protocol.Survey
	Platform protocol.Platform
	Name     string
	// Supplied is set when the job is built against the packages of other entries.
	Supplied bool
	// Failed are the edits that earlier jobs of this project tried in vain.
	Failed []protocol.FailedRepair
	// Fixes returns the fleet's stored fixes for a role.
	Fixes func(ctx context.Context, role string) ([]protocol.Fix, error)
	// Fixer takes what rules and stored fixes leave, for at most MaxAttempts rebuilds.
	Fixer       Fixer
	MaxAttempts int
	// TimeLeft is what remains of the job's limit. It may be nil.
	TimeLeft func() time.Duration
	// SpareBuilds is set for an addition to a recipe that has passed. Its repairs get that many builds,
	// and may neither concede anything nor change the build system.
	SpareBuilds int
	// Checkpoint is told where to resume, without Usage.
	Checkpoint func(protocol.Checkpoint)
	// Observe is told of each edit once it has been built. A kept edit may still be undone later.
	Observe func(protocol.Repair)
}

// Outcome is the furthest that repairs got.
type Outcome struct {
	Recipe protocol.Recipe
	// Trial is Recipe's. If it passed, it was the Workbench's last build.
	Trial   Trial
	Repairs []protocol.Repair
	// Attempts counts the Fixer's rebuilds.
	Attempts int
	// Learned holds the Fixer's edits to a recipe that passed with evidence of runs or tests.
	Learned []protocol.Fix
}

// Fixer repairs what rules cannot.
type Fixer interface {
	// Fix proposes edits until the problem is solved, its builds are spent or it gives up, none of
	// which is an error.
	Fix(ctx context.Context, session Session) error
}

// Session is the repair loop as a Fixer uses it.
type Session interface {
	// Problem is where the port stands. Rules may move it on after any proposal.
	Problem() Problem
	// Propose builds a recipe, and keeps it if it makes progress.
	Propose(ctx context.Context, proposal Proposal) (Verdict, error)
}

// Problem is the best recipe so far, and all that is known of its failure.
type Problem struct {
	Recipe protocol.Recipe
	// Trial has no Failure once the problem is solved, and no Dir if another build has followed it.
	Trial        Trial
	Workbench    Workbench
	Index        func(ctx context.Context) (sandbox.Index, error)
	Survey       protocol.Survey
	Tried        []protocol.Repair
	Failed       []protocol.FailedRepair
	AttemptsLeft int
	// Refusal is set if a rule knows the failure, and why it has no safe repair.
	Refusal *protocol.Failure
	// Abandoned is set if a rule has replaced steps that failed.
	Abandoned *Abandoned
}

// Abandoned is a recipe whose steps a rule replaced, and the error that it was answering.
type Abandoned struct {
	Recipe  protocol.Recipe
	Failure protocol.Failure
}

// Proposal is an edited copy of Problem.Recipe.
type Proposal struct {
	// Name is the model's.
	Name    string
	Summary string
	Recipe  protocol.Recipe
}

// Verdict is what became of a Proposal.
type Verdict struct {
	Kept bool
	// Refused says why it was not built, in which case it spent no attempt.
	Refused string
	// Trial is its own build.
	Trial Trial
}
