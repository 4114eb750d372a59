package main

import (
	"cmp"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/portyard/portyard/coordinator"
	"github.com/portyard/portyard/internal/plain"
	"github.com/portyard/portyard/protocol"
)

func init() { register(newDiffCommand) }

func newDiffCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "diff [[EARLIER] RUN]",
		Short: "Show what broke, what was fixed and what changed since the run before",
		Long: "Diff compares a run, by default the latest, with the previous run of the same schedule or list.\n" +
			"Both count as they stand after their retries.",
		Example: `  portyard diff
  portyard diff --schedule nightly --exit-code
  portyard diff 20260811-020000+0000-nightly-ab12 20260812-020000+0000-nightly-cd34`,
		Args: cobra.MaximumNArgs(2),
		RunE: runDiff,
	}
	cmd.Flags().String("schedule", "", "take the latest run of the schedule of this `name`")
	cmd.Flags().Bool("exit-code", false, "exit with 1 if a package or its tests newly fail")
	commandLineOnly(cmd.Flags(), "schedule", "exit-code")
	return cmd
}

func runDiff(cmd *cobra.Command, args []string) error {
	schedule := flagText(cmd, "schedule")
	if schedule != "" && len(args) > 0 {
		return usageError("--schedule chooses the run: drop it, or the run's id")
	}
	client, disconnect, err := connect(cmd)
	if err != nil {
		return err
	}
	defer disconnect()
	ids := append(make([]string, 2-len(args)), args...)
	for i, id := range ids {
		if id == latestRun {
			run, err := findRun(cmd, client, id)
			if err != nil {
				return err
			}
			ids[i] = run.ID
		}
	}
	if schedule != "" {
		if ids[1], err = latestRunOf(cmd, client, schedule); err != nil {
			return err
		}
	}
	comparison, err := client.Diff(cmd.Context(), ids[0], ids[1])
	if err != nil {
		return err
	}
	if wantsJSON(cmd) {
		err = printJSON(cmd, comparison)
	} else {
		_, err = io.WriteString(cmd.OutOrStdout(), formatComparison(comparison))
	}
	if err == nil && flagIsOn(cmd, "exit-code") && len(comparison.NewlyFailing)+len(comparison.NewlyFailingTests) > 0 {
		return exitWith(exitFailed)
	}
	return err
}

func latestRunOf(cmd *cobra.Command, client *coordinator.Client, schedule string) (string, error) {
	runs, err := client.Runs(cmd.Context())
	if err != nil {
		return "", err
	}
	at := slices.IndexFunc(runs, func(run protocol.Run) bool { return run.Schedule == schedule })
	if at < 0 {
		return "", fmt.Errorf("no run of a schedule named %q: see `portyard schedule list`", schedule)
	}
	return runs[at].ID, nil
}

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
		t.line(1, "%s %s/%s %s", d.Name, d.Platform, strings.TrimSuffix(string(d.Target)+"/"+d.Core, "/"), transition(d.Before, d.After))
		if !detailed {
			continue
		}
		if d.After.Status != protocol.StatusPass && d.After.Error != "" {
			t.line(2, "error: %s", d.After.Error)
		}
		for _, note := range d.Notes {
			t.line(2, "%s", note)
		}
		for _, change := range d.Changes {
			t.line(2, "changed: %s %s %s -> %s", change.Kind, change.Name, shortDigest(change.Before), shortDigest(change.After))
		}
		if d.Before != nil && len(d.Changes) == 0 && d.After.Revision != "" {
			t.line(2, "changed: nothing in the source, the image or the system packages")
		}
	}
}

func formatComparison(c coordinator.Comparison) string {
	var t diffText
	t.line(0, "Run: %s", c.Run)
	t.line(0, "Compared with: %s", cmp.Or(c.Previous, "nothing, as it is the first of its schedule or list"))
	t.section("Newly failing", c.NewlyFailing, true)
	t.section("Newly failing tests", c.NewlyFailingTests, true)
	t.section("New concessions", c.NewConcessions, true)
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
	if before == nil {
		return verdictInBrief(after)
	}
	return verdictInBrief(before) + " -> " + verdictInBrief(after)
}

func verdictInBrief(verdict *coordinator.Verdict) string {
	text := string(cmp.Or(verdict.Status, "not ended"))
	if verdict.Cause != "" {
		text += " (" + string(verdict.Cause) + ")"
	}
	if verdict.Tests == protocol.TestsFailed || verdict.Tests == protocol.TestsTimeout {
		text += ", tests " + verdict.Tests
	}
	if verdict.Carried {
		text += ", carried"
	}
	return text
}

var digestForm = regexp.MustCompile(`^[0-9a-f]{32,}$`)

func shortDigest(text string) string {
	if digestForm.MatchString(text) {
		return text[:12]
	}
	return cmp.Or(text, "none")
}
