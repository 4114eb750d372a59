package console

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/portyard/portyard/internal/base/plain"
	"github.com/portyard/portyard/internal/base/shellword"
	"github.com/portyard/portyard/internal/report"
	"github.com/portyard/portyard/protocol"
)

const (
	maxDetailWidth   = 90
	maxNamesPerCause = 8
	maxExcerptLines  = 15
	// maxWaitingRows is how many waiting jobs get a row each; more are grouped by reason.
	maxWaitingRows = 20
)

// TallyLine sums a run up in one line.
func TallyLine(summary report.Summary) string {
	line := report.Tally(summary.Tally)
	if !summary.FinishedAt.IsZero() {
		line += " in " + plain.Seconds(summary.DurationSeconds)
	}
	if summary.Usage.Calls > 0 {
		line += fmt.Sprintf(", $%.4f for %s", summary.Usage.CostUSD, plain.Count(summary.Usage.Calls, "LLM call"))
	}
	if proof := summary.Proof(); proof != "" {
		line += "; " + proof
	}
	return line
}

// Results gives the table of jobs, the failures by cause, and the tally. MoreWaiting counts,
// by reason, the waiting jobs that have no row.
func Results(screen Screen, summary report.Summary, moreWaiting map[string]int) string {
	var text strings.Builder
	listed, waiting := summary.Results, ""
	if summary.Tally.Waiting > maxWaitingRows {
		listed, waiting = slices.DeleteFunc(slices.Clone(listed), isWaiting), formatWaiting(listed, moreWaiting)
	}
	if len(listed) > 0 {
		text.WriteString(formatJobs(screen, listed))
	}
	text.WriteString(waiting)
	groups := report.GroupFailures(summary.Results)
	if len(groups) == 1 && len(groups[0].Rows) == 1 {
		writeFailure(&text, groups[0].Rows[0])
	} else if len(groups) > 0 {
		text.WriteString("\nFailures by cause:\n" + formatCauses(groups))
	}
	text.WriteString(formatBlockers(summary))
	for _, row := range summary.Results {
		for _, concession := range row.Concessions {
			fmt.Fprintf(&text, "Concession in %s: %s\n", plain.Line(row.Name), plain.Line(concession))
		}
	}
	fmt.Fprintf(&text, "\n%s\n", TallyLine(summary))
	if len(groups) > 0 {
		fmt.Fprintf(&text, "Read a log with `portyard logs %s %s`.\n", summary.Run, jobArguments(groups[0].Rows[0], summary.Results))
	}
	return text.String()
}

// jobArguments names one job on a command line, with no more flags than it takes.
func jobArguments(job report.Row, all []report.Row) string {
	arguments := shellword.Quote(plain.Line(job.Name))
	differs := func(in func(report.Row) bool) bool {
		return slices.ContainsFunc(all, func(other report.Row) bool { return other.Name == job.Name && in(other) })
	}
	if differs(func(other report.Row) bool { return other.Platform != job.Platform }) {
		arguments += " --platform " + string(job.Platform)
	}
	if differs(func(other report.Row) bool { return other.Target != job.Target }) {
		arguments += " --target " + string(job.Target)
	}
	if job.Core != "" && differs(func(other report.Row) bool { return other.Target == job.Target && other.Core != job.Core }) {
		arguments += " --core " + shellword.Quote(plain.Line(job.Core))
	}
	return arguments
}

func isWaiting(row report.Row) bool {
	return row.State == protocol.JobPending || row.State == protocol.JobQueued
}

// formatWaiting gives one line to each reason for waiting.
func formatWaiting(rows []report.Row, more map[string]int) string {
	names := map[string][]string{}
	for _, row := range rows {
		if isWaiting(row) {
			if row.WaitsFor != nil {
				row.Name += " (for " + strings.Join(row.WaitsFor, ", ") + ")"
			}
			names[row.Waiting] = append(names[row.Waiting], row.Name)
		}
	}
	var text strings.Builder
	text.WriteString("\nWaiting:\n")
	for _, reason := range slices.Sorted(maps.Keys(names)) {
		listed := plain.Cut(plain.Line(strings.Join(names[reason], ", ")), maxDetailWidth)
		fmt.Fprintf(&text, "  %s (%d)\n    %s\n", plain.Line(reason), len(names[reason])+more[reason], listed)
	}
	return text.String()
}

