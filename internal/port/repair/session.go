package repair

import (
	"context"
	"reflect"
	"slices"
	"strings"

	"github.com/portyard/portyard/internal/base/tree"
	"github.com/portyard/portyard/internal/port/repair/rules"
	"github.com/portyard/portyard/protocol"
)

// session is the loop as a Fixer sees it.
type session struct{ *loop }

func (s session) Problem() Problem {
	trial := s.bestTrial()
	trial.Failure = s.best.trial.Failure
	return Problem{
		Recipe: s.best.recipe.Clone(), Trial: trial, Workbench: s.cfg.Workbench, Index: s.cfg.Index, Survey: s.cfg.Survey,
		Tried: s.history(), Failed: s.cfg.Failed, AttemptsLeft: max(s.cfg.MaxAttempts-s.fixerBuilds, 0),
		Refusal: s.best.refusal, Abandoned: s.abandoned(),
	}
}

func (s session) Propose(ctx context.Context, proposal Proposal) (Verdict, error) {
	from := s.best
	if s.finished() || s.fixerBuilds >= s.cfg.MaxAttempts {
		return Verdict{Refused: "no attempt is left"}, s.haltError()
	}
	dir, err := s.cfg.Workbench.Source(ctx, from.recipe)
	if err != nil {
		return Verdict{}, err
	}
	e := edit{origin: protocol.OriginLLM, byFixer: true, source: tree.New(dir), Proposal: rules.Proposal{
		Rule: proposal.Name, Summary: proposal.Summary, Recipe: proposal.Recipe,
	}}
	if refusal := s.refusal(from, e); refusal != "" {
		return Verdict{Refused: refusal}, nil
	}
	next, err := s.try(ctx, from, e)
	if err != nil {
		return Verdict{}, err
	}
	if !s.finished() && next.promising() {
		err = s.explore(ctx, next)
	}
	if err == nil {
		err = s.haltError()
	}
	return Verdict{Kept: s.best != from, Trial: next.trial}, err
}

// haltError stops a Fixer when the failure is no longer the package's.
func (s session) haltError() error {
	if s.halted == nil {
		return nil
	}
	return protocol.Errorf(s.halted.Cause, "%s", s.halted.Message)
}

// abandoned returns the first recipe on the way to the best whose failed step a rule took away.
func (s session) abandoned() *Abandoned {
	var first *Abandoned
	for at := s.best; at.parent != nil && !at.learn; at = at.parent {
		was := at.parent
		if step := was.trial.Step; step >= 0 && step < len(was.recipe.Steps) && !runsAlike(at.recipe, was.recipe.Steps[step]) {
			first = &Abandoned{was.recipe.Clone(), *was.trial.Failure}
		}
	}
	return first
}

// runsAlike reports whether a recipe still has a step, perhaps with more options.
func runsAlike(recipe protocol.Recipe, step protocol.Step) bool {
	return slices.ContainsFunc(recipe.Steps, func(other protocol.Step) bool { return strings.Contains(other.Command, step.Command) })
}

// takenBack reports whether the Fixer has since undone all of the edit that led to s.
func (l *loop) takenBack(s *state) bool {
	byFixer := false
	for later := l.best; later != s; later = later.parent {
		byFixer = byFixer || later.learn
	}
	made, best := editBetween(s.parent.recipe, s.recipe), l.best.recipe
	if !byFixer || reflect.DeepEqual(made, editBetween(s.recipe, s.recipe)) {
		return false
	}
	remains := func(items, kept []string) bool { return len(without(items, kept)) < len(items) }
	for name := range made.Env {
		if _, set := best.Env[name]; set {
			return false
		}
	}
	return len(without(made.Patches, best.Patches)) == len(made.Patches) && !remains(made.Packages, best.Packages) &&
		!remains(flagsOf(made.Compiler), flagsOf(best.Compiler)) && (made.Steps == nil || slices.Equal(best.Steps, s.parent.recipe.Steps))
}

func flagsOf(f protocol.CompilerFlags) []string { return slices.Concat(f.Drop, f.C, f.CXX, f.Link) }
