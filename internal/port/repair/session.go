package repair

import (
	"context"

	"github.com/portyard/portyard/internal/port/repair/rules"
	"github.com/portyard/portyard/protocol"
)

// session is the loop as a Fixer sees it.
type session struct{ *loop }

func (s session) Problem() Problem {
	return Problem{
		Recipe: s.best.recipe.Clone(), Trial: s.bestTrial(), Workbench: s.cfg.Workbench, Index: s.cfg.Index, Survey: s.cfg.Survey,
		Tried: s.history(), Failed: s.cfg.Failed, AttemptsLeft: max(s.cfg.MaxAttempts-s.fixerBuilds, 0),
	}
}

func (s session) Propose(ctx context.Context, proposal Proposal) (Verdict, error) {
	from := s.best
	if s.finished() || s.fixerBuilds >= s.cfg.MaxAttempts {
		return Verdict{Refused: "no attempt is left"}, s.haltError()
	}
	e := edit{origin: protocol.OriginLLM, byFixer: true, Proposal: rules.Proposal{
		Rule: proposal.Name, Summary: proposal.Summary, Recipe: proposal.Recipe, Retarget: builtTheWrongThing(from),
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

func builtTheWrongThing(s *state) bool {
	return s.trial.Failure.Cause == protocol.CauseNoOutput || s.trial.Failure.Cause == protocol.CauseMissingExpected
}