// formatBlockers says which entries are best mended first.
func formatBlockers(summary report.Summary) string {
	if len(summary.Blockers) == 0 {
		return ""
	}
	text := "\nBlocking other packages:\n"
	for _, blocker := range summary.Blockers {
		text += fmt.Sprintf("  %s blocks %s\n", plain.Line(blocker.Name), plain.Count(blocker.Packages, "package"))
	}
	return text
}

func formatJobs(screen Screen, rows []report.Row) string {
	cells := make([][]string, len(rows))
	for index, row := range rows {
		duration := ""
		if row.DurationSeconds > 0 {
			duration = plain.Seconds(row.DurationSeconds)
		}
		cells[index] = []string{string(row.Status), row.Name, row.Where, duration, plain.Cut(row.Detail(), maxDetailWidth)}
	}
	lines := strings.SplitAfter(Table([]string{"STATUS", "PACKAGE", "PLATFORM", "TIME", "DETAILS"}, cells), "\n")
	for index, row := range rows {
		lines[index+1] = screen.statusLine(strings.TrimSuffix(lines[index+1], "\n"), row.Status) + "\n"
	}
	return strings.Join(lines, "")
}

func writeFailure(text *strings.Builder, row report.Row) {
	fmt.Fprintf(text, "\n%s: %s\n", plain.Line(row.Name), plain.Cut(plain.Text(row.Message), 2000))
	if excerpt := strings.TrimSpace(row.Excerpt); excerpt != "" && excerpt != row.Message {
		lines := strings.Split(plain.Text(strings.TrimRight(row.Excerpt, "\n")), "\n")
		for _, line := range lines[:min(len(lines), maxExcerptLines)] {
			text.WriteString("  | " + plain.Cut(line, 200) + "\n")
		}
	}
}

func formatCauses(groups []report.Failures) string {
	var text strings.Builder
	for _, group := range groups {
		blame := ""
		if party := group.Cause.Blame(); party != protocol.BlamePackage && party != protocol.BlameNobody {
			blame = fmt.Sprintf(", the %s's fault", party)
		}
		fmt.Fprintf(&text, "  %s (%d%s)\n", plain.Line(string(group.Cause)), len(group.Rows), blame)
		for _, row := range group.Rows[:min(len(group.Rows), maxNamesPerCause)] {
			fmt.Fprintf(&text, "    %s (%s): %s\n", plain.Line(row.Name), row.Where, plain.Cut(plain.Line(row.Message), 400))
			for _, difference := range row.Differences[:min(len(row.Differences), 1)] {
				for _, line := range bothSides(difference) {
					text.WriteString("      " + line + "\n")
				}
			}
		}
		if more := len(group.Rows) - maxNamesPerCause; more > 0 {
			fmt.Fprintf(&text, "    and %d more\n", more)
		}
	}
	return text.String()
}

// bothSides gives one line to each machine's part in a difference.
func bothSides(difference protocol.Difference) []string {
	side := func(behaviour protocol.Behaviour) string {
		return strings.TrimSuffix(plain.Cut(plain.Line(behaviour.Outcome+": "+behaviour.Output), 200), ":")
	}
	return []string{"riscv64: " + side(difference.RISCV64), "amd64: " + side(difference.AMD64)}
}

// Places names the files of a single port, or the folders of many.
func Places(writer *report.Writer, rows []report.Row) string {
	var places []string
	add := func(label, path string) {
		if place := fmt.Sprintf("%-8s %s\n", label+":", path); path != "" && path != "." && !slices.Contains(places, place) {
			places = append(places, place)
		}
	}
	packed := false
	for _, row := range rows {
		if len(rows) == 1 {
			add("Build", row.Files.Tree)
			add("Recipe", row.Files.Guide)
			add("Report", row.Files.Report)
			add("Zip", row.Zip)
		} else {
			add("Builds", filepath.Dir(row.Files.Tree))
			add("Reports", filepath.Dir(row.Files.Report))
			add("Zips", filepath.Dir(row.Zip))
		}
		packed = packed || row.Zip != "" || row.Files.Tree != ""
	}
	add("Run", writer.Home.ShownRun(writer.Run))
	if !packed && slices.ContainsFunc(rows, func(row report.Row) bool { return row.Files.Guide != "" }) {
		places = append(places, fmt.Sprintf("For the built files, use `portyard fetch %s PKG`, or --package.\n", writer.Run))
	}
	return strings.Join(places, "")
}
