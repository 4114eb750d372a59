package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/portyard/portyard/internal/base/plain"
	"github.com/portyard/portyard/internal/evidence"
	"github.com/portyard/portyard/protocol"
)

// Report returns the account of one port, in Atesor's sections, with its counters last. The trace may be nil.
func Report(port Port, trace []protocol.Event) []byte {
	var report page
	report.para("# RISC-V Porting Report: %s", text(port.Job.Name))
	writeVerdict(&report, port)
	writeSummary(&report, port)
	writeTwin(&report, port.Result.Twin)
	writeVerification(&report, port)
	writeTests(&report, port)
	writePerformance(&report, port)
	writeBuildSystem(&report, port)
	writeFindings(&report, port.Result.Survey.Findings)
	writePatches(&report, port.recipe().Patches)
	writeErrors(&report, port)
	report.para("## Recommendations")
	report.bullets(recommendations(port)...)
	writeMetrics(&report, port, trace)
	return report.bytes()
}

// statusText is the verdict in Atesor's words, unless its SUCCESS would hide a fault.
func statusText(port Port) string {
	switch tests := port.tests(); {
	case port.Result.Cause == protocol.CauseBehavesDifferently:
		return "NOT VERIFIED (it builds, and behaves differently from the amd64 build)"
	case port.Built() && evidence.TestsFail(tests.Status):
		return "BUILT, but " + evidence.Tests(tests.Status, tests.Counts)
	case port.Result.Status == protocol.StatusPass:
		return "SUCCESS (riscv64 output verified)"
	case port.Result.Status == protocol.StatusUnverified:
		return "SUCCESS, NOT VERIFIED (no riscv64 output proven)"
	default:
		return port.buildStatus()
	}
}

// writeVerdict opens the report with the verdict, and its evidence or its error.
func writeVerdict(report *page, port Port) {
	tests, verdict := port.tests(), string(port.Result.Status)
	if port.Job.State != protocol.JobDone {
		verdict = "No verdict yet"
	}
	if cause := port.Result.Cause; cause != "" {
		verdict += " (" + string(cause) + ")"
	}
	lead := evidence.Join("**"+text(verdict)+"**", text(evidence.Tests(tests.Status, tests.Counts))) + "."
	if level := port.Evidence(); level != "" {
		lead += fmt.Sprintf(" Evidence: **%s**, which means that %s.", text(string(level)), evidence.Meaning(level))
	}
	report.para("%s", lead)
	if message := port.message(); message != "" {
		report.block("text", plain.Cut(message, 2000))
	}
	writeModelNotice(report, port)
}

// RevisionKind says what a source's revision is.
func RevisionKind(source protocol.Source) string {
	switch source.Kind {
	case protocol.SourceArchive, protocol.SourceDebian:
		return "SHA-256"
	case protocol.SourceFolder:
		return "content hash"
	default:
		return "commit"
	}
}

// SourceText names a source's release, where its file or ref tells, and its revision.
func SourceText(source protocol.Source) string {
	if source.Revision == "" {
		return "not resolved"
	}
	if source.Commit != "" {
		return fmt.Sprintf("a clean checkout of commit %.12s", source.Commit)
	}
	release := cmp.Or(source.Filename, source.Ref)
	if release == source.Revision {
		release = ""
	}
	return evidence.Join(release, fmt.Sprintf("%s %.12s", RevisionKind(source), source.Revision))
}

func writeSummary(report *page, port Port) {
	job := port.Job
	target := text(string(job.Target))
	if job.EmulatedBoard {
		target += " (the board is itself emulated)"
	}
	items := []string{
		field("Status", statusText(port)),
		field("Target", target),
		field("Platform", text(string(job.Platform))),
		field("Repository", code(port.url())),
		field("Source", text(SourceText(port.Result.Source))),
		field("Generated", port.ended().Format(time.RFC3339)),
		field("Run", code(job.Run)),
	}
	if node := cmp.Or(job.Node, port.Result.Node); node != "" {
		items = append(items, field("Node", text(node)))
	}
	if cause := port.Result.Cause; cause != "" {
		items = append(items, field("Cause", text(string(cause))+": "+text(port.message())))
	}
	if port.reused() {
		items = append(items, field("Cached", "nothing was built; the result is that of job "+code(job.From)))
	}
	report.para("## Executive Summary")
	report.bullets(items...)
}

func (p Port) message() string {
	if p.Result.Failure != nil {
		return p.Result.Failure.Message
	}
	return p.Job.Message
}

func countCommands(trace []protocol.Event) int {
	count := 0
	for _, event := range trace {
		if event.Kind == protocol.EventCommand {
			count++
		}
	}
	return count
}

func (p Port) keptRepairs() int {
	return len(slices.DeleteFunc(slices.Clone(p.Result.Repairs), func(repair protocol.Repair) bool { return !repair.Kept }))
}

func writeMetrics(report *page, port Port, trace []protocol.Event) {
	job := port.Job
	rows := [][]string{
		{"Build Status", port.buildStatus()},
		{"Total Duration", fmt.Sprintf("%.2fs", job.DurationSeconds)},
		{"Attempts", strconv.Itoa(job.Attempts)},
		{"Repairs Kept", strconv.Itoa(port.keptRepairs())},
		{"API Calls", strconv.Itoa(job.Usage.Calls)},
		{"Scripted Operations", strconv.Itoa(countCommands(trace))},
		{"LLM Tokens (in/out)", fmt.Sprintf("%d / %d", job.Usage.TokensIn, job.Usage.TokensOut)},
		{"Cost (USD)", fmt.Sprintf("$%.4f", job.Usage.CostUSD)},
	}
	if !port.reused() {
		for _, phase := range port.Result.Phases {
			rows = append(rows, []string{"Time in " + text(phase.Name), fmt.Sprintf("%.2fs", phase.Seconds)})
		}
	}
	report.para("## Metrics")
	report.para("Attempts counts the repairs that a model was asked for. Rules repair without one.")
	report.table([]string{"Metric", "Value"}, rows)
}

