package port

import (
	"cmp"
	"context"

	"github.com/portyard/portyard/internal/port/repair"
	"github.com/portyard/portyard/internal/port/scout"
	"github.com/portyard/portyard/protocol"
)

// build finds a recipe that works, cheapest first: the one the job came with, then the default
// plan, each with rules, and only then the LLM. It returns the trial of the recipe that it ends with.
func (p *porting) build(ctx context.Context) (*repair.Trial, error) {
	if err := p.loadSupplies(ctx); err != nil {
		return nil, err
	}
	p.journal.Enter("scout")
	plan, planErr := p.defaultPlan(ctx)
	if planErr != nil && protocol.CauseOf(planErr, "") != protocol.CauseNoBuildSystem {
		return nil, planErr
	}
	p.outcome.Result.Survey = scout.Survey(p.bench.Pristine, plan)
	if checkpoint := p.job.Checkpoint; checkpoint != nil {
		p.journal.Printf("==> going on from the checkpoint, after %d repairs", len(checkpoint.Repairs))
		return p.mend(ctx, *checkpoint, p.team.Fixer())
	}
	given, origin := p.givenRecipe()
	if given == nil {
		if planErr != nil {
			return p.mendWithoutPlan(ctx, planErr)
		}
		return p.mendPlan(ctx, plan, p.team.Fixer())
	}

	recipe, err := p.adopt(*given)
	if err != nil {
		return nil, err
	}
	p.journal.Printf("==> starting from %s", origin)
	if planErr != nil || p.job.Options.NoRepair || sameBuild(recipe, plan) {
		return p.mend(ctx, p.checkpoint(recipe), p.team.Fixer())
	}
	trial, err := p.mend(ctx, p.checkpoint(recipe), nil)
	if err != nil || trial.Failure == nil || trial.Failure.Cause.Blame() != protocol.BlamePackage {
		return trial, err
	}
	furthest := *p.outcome.Result.Recipe
	plan.Test, plan.KnownFailures = recipe.Test, recipe.KnownFailures
	p.journal.Printf("==> %s does not work: trying the default plan", origin)
	if other, err := p.mendPlan(ctx, plan, nil); err != nil {
		return nil, err
	} else if other.Failure == nil {
		p.journal.Warn("%s failed, and the default plan was used: %s", origin, trial.Failure.Message)
		return other, nil
	}
	if fixer := p.team.Fixer(); fixer != nil {
		return p.mend(ctx, p.checkpoint(furthest), fixer)
	}
	p.outcome.Result.Recipe = &furthest
	return trial, nil
}

func (p *porting) mendWithoutPlan(ctx context.Context, planErr error) (*repair.Trial, error) {
	if !p.team.CanPlan() {
		return nil, planErr
	}
	index, _ := p.index(ctx) // the scout can do without
	plan, err := p.team.Plan(ctx, p.bench.Pristine, p.outcome.Result.Survey, index)
	if err != nil {
		return nil, err
	}
	if plan, err = p.adopt(plan); err != nil {
		return nil, err
	}
	return p.mend(ctx, p.checkpoint(plan), p.team.Fixer())
}

// mendPlan first makes the edits that the survey shows a default plan will need.
func (p *porting) mendPlan(ctx context.Context, plan protocol.Recipe, fixer repair.Fixer) (*repair.Trial, error) {
	from := p.checkpoint(plan)
	if !p.job.Options.NoRepair {
		p.journal.Enter("scout")
		anticipated, err := repair.Anticipate(ctx, p.repairConfig(ctx, nil), plan)
		if err != nil {
			return nil, err
		}
		from.Recipe, from.Repairs = anticipated.Recipe, append(from.Repairs, anticipated.Repairs...)
	}
	left := p.journal.Clock.Left()
	trial, err := p.mend(ctx, from, fixer)
	if err != nil || trial.Failure != nil || p.job.Options.NoRepair {
		return trial, err
	}
	return p.improve(ctx, trial, left-p.journal.Clock.Left())
}

// checkpoint starts on a recipe, keeping the record of what the job has tried so far.
func (p *porting) checkpoint(recipe protocol.Recipe) protocol.Checkpoint {
	result := p.outcome.Result
	return protocol.Checkpoint{Version: protocol.Version, Recipe: recipe, Repairs: result.Repairs, Attempts: result.Attempts}
}

// mend builds a recipe, and repairs it if it fails.
func (p *porting) mend(ctx context.Context, from protocol.Checkpoint, fixer repair.Fixer) (*repair.Trial, error) {
	result := &p.outcome.Result
	from.Recipe.RulesVersion = protocol.RulesVersion
	result.Recipe, result.Repairs, result.Attempts = &from.Recipe, from.Repairs, from.Attempts
	trial, err := p.bench.Build(ctx, from.Recipe)
	if err != nil || trial.Failure == nil || p.job.Options.NoRepair {
		return &trial, err
	}
	p.journal.Enter("repair")
	outcome, err := repair.Run(ctx, p.repairConfig(ctx, fixer), from, trial)
	result.Recipe, result.Repairs, result.Attempts, result.Learned = &outcome.Recipe, outcome.Repairs, outcome.Attempts, outcome.Learned

	failure := outcome.Trial.Failure
	if cause := protocol.CauseOf(err, ""); failure != nil && (cause == protocol.CauseLLMUnavailable || cause == protocol.CauseBudget) {
		// The build's error is still what a reader needs to see.
		stopped := *failure
		stopped.Cause, stopped.Message = cause, err.Error()+"; the build's error is: "+failure.Message
		p.journal.Printf("==> error: %v", err)
		outcome.Trial.Failure, err = &stopped, nil
	}
	return &outcome.Trial, err
}

func (p *porting) repairConfig(ctx context.Context, fixer repair.Fixer) repair.Config {
	cfg := repair.Config{
		Workbench: p.bench, Index: p.index, Survey: p.outcome.Result.Survey, Platform: p.job.Platform, Name: p.job.Package.Name,
		Failed: p.job.FailedRepairs, Fixes: p.session.Fixes, Supplied: len(p.job.Supplies) > 0,
		Fixer: fixer, MaxAttempts: cmp.Or(p.job.Package.MaxAttempts, defaultMaxAttempts), TimeLeft: p.journal.Clock.Left,
	}
	cfg.Checkpoint = func(checkpoint protocol.Checkpoint) {
		checkpoint.Version, checkpoint.Usage = protocol.Version, p.llm.Usage()
		if err := p.session.Checkpoint(ctx, checkpoint); err != nil && ctx.Err() == nil {
			p.journal.Printf("==> could not save a checkpoint: %v", err)
		}
	}
	cfg.Observe = func(edit protocol.Repair) {
		fate := "undone"
		if edit.Kept {
			fate = "kept"
		}
		p.journal.Printf("==> repair by %s %s, %s: %s", edit.Origin, edit.Name, fate, edit.Summary)
		p.journal.Event(protocol.Event{Kind: protocol.EventRepair, Name: edit.Name, Text: edit.Summary + " (" + fate + ")"})
	}
	return cfg
}
