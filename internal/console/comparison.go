package console

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/portyard/portyard/coordinator"
	"github.com/portyard/portyard/internal/base/plain"
	"github.com/portyard/portyard/internal/evidence"
	"github.com/portyard/portyard/protocol"
)

// diffText builds the report line by line, since most of what it quotes is untrusted.
type diffText struct{ strings.Builder }

func (t *diffText) line(indent int, format string, args ...any) {
	t.WriteString(strings.Repeat("  ", indent) + plain.Cut(plain.Line(fmt.Sprintf(format, args...)), 400) + "\n")
}

func (t *diffText) heading(title string, count int) {
	if count > 0 {
		fmt.Fprintf(t, "\n%s (%d)\n", title, count)
	}
}

func (t *diffText) section(title string, differences []coordinator.Difference, detailed bool) {
	t.heading(title, len(differences))
	for _, d := range differences {
		t.line(1, "%s %s/%s %s", d.Name, d.Platform, strings.TrimSuffix(string(d.Target)+"/"+d.Core, "/"), transition(cmp.Or(d.FirstTry, d.Before), d.After))
		if d.Bisection != nil {
			t.line(2, "%s", d.Bisection.Headline())
		}
		if !detailed {
			continue
		}
		if d.After.Status != protocol.StatusPass && d.After.Error != "" {
			t.line(2, "error: %s", d.After.Error)
		}
		for _, difference := range d.TwinDifferences {
			t.line(2, "differs: %s", difference.Subject)
			for _, side := range bothSides(difference) {
				t.line(3, "%s", side)
			}
		}
		for _, note := range d.Notes {
			t.line(2, "%s", note)
		}
		for _, change := range d.Changes {
			t.line(2, "changed: %s %s %s -> %s", change.Kind, change.Name, ShortDigest(change.Before), ShortDigest(change.After))
		}
		if d.Before != nil && len(d.Changes) == 0 && d.After.Revision != "" {
			t.line(2, "changed: nothing in the source, the image or the system packages")
		}
	}
}

// Comparison describes what changed between two runs.
func Comparison(c coordinator.Comparison) string {
	var t diffText
	t.line(0, "Run: %s", c.Run)
	t.line(0, "Compared with: %s", cmp.Or(c.Previous, "nothing, as it is the first of its schedule or list"))
	t.section("Newly failing", c.NewlyFailing, true)
	t.section("Newly failing tests", c.NewlyFailingTests, true)
	t.section("New concessions", c.NewConcessions, true)
	t.section("Weaker evidence", c.WeakerEvidence, true)
	t.section("Slower", c.Slower, true)
	t.heading("QEMU and a board disagree", len(c.Disagreements))
	for _, d := range c.Disagreements {
		t.line(1, "%s %s: qemu %s; %s %s", d.Name, d.Platform, verdictInBrief(d.QEMU), cmp.Or(d.Core, "board"), verdictInBrief(d.Board))
		if message := cmp.Or(d.Board.Error, d.QEMU.Error); message != "" {
			t.line(2, "error: %s", message)
		}
	}
	t.section("Newly fixed", c.NewlyFixed, false)
	t.section("Fixed by a retry", c.FixedByRetry, false)
	t.section("Still failing", c.StillFailing, false)
	t.section("No verdict", c.NoVerdict, false)
	t.heading("Causes of failure", len(c.Causes))
	for _, group := range c.Causes {
		t.line(1, "%s (%d): %s", cmp.Or(group.Cause, "unverified"), group.Jobs, strings.Join(group.Names, ", "))
	}
	t.WriteString("\n")
	t.line(0, "%s", c.Headline())
	return t.String()
}

func transition(before, after *coordinator.Verdict) string {
	if before == nil || verdictInBrief(before) == verdictInBrief(after) {
		return verdictInBrief(after)
	}
	return verdictInBrief(before) + " -> " + verdictInBrief(after)
}

func verdictInBrief(verdict *coordinator.Verdict) string {
	text := string(cmp.Or(verdict.Status, "not ended"))
	if verdict.Cause != "" {
		text += " (" + string(verdict.Cause) + ")"
	}
	text = evidence.Join(text, evidence.Label(evidence.Of(verdict.Status, verdict.Evidence)), evidence.Tests(verdict.Tests, verdict.TestCounts))
	if verdict.Carried {
		text += ", carried"
	}
	return text
}

var digestForm = regexp.MustCompile(`^[0-9a-f]{32,}$`)

// ShortDigest cuts a hash to 12 digits, and leaves other text alone.
func ShortDigest(text string) string {
	if digestForm.MatchString(text) {
		return text[:12]
	}
	return cmp.Or(text, "none")
}
