package agents

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"github.com/portyard/portyard/internal/plain"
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
