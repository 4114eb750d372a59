package agents

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/portyard/portyard/internal/llm"
	"github.com/portyard/portyard/protocol"
)

const maxProseBytes = 1500

// notProse matches code blocks, prompts, links and HTML, which a reader might run or follow.
var notProse = regexp.MustCompile("(?m)```|~~~|^\\s*\\$ |://|\\]\\(|</?(?i:script|img|a|iframe|style)\\b|\\bsudo\\s|\\|\\s*(ba)?sh\\b")

func (t *Team) summarize(ctx context.Context, result *protocol.Result) error {
	if !t.cfg.LLM.Has(llm.Summarizer) {
		return nil
	}
	var b brief
	b.section("Package", fmt.Sprintf("%s, on %s\n%s", t.cfg.Name, t.cfg.Platform, result.Survey.Purpose))
	b.survey(result.Survey)
	b.recipe(*result.Recipe)
	var repairs []string
	for _, repair := range result.Repairs {
		if repair.Kept {
			repairs = append(repairs, oneLine(repair.Failure.Message, 200)+" => "+repair.Summary)
		}
	}
	b.section("Errors and their repairs", strings.Join(repairs, "\n"))
	if result.Tests != nil {
		b.section("The package's tests", result.Tests.Status+" "+result.Tests.Reason)
	}
	prose, err := llm.Ask(ctx, t.cfg.LLM.Chat(llm.Summarizer, summarizerInstructions), b.String(), checkProse)
	if err != nil {
		return err
	}
	result.Prose = &protocol.Prose{
		Summary:           oneLine(prose.Summary, maxProseBytes),
		ArchitectureNotes: oneLine(prose.ArchitectureNotes, maxProseBytes),
		KnownIssues:       oneLine(prose.KnownIssues, maxProseBytes),
	}
	return nil
}

func checkProse(prose protocol.Prose) error {
	if strings.TrimSpace(prose.Summary) == "" {
		return errors.New(`it has no "summary"`)
	}
	if found := notProse.FindString(prose.Summary + "\n" + prose.ArchitectureNotes + "\n" + prose.KnownIssues); found != "" {
		return fmt.Errorf("it holds %q, and commands, links and markup are not allowed", found)
	}
	return nil
}
