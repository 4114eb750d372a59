package repair

import (
	"context"

	"github.com/portyard/portyard/internal/port/repair/rules"
	"github.com/portyard/portyard/protocol"
)

// Workbench builds recipes of one source in a sandbox. Its errors are never the package's fault.
type Workbench interface {
	// Build runs the recipe and verifies its outputs, reusing earlier work where it can.
	Build(ctx context.Context, recipe protocol.Recipe) (Trial, error)
	// Source returns a local folder, not to be changed, with the source and the recipe's patches.
	Source(ctx context.Context, recipe protocol.Recipe) (string, error)
	// Try runs a script in the sandbox, with the recipe's packages and environment, in Recipe.Dir
	// of a throwaway copy of the patched source.
	Try(ctx context.Context, recipe protocol.Recipe, script string) (rules.Scratch, error)
}

// Trial is one build of a recipe.
type Trial struct {
	// Failure is nil when the outputs were verified and behave as they should.
	Failure *protocol.Failure
	// Step is the index of the step that failed: -1 for patches and packages, and the number of
	// steps when they all succeeded and verification failed.
	Step int
	// Output is what the failed step printed, with its middle cut out past 4 MiB.
	Output string
	// Printed is what the steps printed, each cut like Output.
	Printed string
	// Objects counts the object files that the build produced, as a measure of progress.
	Objects int
	// Dir is the local folder of the tree as the build left it, valid until the next Build.
	Dir         string
	Environment protocol.Environment
	// Verification is set if all steps succeeded.
	Verification *protocol.Verification
	// Tests is set if the outputs were verified, Twin if they were compared, and Evidence if the trial passed.
	Tests    *protocol.Tests
	Twin     *protocol.Twin
	Evidence protocol.Evidence
	// Faults names the tests and the starts of programs that stand against a verified build.
	Faults []string
}
