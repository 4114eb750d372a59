package port

import (
	"cmp"
	"context"

	"github.com/portyard/portyard/internal/repair"
	"github.com/portyard/portyard/internal/sandbox"
	"github.com/portyard/portyard/internal/scout"
	"github.com/portyard/portyard/protocol"
)

// build finds a recipe that works, cheapest first: the one the job came with, then the default
// plan, each with rules, and only then the LLM. It returns the failure that is left.
func (p *port) build(ctx context.Context) (*protocol.Failure, error) {
	p.journal.enter("scout")
	plan, planErr := p.defaultPlan(ctx)
	if planErr != nil && protocol.CauseOf(planErr, "") != protocol.CauseNoBuildSystem {
		return nil, planErr
	}
	p.outcome.Result.Survey = scout.Survey(p.bench.pristine, plan)
	if checkpoint := p.job.Checkpoint; checkpoint != nil {
		p.journal.printf("==> going on from the checkpoint, after %d repairs", len(checkpoint.Repairs))
		return p.mend(ctx, *checkpoint, p.team.Fixer())
	}
	given, origin := p.givenRecipe()
	if given == nil {
		if planErr != nil {
			return p.mendWithoutPlan(ctx, planErr)
		}
		return p.mendPlan(ctx, plan, p.team.Fixer())
	}

	recipe, err := p.adopt(ctx, *given)
	if err != nil {
		return nil, err
	}
	p.journal.printf("==> starting from %s", origin)
	if planErr != nil || p.job.Options.NoRepair || sameBuild(recipe, plan) {
		return p.mend(ctx, p.checkpoint(recipe), p.team.Fixer())
	}
	failure, err := p.mend(ctx, p.checkpoint(recipe), nil)
	if err != nil || failure == nil || failure.Cause.Blame() != protocol.BlamePackage {
		return failure, err
	}
	furthest := *p.outcome.Result.Recipe
	p.journal.printf("==> %s does not work: trying the default plan", origin)
	if other, err := p.mendPlan(ctx, plan, nil); err != nil {
		return nil, err
	} else if other == nil {
		p.journal.warn("%s failed, and the default plan was used: %s", origin, failure.Message)
		return nil, nil
	}
	if fixer := p.team.Fixer(); fixer != nil {
		return p.mend(ctx, p.checkpoint(furthest), fixer)
	}
	p.outcome.Result.Recipe = &furthest
	return failure, nil
}

func (p *port) mendWithoutPlan(ctx context.Context, planErr error) (*protocol.Failure, error) {
	if !p.team.CanPlan() {
		return nil, planErr
	}
	index, _ := p.index(ctx) // the scout can do without
	plan, err := p.team.Plan(ctx, p.bench.pristine, p.outcome.Result.Survey, index)
	if err != nil {
		return nil, err
	}
	if plan, err = p.adopt(ctx, plan); err != nil {
		return nil, err
	}
	return p.mend(ctx, p.checkpoint(plan), p.team.Fixer())
}

// mendPlan first makes the edits that the survey shows a default plan will need.
func (p *port) mendPlan(ctx context.Context, plan protocol.Recipe, fixer repair.Fixer) (*protocol.Failure, error) {
	from := p.checkpoint(plan)
	if !p.job.Options.NoRepair {
		p.journal.enter("scout")
		anticipated, err := repair.Anticipate(ctx, p.repairConfig(ctx, nil), plan)
		if err != nil {
			return nil, err
		}
		from.Recipe, from.Repairs = anticipated.Recipe, append(from.Repairs, anticipated.Repairs...)
	}
	return p.mend(ctx, from, fixer)
}

// checkpoint starts on a recipe, keeping the record of what the job has tried so far.
func (p *port) checkpoint(recipe protocol.Recipe) protocol.Checkpoint {
	result := p.outcome.Result
	return protocol.Checkpoint{Version: protocol.Version, Recipe: recipe, Repairs: result.Repairs, Attempts: result.Attempts}
}

// mend builds a recipe, and repairs it if it fails.
func (p *port) mend(ctx context.Context, from protocol.Checkpoint, fixer repair.Fixer) (*protocol.Failure, error) {
	result := &p.outcome.Result
	result.Recipe, result.Repairs, result.Attempts = &from.Recipe, from.Repairs, from.Attempts
	trial, err := p.bench.Build(ctx, from.Recipe)
	if err != nil || trial.Failure == nil || p.job.Options.NoRepair {
		return trial.Failure, err
	}
	p.journal.enter("repair")
	outcome, err := repair.Run(ctx, p.repairConfig(ctx, fixer), from, trial)
	outcome.Recipe.Platform = from.Recipe.Platform
	result.Recipe, result.Repairs, result.Attempts, result.Learned = &outcome.Recipe, outcome.Repairs, outcome.Attempts, outcome.Learned

	failure := outcome.Trial.Failure
	if cause := protocol.CauseOf(err, ""); failure != nil && (cause == protocol.CauseLLMUnavailable || cause == protocol.CauseBudget) {
		// The build's error is still what a reader needs to see.
		stopped := *failure
		stopped.Cause, stopped.Message = cause, err.Error()+"; the build's error is: "+failure.Message
		p.journal.printf("==> error: %v", err)
		return &stopped, nil
	}
	return failure, err
}

func (p *port) repairConfig(ctx context.Context, fixer repair.Fixer) repair.Config {
	cfg := repair.Config{
		Workbench: p.bench, Index: p.index, Survey: p.outcome.Result.Survey, Platform: p.job.Platform, Name: p.job.Package.Name,
		Failed: p.job.FailedRepairs, Fixes: p.session.Fixes,
		Fixer: fixer, MaxAttempts: cmp.Or(p.job.Package.MaxAttempts, defaultMaxAttempts),
	}
	cfg.Checkpoint = func(checkpoint protocol.Checkpoint) {
		checkpoint.Version, checkpoint.Usage = protocol.Version, p.llm.Usage()
		if err := p.session.Checkpoint(ctx, checkpoint); err != nil && ctx.Err() == nil {
			p.journal.printf("==> could not save a checkpoint: %v", err)
		}
	}
	cfg.Observe = func(edit protocol.Repair) {
		fate := "undone"
		if edit.Kept {
			fate = "kept"
		}
		p.journal.printf("==> repair by %s %s, %s: %s", edit.Origin, edit.Name, fate, edit.Summary)
		p.journal.event(protocol.Event{Kind: protocol.EventRepair, Name: edit.Name, Text: edit.Summary + " (" + fate + ")"})
	}
	return cfg
}

// index stops the job's clock, as the first lookup on a node downloads the distribution's index.
func (p *port) index(ctx context.Context) (sandbox.Index, error) {
	defer p.bench.clock.pause()()
	return p.cfg.Sandboxes.Index(ctx, p.job.Platform)
}
