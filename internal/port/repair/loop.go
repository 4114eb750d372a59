package repair

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"github.com/portyard/portyard/internal/port/recipe"
	"github.com/portyard/portyard/internal/port/repair/guard"
	"github.com/portyard/portyard/internal/port/repair/rules"
	"github.com/portyard/portyard/protocol"
)

const (
	// maxRuleBuilds bounds the rebuilds of rules and stored fixes in one job.
	maxRuleBuilds = 60
	// maxDetour is how many edits in a row may change the error without getting further.
	maxDetour = 3
	// maxFutile is how often one edit may leave one error as it is, after different guesses.
	maxFutile = 2
)

// networkPauses are the waits before a build that the network failed is run again.
var networkPauses = []time.Duration{2 * time.Second, 10 * time.Second}

// loop is one search for a recipe that passes.
type loop struct {
	cfg Config
	// best is the furthest state, and latest the one whose tree the Workbench holds.
	best, latest *state
	// repairs holds every edit tried. The first inherited of them were judged before this search.
	repairs   []protocol.Repair
	inherited int
	// explored indexes the repairs that the search went on from.
	explored    []int
	built       map[string]bool
	futile      map[attempt]int
	ruleBuilds  int
	fixerBuilds int
	// longest is the most of the job's time that one build has taken.
	longest time.Duration
	// halted is a failure that is not the package's, which ends the search.
	halted *protocol.Failure
}

// attempt is an edit's summary, and the error that it answers.
type attempt struct{ errorKey, summary string }

// Run repairs the checkpoint's recipe, whose build was trial. The Outcome holds even with an error.
func Run(ctx context.Context, cfg Config, from protocol.Checkpoint, trial Trial) (Outcome, error) {
	if cfg.TimeLeft == nil {
		cfg.TimeLeft = func() time.Duration { return math.MaxInt64 }
	}
	l := &loop{
		cfg: cfg, repairs: slices.Clone(from.Repairs), inherited: len(from.Repairs), fixerBuilds: from.Attempts,
		built: map[string]bool{digest(from.Recipe): true}, futile: map[attempt]int{},
	}
	for _, repair := range from.Repairs {
		if !repair.Kept {
			l.built[repair.Digest] = true
		}
	}
	trial, err := l.retryNetwork(ctx, from.Recipe, trial)
	l.best = l.newState(nil, from.Recipe, trial)
	if err == nil {
		err = l.run(ctx)
	}
	return l.outcome(), err
}

func (l *loop) run(ctx context.Context) error {
	if err := l.explore(ctx, l.best); err != nil {
		return err
	}
	if err := l.tryOtherPlans(ctx); err != nil {
		return err
	}
	if l.finished() || l.risksOutputs() || l.cfg.Fixer == nil || l.fixerBuilds >= l.cfg.MaxAttempts {
		return nil
	}
	err := l.cfg.Fixer.Fix(ctx, session{l})
	if l.finished() {
		return nil
	}
	return err
}

func (l *loop) finished() bool { return l.best.passed() || l.halted != nil }

// risksOutputs reports whether one more edit could end the job as a timeout, and so lose a build that only
// differs from its twin. There must be time to make that build again.
func (l *loop) risksOutputs() bool {
	return l.best.stage() >= stageDiffers && l.cfg.TimeLeft() < 3*l.longest
}

// explore tries what rules and stored fixes propose for a state, and goes on from each edit that
// changes the error. It comes back for the next proposal only from a guess or a detour.
func (l *loop) explore(ctx context.Context, from *state) error {
	if l.finished() {
		return nil
	}
	for edit, err := range l.edits(ctx, from) {
		if err != nil || l.ruleBuilds >= cmp.Or(l.cfg.SpareBuilds, maxRuleBuilds) || l.risksOutputs() {
			return err
		}
		next, err := l.tryRule(ctx, from, edit)
		if err != nil || l.finished() {
			return err
		}
		if next == nil || !next.promising() {
			continue
		}
		if err := l.explore(ctx, next); err != nil || l.finished() || next.advanced() && !edit.Guess {
			return err
		}
	}
	return nil
}

// tryOtherPlans starts over with each other build system in the tree.
func (l *loop) tryOtherPlans(ctx context.Context) error {
	// Another build system is no answer to a program that builds and misbehaves.
	if l.finished() || l.cfg.SpareBuilds > 0 || l.best.trial.Step < 0 || l.best.stage() >= stageDiffers {
		return nil
	}
	stuck := l.best
	failed, err := l.ruleCase(ctx, stuck)
	if err != nil {
		return err
	}
	failed.Failure = *cmp.Or(stuck.refusal, &failed.Failure)
	for _, proposal := range rules.OtherPlans(failed) {
		if l.finished() || l.ruleBuilds >= maxRuleBuilds {
			break
		}
		next, err := l.tryRule(ctx, stuck, edit{Proposal: proposal, origin: protocol.OriginRule})
		if err != nil {
			return err
		}
		if next != nil {
			if err := l.explore(ctx, next); err != nil {
				return err
			}
		}
	}
	// Another plan's error would hide the project's own, unless that plan built everything.
	if l.best.stage() < stageVerify && !rules.NothingToBuild(*stuck.trial.Failure) {
		l.best = stuck
	}
	return nil
}

// tryRule returns nil for an edit that is not worth building.
func (l *loop) tryRule(ctx context.Context, from *state, e edit) (*state, error) {
	tried := attempt{from.errorKey(), e.Summary}
	if l.futile[tried] >= maxFutile || l.refusal(from, e) != "" {
		return nil, nil
	}
	l.ruleBuilds++
	next, err := l.try(ctx, from, e)
	if err == nil && !next.promising() && next.errorKey() == tried.errorKey {
		l.futile[tried]++
	}
	return next, err
}

