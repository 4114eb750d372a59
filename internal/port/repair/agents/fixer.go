package agents

import (
	"context"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/portyard/portyard/internal/port/llm"
	"github.com/portyard/portyard/internal/port/repair"
	"github.com/portyard/portyard/protocol"
)

const (
	// maxSetbacks bounds the exchanges that end without a rebuild, which attempts do not count.
	maxSetbacks   = 2
	maxTried      = 10
	maxCitedFiles = 3
	citedContext  = 12
)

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
		if problem.Trial.Failure == nil || problem.AttemptsLeft <= 0 {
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
	d, err := f.openDesk(dir, problem.Index)
	if err != nil {
		return fixerReply{}, recipe, err
	}
	d.built = f.openBuilt(problem.Trial.Dir)
	defer d.close()

	if news == "" {
		news = f.describe(ctx, d, problem)
	}
	reply, err := converse(ctx, chat, d, fmt.Sprintf("%sRebuilds left: %d.", news, problem.AttemptsLeft), func(reply fixerReply) (err error) {
		if reply.Edit != nil {
			recipe, err = reply.Edit.apply(ctx, d, problem.Recipe, *problem.Trial.Failure)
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
		b.failure(*verdict.Trial.Failure)
	}
	return b.String()
}

func (f fixer) describe(ctx context.Context, d desk, problem repair.Problem) string {
	failure := *problem.Trial.Failure
	var b brief
	b.section("Package", fmt.Sprintf("%s, on %s\n%s", f.cfg.Name, f.cfg.Platform, f.analysis.Purpose))
	b.failure(failure)
	b.citedSource(d.tree, problem.Recipe.Dir, failure.Message+"\n"+failure.Excerpt)
	b.recipe(problem.Recipe)
	if listing, err := d.list("."); err == nil {
		b.section("Top folder", clip(listing, 1500))
	}
	b.survey(problem.Survey)
	b.section("Tried so far", tried(problem))
	b.examples("A fix for a similar error in another port", f.similarFixes(ctx, llm.Fixer, protocol.Fix{
		Signature: failure.Signature, Cause: failure.Cause, Error: failure.Message, BuildSystem: problem.Recipe.BuildSystem,
	}))
	return b.String()
}

func tried(problem repair.Problem) string {
	var lines []string
	for _, failed := range problem.Failed {
		if failed.Signature == problem.Trial.Failure.Signature && len(lines) < maxTried {
			lines = append(lines, "failed in an earlier run: "+oneLine(failed.Summary, 200))
		}
	}
	for _, made := range problem.Tried[max(len(problem.Tried)-maxTried, 0):] {
		outcome := "undone"
		if made.Kept {
			outcome = "kept"
		}
		lines = append(lines, fmt.Sprintf("%s: %s (for: %s)", outcome, oneLine(made.Summary, 200), oneLine(made.Failure.Message, 200)))
	}
	return strings.Join(lines, "\n")
}

var citation = regexp.MustCompile(`([\w./+-]+):(\d+)`)

// citedSource shows the lines that errors point at, which saves the model a round of looking.
func (b *brief) citedSource(source tree, dir, errorText string) {
	var shown []string
	for _, match := range citation.FindAllStringSubmatch(errorText, 40) {
		line, _ := strconv.Atoi(match[2])
		// A build in a folder of its own cites ../src/a.c.
		for _, name := range []string{path.Join(dir, match[1]), match[1], path.Join(dir, strings.TrimLeft(match[1], "./"))} {
			name, err := source.local(name)
			if err != nil || slices.Contains(shown, name) || len(shown) == maxCitedFiles {
				continue
			}
			if text, err := source.read(name, line-citedContext, 2*citedContext+1); err == nil {
				shown = append(shown, name)
				b.section(name, text)
				break
			}
		}
	}
}
