package agents

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/portyard/portyard/internal/port/llm"
	"github.com/portyard/portyard/internal/port/repair"
	"github.com/portyard/portyard/protocol"
)

// maxSetbacks bounds the exchanges that end without a rebuild, which attempts do not count.
const maxSetbacks = 2

type fixerReply struct {
	looking
	Edit   *edit  `json:"edit"`
	GiveUp string `json:"give_up"`
}

type fixer struct{ *Team }

// Fixer returns nil when the job has no model for it.
func (t *Team) Fixer() repair.Fixer {
	if !t.cfg.LLM.Has(llm.Fixer) {
		return nil
	}
	return fixer{t}
}

// Fix holds one conversation for each error. Starting anew after progress keeps prompts short, and
// keeps the text of files that have since been patched out of them.
func (f fixer) Fix(ctx context.Context, session repair.Session) error {
	var chat *llm.Chat
	var news string
	for setbacks := 0; setbacks < maxSetbacks; {
		problem := session.Problem()
		if problem.Trial.Failure == nil || problem.AttemptsLeft <= 0 || hasNothingToDecide(problem.Trial) {
			return nil
		}
		if news == "" {
			chat = f.cfg.LLM.Chat(llm.Fixer, fixerInstructions)
		}
		reply, recipe, err := f.propose(ctx, chat, problem, news)
		switch {
		case errors.Is(err, llm.ErrBadReply):
			f.warn("the fixer made no repair: %v", err)
			setbacks, news = setbacks+1, ""
			continue
		case err != nil:
			return err
		case reply.Edit == nil:
			f.warn("the fixer gave up: %s", reply.GiveUp)
			return nil
		}
		verdict, err := session.Propose(ctx, repair.Proposal{Name: chat.Model(), Summary: reply.Edit.title(), Recipe: recipe})
		if err != nil {
			return err
		}
		if news = newsOf(verdict); verdict.Refused != "" {
			setbacks++
		}
	}
	return nil
}

// propose goes on with the news of the last proposal, or opens with the whole problem.
func (f fixer) propose(ctx context.Context, chat *llm.Chat, problem repair.Problem, news string) (fixerReply, protocol.Recipe, error) {
	var recipe protocol.Recipe
	dir, err := problem.Workbench.Source(ctx, problem.Recipe)
	if err != nil {
		return fixerReply{}, recipe, err
	}
	d := f.newDesk(dir, problem.Recipe, problem.Index)
	d.bench, d.built.Tree = problem.Workbench, f.builtTree(problem.Trial.Dir)

	if news == "" {
		news = f.describe(ctx, d, problem)
	}
	reply, err := converse(ctx, chat, d, fmt.Sprintf("%sRebuilds left: %d.", news, problem.AttemptsLeft), func(reply fixerReply) (err error) {
		if reply.Edit != nil {
			recipe, err = reply.Edit.apply(ctx, d, *problem.Trial.Failure)
		} else if reply.GiveUp == "" {
			err = errors.New(`give one of "look", "edit" and "give_up"`)
		}
		return err
	})
	return reply, recipe, err
}

// newsOf is empty when the edit was kept, and so the problem is a new one.
func newsOf(verdict repair.Verdict) string {
	var b brief
	switch {
	case verdict.Refused != "":
		b.section("That edit was not built", verdict.Refused)
	case !verdict.Kept && verdict.Trial.Failure != nil:
		b.WriteString("That edit was built, made no progress and has been undone, files included. Its build ended so:\n\n")
		b.trial(verdict.Trial)
	}
	return b.String()
}

// hasNothingToDecide spares a call where no honest edit is the model's to make: a patch that does
// not apply is its author's, and tests that fail on amd64 too are no fault of the port.
func hasNothingToDecide(trial repair.Trial) bool {
	if trial.Failure.Cause == protocol.CauseTestsFailed && trial.Tests != nil && len(trial.Faults) > 0 {
		return !slices.ContainsFunc(trial.Tests.Cases(), func(c protocol.TestCase) bool {
			return slices.Contains(trial.Faults, c.Name) && c.Fails != protocol.FailsEverywhere
		})
	}
	return trial.Failure.Cause == protocol.CausePatch
}