func (l *loop) refusal(from *state, e edit) string {
	if err := recipe.Check(e.Recipe); err != nil {
		return err.Error()
	}
	policy := guard.Policy{Retarget: e.Retarget}
	if e.origin == protocol.OriginLLM {
		policy = guard.ForModel(from.trial.Failure.Cause, e.source)
	}
	if err := policy.Check(from.recipe, e.Recipe); err != nil {
		return err.Error()
	}
	if l.cfg.SpareBuilds > 0 && (e.Retarget || concedes(from.recipe, e.Recipe)) {
		return "the recipe that passed concedes less"
	}
	id := digest(e.Recipe)
	failedBefore := func(failed protocol.FailedRepair) bool {
		return failed.Digest == id && failed.Signature == from.trial.Failure.Signature
	}
	if l.built[id] || slices.ContainsFunc(l.cfg.Failed, failedBefore) {
		return "that recipe has been built before, and it failed"
	}
	return ""
}

func concedes(before, after protocol.Recipe) bool {
	return len(after.Concessions) > len(before.Concessions) || len(guard.Concessions(before, after)) > 0
}

// try builds an edit, and makes it the best state if it is.
func (l *loop) try(ctx context.Context, from *state, e edit) (*state, error) {
	e.Recipe.Concessions = slices.Concat(e.Recipe.Concessions, guard.Concessions(from.recipe, e.Recipe))
	e.Recipe.Platform, e.Recipe.RulesVersion = l.cfg.Platform, from.recipe.RulesVersion
	// A repair may name tests where there were none, but never changes what is tested.
	e.Recipe.Test, e.Recipe.KnownFailures = cmp.Or(from.recipe.Test, e.Recipe.Test), from.recipe.KnownFailures
	e.Recipe = recipe.Repaired(from.recipe, e.Recipe, e.Restart || e.Portable && from.stage() != stageDiffers)
	l.latest = nil
	left := l.cfg.TimeLeft()
	trial, err := l.cfg.Workbench.Build(ctx, e.Recipe)
	l.longest = max(l.longest, left-l.cfg.TimeLeft())
	if err == nil {
		trial, err = l.retryNetwork(ctx, e.Recipe, trial)
	}
	if err != nil {
		return nil, err
	}
	next := l.newState(from, e.Recipe, trial)
	if l.halted != nil {
		return next, nil
	}
	switch {
	case e.Restart:
		next.restart()
	case e.Blind && !next.beyond(from.anchor):
		next.anchor, next.detour = from.anchor, maxDetour+1
	case e.Groundwork && next.stage() >= from.stage() && from.stage() < stageDiffers:
		next.anchor = next
	}
	if e.byFixer {
		l.fixerBuilds++
	}
	id := digest(e.Recipe)
	l.built[id], next.repair, next.learn = true, len(l.repairs), e.byFixer
	repair := protocol.Repair{Origin: e.origin, Name: e.Rule, Summary: e.Summary, Failure: *from.trial.Failure, Digest: id, Kept: next.advanced()}
	l.repairs = append(l.repairs, repair)
	if next.promising() && !e.byFixer {
		l.explored = append(l.explored, next.repair)
	}
	if next.advanced() && (next.continues(l.best) || next.beyond(l.best)) {
		l.best = next
	}
	if l.cfg.Observe != nil {
		l.cfg.Observe(repair)
	}
	if l.cfg.Checkpoint != nil {
		l.cfg.Checkpoint(protocol.Checkpoint{Version: protocol.Version, Recipe: l.best.recipe, Repairs: l.history(), Attempts: l.fixerBuilds})
	}
	return next, nil
}

// retryNetwork builds again, for free, while the network is what fails.
func (l *loop) retryNetwork(ctx context.Context, recipe protocol.Recipe, trial Trial) (Trial, error) {
	for _, pause := range networkPauses {
		if trial.Failure == nil || trial.Failure.Cause != protocol.CauseNetwork {
			break
		}
		select {
		case <-ctx.Done():
			return trial, ctx.Err()
		case <-time.After(pause):
		}
		again, err := l.cfg.Workbench.Build(ctx, recipe)
		if err != nil {
			return trial, err
		}
		trial = again
	}
	if trial.Failure != nil && trial.Failure.Cause.Blame() != protocol.BlamePackage {
		l.halted = trial.Failure
	}
	return trial, nil
}

// history marks as kept the edits that lead to the best state, and no others.
func (l *loop) history() []protocol.Repair {
	repairs := slices.Clone(l.repairs)
	for i := l.inherited; i < len(repairs); i++ {
		repairs[i].Kept = false
	}
	for s := l.best; s.parent != nil; s = s.parent {
		repairs[s.repair].Kept = !l.takenBack(s)
	}
	// A digest marks an edit as failed for resumed and later jobs. An edit that the search went on
	// from may still be part of a repair, so it loses its digest.
	for _, i := range l.explored {
		if !repairs[i].Kept {
			repairs[i].Digest = ""
		}
	}
	return repairs
}

func (l *loop) bestTrial() Trial {
	trial := l.best.trial
	trial.Failure = cmp.Or(l.best.refusal, trial.Failure)
	if l.best != l.latest {
		trial.Dir = ""
	}
	return trial
}

func (l *loop) outcome() Outcome {
	outcome := Outcome{Recipe: l.best.recipe, Trial: l.bestTrial(), Repairs: l.history(), Attempts: l.fixerBuilds}
	if l.halted != nil {
		outcome.Trial.Failure = l.halted
	}
	if l.best.passed() {
		outcome.Learned = l.learned()
	}
	return outcome
}
