package port

import (
	"context"
	"fmt"
	"time"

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
	plan := protocol.Recipe{Steps: []protocol.Step{{Phase: protocol.PhaseBuild, Command: "true"}}}
	if job.Package.Recipe != nil {
		plan = *job.Package.Recipe
	}
	if err := recipe.Check(plan); err != nil {
		return "", err
	}
	trial, err := j.bench.Bench.Build(ctx, plan)
	if err != nil {
		return "", err
	}
	if trial.Failure != nil {
		fmt.Fprintf(terminal.Out, "\nThe step that failed: %s\nIts error: %s\n", trial.Failure.Command, trial.Failure.Message)
	}
	return j.bench.Interact(ctx, terminal)
}