func writeVerification(report *page, port Port) {
	verification := port.verification()
	counts, verdict := verification.Counts, text(verification.Status)
	if port.Result.Verification == nil {
		verdict = "not reached"
	}
	report.para("## Artifact Verification")
	report.bullets(
		field("Verdict", verdict),
		field("Reason", text(verification.Reason)),
		field("Source "+RevisionKind(port.Result.Source), code(port.Result.Source.Revision)),
		field("Programs loaded", strconv.Itoa(verification.Loaded)))
	kinds := []struct {
		title     string
		artifacts []protocol.Artifact
		count     int
	}{
		{"riscv64 outputs", verification.RISCV64, counts.RISCV64},
		{"Other-arch outputs", verification.Foreign, counts.Foreign},
		{"Committed foreign files", verification.PrebuiltForeign, counts.PrebuiltForeign},
		{"Firmware, BPF and wasm outputs", verification.Other, len(verification.Other)},
	}
	var rows [][]string
	for _, kind := range kinds {
		rows = append(rows, []string{kind.title, strconv.Itoa(kind.count)})
	}
	report.table([]string{"Kind", "Count"}, rows)
	for _, kind := range kinds {
		if len(kind.artifacts) > 0 {
			report.para("**%s:**", kind.title)
			writeArtifacts(report, port, kind.artifacts, kind.count)
		}
	}
	writeList(report, "**ABI warnings:**", first(verification.ABIWarnings, maxListed))
	writeList(report, "**Expected but not produced:**", first(verification.ExpectedMissing, maxListed))
}

func writeList(report *page, title string, items []string) {
	if len(items) > 0 {
		report.para("%s", title)
		report.bullets(each(items, text)...)
	}
}

func writeTests(report *page, port Port) {
	tests := port.tests()
	items := []string{field("Result", text(tests.Status))}
	if tests.Counts != (protocol.TestCounts{}) {
		items = append(items, field("Cases", text(evidence.Tests(tests.Status, tests.Counts))))
	}
	if tests.Command != "" {
		items = append(items, field("Command", fmt.Sprintf("%s (exit code %d, %.1fs)", code(tests.Command), tests.ExitCode, tests.DurationSeconds)))
	}
	if tests.Reason != "" {
		items = append(items, field("Reason", text(tests.Reason)))
	}
	if port.Spec.Options.RequireTests {
		items = append(items, "This run had `--require-tests`, so the result did gate the port.")
	} else if tests.Counts.OnlyRISCV > 0 {
		items = append(items, "A test that fails only on RISC-V does gate the port.")
	}
	report.para("## Package Tests (not gating)")
	report.bullets(items...)
	report.bullets(each(first(port.FailedTests(), maxListed), func(test protocol.TestCase) string {
		return code(test.Name) + " " + evidence.Fails(test.Fails)
	})...)
	if tests.OutputTail != "" {
		report.block("text", plain.Tail(tests.OutputTail, 1500))
	}
}

func buildTools(port Port) []string {
	tools := port.Result.Environment.Tools
	return each(slices.Sorted(maps.Keys(tools)), func(name string) string { return name + " " + tools[name] })
}

func writeBuildSystem(report *page, port Port) {
	recipe := port.recipe()
	report.para("## Build System Analysis")
	report.para("%s", field("Build System", text(cmp.Or(recipe.BuildSystem, port.Result.Survey.BuildSystem, "unknown"))))
	for _, phase := range phasesOf(recipe) {
		report.para("**%s**", text(phase.Name))
		report.block("bash", strings.Join(phase.Commands, "\n"))
	}
	report.para("### Dependencies")
	report.bullets(
		field("Build Tools", cmp.Or(text(strings.Join(buildTools(port), ", ")), "none recorded")),
		field("System Packages", cmp.Or(text(strings.Join(recipe.Packages, ", ")), "none beyond the image")))
}

func writeFindings(report *page, findings []protocol.Finding) {
	if len(findings) == 0 {
		return
	}
	report.para("## Architecture-Specific Code")
	report.para("The source has %s.", plain.Count(len(findings), "finding"))
	for _, finding := range first(findings, 5) {
		report.para("%s: %s, %s", code(fmt.Sprintf("%s:%d", finding.File, finding.Line)), text(finding.Kind), text(finding.Severity))
		report.block("", finding.Snippet)
	}
}

func writePatches(report *page, patches []protocol.Patch) {
	if len(patches) > 0 {
		report.para("## Patches Applied")
	}
	for index, patch := range patches {
		report.para("### Patch %d: %s", index+1, text(patch.Title))
		report.para("%s", strings.TrimSpace("Origin: "+text(string(patch.Origin))+". "+text(patch.Reason)))
		report.block("diff", shownDiff(patch.Diff))
	}
}

func writeErrors(report *page, port Port) {
	history := errorHistory(port)
	if len(history) > 0 {
		report.para("## Error Resolution History")
	}
	for index, entry := range history {
		report.para("### Error %d: %s (%s)", index+1, entry.Category, text(string(entry.Cause)))
		report.block("text", plain.Cut(entry.Message, 300))
		report.para("%s", text(entry.Resolution))
	}
	if failure := port.Result.Failure; failure != nil && failure.Excerpt != "" {
		report.para("The log around the last error:")
		report.block("text", plain.Cut(failure.Excerpt, 4000))
	}
}
