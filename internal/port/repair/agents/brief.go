package agents

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/portyard/portyard/internal/base/plain"
	"github.com/portyard/portyard/internal/port/llm"
	"github.com/portyard/portyard/protocol"
)

const (
	maxSectionBytes = 8000
	maxFindings     = 10
)

// brief is a prompt of titled sections, each marked as data and cut to size.
type brief struct{ strings.Builder }

var dataTag = regexp.MustCompile(`(?i)<(/\s*data\s*>)`)

func (b *brief) section(title, text string) {
	if text = strings.Trim(text, "\n"); text == "" {
		return
	}
	text = dataTag.ReplaceAllString(clip(text, maxSectionBytes), `<\$1`)
	fmt.Fprintf(b, "## %s\n<data>\n%s\n</data>\n\n", oneLine(title, 200), text)
}

func (b *brief) survey(survey protocol.Survey) {
	var dependencies, findings []string
	for _, dependency := range survey.Dependencies {
		dependencies = append(dependencies, dependency.Name)
	}
	for _, finding := range survey.Findings[:min(len(survey.Findings), maxFindings)] {
		findings = append(findings, fmt.Sprintf("%s:%d: %s: %s", finding.File, finding.Line, finding.Kind, oneLine(finding.Snippet, 160)))
	}
	b.section("Declared dependencies", clip(strings.Join(dependencies, ", "), 1500))
	b.section("Code that depends on the architecture", strings.Join(findings, "\n"))
}

// recipe shows patches by title alone, since files are read with them applied.
func (b *brief) recipe(recipe protocol.Recipe) {
	var titles []string
	for _, patch := range recipe.Patches {
		titles = append(titles, patch.Title)
	}
	recipe.Patches = nil
	b.section("Recipe", compactJSON(recipe))
	b.section("Patches applied", strings.Join(titles, "\n"))
}

func (b *brief) failure(failure protocol.Failure) {
	b.section("Failure", fmt.Sprintf("cause: %s\ncommand: %s\nerror: %s\n\n%s",
		failure.Cause, clip(failure.Command, 600), clip(failure.Message, 600), clip(failure.Excerpt, 5000)))
}

func (b *brief) examples(title string, fixes []protocol.Fix) {
	for _, fix := range fixes {
		edit := fix.Edit
		edit.Patches = nil
		text := fmt.Sprintf("%s\n%s\n%s\n", clip(fix.Error, 400), fix.Summary, compactJSON(edit))
		for _, patch := range fix.Edit.Patches {
			text += patch.Diff
		}
		b.section(title, clip(text, 3000))
	}
}

func compactJSON(value any) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return ""
	}
	return strings.TrimSpace(text.String())
}

func clip(text string, limit int) string { return plain.CutBytes(text, limit, " [cut]") }

var control = regexp.MustCompile(`[\p{Cc}\s]+`)

func oneLine(text string, limit int) string {
	return clip(strings.TrimSpace(control.ReplaceAllString(text, " ")), limit)
}

const (
	maxExamples = 3
	// leastLikeness keeps out a fix that shares no more than its cause and build system.
	leastLikeness = 0.35
)

// similarFixes returns the stored fixes most like wanted. Examples are optional, so a
// store that does not answer gives none.
func (t *Team) similarFixes(ctx context.Context, role llm.Role, wanted protocol.Fix) []protocol.Fix {
	if t.cfg.Fixes == nil {
		return nil
	}
	stored, err := t.cfg.Fixes(ctx, string(role))
	if err != nil {
		return nil
	}
	fixes := slices.DeleteFunc(slices.Clone(stored), func(fix protocol.Fix) bool { return likeness(fix, wanted) < leastLikeness })
	slices.SortStableFunc(fixes, func(a, b protocol.Fix) int { return cmp.Compare(likeness(b, wanted), likeness(a, wanted)) })
	return fixes[:min(len(fixes), maxExamples)]
}

func likeness(fix, wanted protocol.Fix) float64 {
	sameSystem := fix.BuildSystem != "" && strings.EqualFold(fix.BuildSystem, wanted.BuildSystem)
	score := sharedWords(fix.Error, wanted.Error)
	if fix.Signature != "" && fix.Signature == wanted.Signature {
		score += 2
	}
	if fix.Cause != "" && fix.Cause == wanted.Cause {
		score += 0.15
	}
	switch {
	case sameSystem && wanted.Error == "":
		score++
	case sameSystem:
		score += 0.05
	}
	return score
}

var word = regexp.MustCompile(`[A-Za-z_]\w{2,}`)

// sharedWords is the Jaccard index of two messages' words.
func sharedWords(a, b string) float64 {
	const inA, inB = 1, 2
	seen := map[string]int{}
	for side, text := range map[int]string{inA: a, inB: b} {
		for _, w := range word.FindAllString(strings.ToLower(text), 200) {
			seen[w] |= side
		}
	}
	shared := 0
	for _, sides := range seen {
		if sides == inA|inB {
			shared++
		}
	}
	return float64(shared) / float64(max(len(seen), 1))
}
