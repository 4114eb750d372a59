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
	"github.com/portyard/portyard/internal/port/repair"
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
	text = dataTag.ReplaceAllString(clip(strings.ToValidUTF8(text, "?"), maxSectionBytes), `<\$1`)
	fmt.Fprintf(b, "## %s\n<data>\n%s\n</data>\n\n", oneLine(title, 200), text)
}

func (b *brief) survey(survey protocol.Survey) {
	var dependencies, findings []string
	// Headers come last, since most are libc's.
	var headers []string
	for _, dependency := range survey.Dependencies {
		name := dependency.Name
		if dependency.Optional {
			name += " (optional)"
		}
		if dependency.Kind != "header" {
			dependencies = append(dependencies, name)
		} else if !dependency.Optional {
			headers = append(headers, name)
		}
	}
	dependencies = append(dependencies, headers...)
	for _, finding := range survey.Findings {
		findings = append(findings, fmt.Sprintf("%s:%d: %s: %s", finding.File, finding.Line, finding.Kind, oneLine(finding.Snippet, 160)))
	}
	b.section("Declared dependencies", clip(strings.Join(dependencies, ", "), 1500))
	b.section("Code that depends on the architecture", firstOf(findings, maxFindings))
}

// recipe numbers the patches, and shows as much of their diffs as a section holds in all.
func (b *brief) recipe(recipe protocol.Recipe) {
	patches := recipe.Patches
	recipe.Patches, recipe.Twin, recipe.RulesVersion = nil, nil, 0
	b.section("Recipe", compactJSON(recipe))
	for i, patch := range patches {
		b.section(fmt.Sprintf("Patch %d, by a %s: %s", i+1, authors[patch.Origin], patch.Title),
			oneLine(patch.Reason, 400)+"\n"+clipLines(patch.Diff, maxSectionBytes/max(len(patches), 2)))
	}
}

var authors = map[protocol.Origin]string{
	protocol.OriginRule: "rule", protocol.OriginLLM: "model", protocol.OriginPerson: "person", "": "person",
}

func (b *brief) failure(title string, failure protocol.Failure) {
	b.section(title, fmt.Sprintf("cause: %s\ncommand: %s\nerror: %s\n\n%s",
		failure.Cause, clip(failure.Command, 600), clip(failure.Message, 600), clip(failure.Excerpt, 5000)))
}

func (b *brief) tests(tests *protocol.Tests) {
	var failed []string
	for _, c := range tests.Cases() {
		if c.Status == protocol.TestsFailed {
			failed = append(failed, oneLine(fmt.Sprintf("failed (%s): %s %s", cmp.Or(c.Fails, "not compared"), c.Name, c.Output), 300))
		}
	}
	counts := tests.Counts
	b.section("The package's tests", fmt.Sprintf("%s %s\ncommand: %s\ncases: %d passed, %d failed, %d skipped\n%s",
		tests.Status, tests.Reason, tests.Command, counts.Passed, counts.Failed, counts.Skipped, firstOf(failed, maxFindings)))
}

var evidenceNotes = map[protocol.Evidence]string{
	protocol.EvidenceTests: "its tests passed",
	protocol.EvidenceRuns:  "its programs ran as on amd64, and no tests passed",
	protocol.EvidenceLoads: "its programs load, and nothing more is known",
}

func (b *brief) examples(title string, fixes []protocol.Fix) {
	for _, fix := range fixes {
		edit := fix.Edit
		edit.Patches = nil
		text := fmt.Sprintf("%s\n%s\nevidence: %s\n", clip(fix.Error, 400), fix.Summary,
			cmp.Or(evidenceNotes[fix.Evidence], "it built, and may be wrong"))
		if settings := compactJSON(edit); settings != "{}" {
			text += settings + "\n"
		}
		for _, patch := range fix.Edit.Patches {
			text += patch.Diff
		}
		b.section(title, clipLines(text, 3000))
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

// clipLines cuts between lines, since half a line of a diff misleads.
func clipLines(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	kept := text[:strings.LastIndexByte(text[:limit], '\n')+1]
	return fmt.Sprintf("%s(and %s)", kept, plain.Count(strings.Count(strings.TrimSuffix(text[len(kept):], "\n"), "\n")+1, "more line"))
}

var control = regexp.MustCompile(`[\p{Cc}\s]+`)

func oneLine(text string, limit int) string {
	return clip(strings.TrimSpace(control.ReplaceAllString(text, " ")), limit)
}

const (
	maxExamples = 3
	// leastLikeness keeps out a fix that shares no more than its cause and build system.
	leastLikeness = 0.35
)

// similarFixes returns the stored fixes that are like wanted, best proven first. Examples are
// optional, so a store that does not answer gives none.
func (t *Team) similarFixes(ctx context.Context, role llm.Role, wanted protocol.Fix, tried []protocol.Repair) []protocol.Fix {
	if t.cfg.Fixes == nil {
		return nil
	}
	stored, err := t.cfg.Fixes(ctx, string(role))
	if err != nil {
		return nil
	}
	fixes := slices.DeleteFunc(slices.Clone(stored), func(fix protocol.Fix) bool {
		// One that was built here and did not help is no example to follow.
		failed := func(made protocol.Repair) bool { return !made.Kept && made.Summary == repair.ReusedSummary(fix) }
		return likeness(fix, wanted) < leastLikeness || slices.ContainsFunc(tried, failed)
	})
	slices.SortStableFunc(fixes, func(a, b protocol.Fix) int {
		return cmp.Or(b.Evidence.Rank()-a.Evidence.Rank(), cmp.Compare(likeness(b, wanted), likeness(a, wanted)))
	})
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
