package port

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/portyard/portyard/internal/base/plain"
	"github.com/portyard/portyard/internal/port/recipe"
	"github.com/portyard/portyard/internal/port/workbench"
	"github.com/portyard/portyard/protocol"
)

// Shell builds the job's supplied recipe as far as it goes, and hands its sandbox to a person.
// It returns their edits to the source as a diff.
func (p *Porter) Shell(ctx context.Context, job protocol.Job, session Session, terminal workbench.Terminal) (string, error) {
	const noLimit = 30 * 24 * time.Hour
	job.Package.TimeoutSeconds = int(noLimit.Seconds())
	j, ctx, end := p.begin(ctx, job, session)
	defer end()
	defer j.bench.Close()
	if err := j.fetch(ctx); err != nil {
		return "", err
	}
	if err := j.loadSupplies(ctx); err != nil {
		return "", err
	}
	plan := protocol.Recipe{Steps: []protocol.Step{{Phase: protocol.PhaseBuild, Command: "true"}}}
	if given := job.Package.Recipe; given != nil && len(given.Steps) > 0 {
		plan = *given
	} else if given != nil {
		plan.Patches = given.Patches
	}
	plan.Patches = slices.DeleteFunc(slices.Clone(plan.Patches), func(change protocol.Patch) bool {
		if change.Fit == protocol.FitFailed {
			fmt.Fprintf(terminal.Out, "The patch %q does not apply, and is left out of this tree:\n%s\n", change.Title, plain.Text(change.Diff))
		}
		return change.Fit == protocol.FitFailed
	})
	if err := recipe.Check(plan); err != nil {
		return "", err
	}
	trial, err := j.bench.Bench.Build(ctx, plan)
	if err != nil {
		return "", err
	}
	if failure := trial.Failure; failure != nil && failure.Command == "" && job.Package.Recipe != nil {
		fmt.Fprintf(terminal.Out, "\nThe error: %s\n", failure.Message)
	} else if failure != nil && failure.Command != "" {
		fmt.Fprintf(terminal.Out, "\nThe step that failed: %s\nIts error: %s\n", failure.Command, failure.Message)
	}
	return j.bench.Interact(ctx, terminal)
}
