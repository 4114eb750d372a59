package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/portyard/portyard/internal/base/plain"
	"github.com/portyard/portyard/internal/evidence"
	"github.com/portyard/portyard/internal/port/recipe"
	"github.com/portyard/portyard/internal/source"
	"github.com/portyard/portyard/protocol"
)

// maxReported is how many differences and test cases a bug report shows.
const maxReported = 5

// ConcernsUpstream reports whether a port has a failure or a patch that its authors should hear of.
func ConcernsUpstream(port Port) bool {
	return port.Result.Recipe != nil && (port.Result.Cause.Blame() == protocol.BlamePackage ||
		port.Built() && (len(port.recipe().Patches) > 0 || evidence.TestsFail(port.tests().Status)))
}

// Upstream returns the title and the Markdown of a bug report for the package's own tracker. Bisection may be nil.
func Upstream(port Port, bisection *protocol.Bisection) (title, body string) {
	result, found := port.Result, bisection != nil && bisection.Outcome == protocol.BisectFound
	// The patches are the remedy only if nothing fails with them.
	mended := result.Status == protocol.StatusPass && !evidence.TestsFail(port.tests().Status)
	switch {
	case mended:
		title = "Patches for riscv64"
	case result.Cause == protocol.CauseBehavesDifferently:
		title = "Behaves differently on riscv64"
	case evidence.TestsFail(port.tests().Status):
		title = "Tests fail on riscv64"
	default:
		title = "Does not build on riscv64"
	}
	var report page
	machine := "under QEMU's user-mode emulation"
	if port.Job.Target == protocol.TargetNative && !result.EmulatedBoard {
		machine = "on RISC-V hardware"
	} else if port.Job.Target == protocol.TargetNative {
		machine = "in a virtual machine"
	}
	report.para("Seen with %s at %s, on %s for riscv64, %s.",
		text(port.Job.Name), code(result.Source.CommitOrRevision()), port.Job.Platform, machine)
	if tools := buildTools(port); len(tools) > 0 {
		report.para("Tools: %s.", strings.Join(tools, ", "))
	}
	if found {
		title += fmt.Sprintf(" since %.12s", bisection.FirstBad)
		report.para("The first bad commit is %s (%s).", bisection.FirstBad, text(bisection.Subject))
	} else if bisection != nil {
		report.para("By bisection, %s.", text(bisection.Headline()))
	}
	report.para("%s", amd64Sentence(result.Twin, mended))
	report.para("## The error")
	writeUpstreamErrors(&report, port, mended)

	plan := port.recipe().Clone()
	if mended {
		plan.Patches = nil
	}
	result.Recipe = &plan
	report.para("## To reproduce")
	report.para("Run this as root on a riscv64 machine, or in a riscv64 container, of %s.", port.Job.Platform)
	if source.IsLocal(result.Source.URL) {
		// A path on the porter's machine is of no use to others.
		result.Source = protocol.Source{Kind: protocol.SourceFolder, URL: "path/to/source"}
		report.para("Give it the source at that revision as its argument.")
	}
	report.para("<details><summary>build.sh</summary>")
	report.block("sh", recipe.Standalone(result))
	report.para("</details>")
	if tests := port.tests(); evidence.TestsFail(tests.Status) {
		report.para("Then run %s in the built tree.", code(tests.Command))
	}
	if series := PatchSeries(port, DefaultAuthor); len(series) > 0 {
		report.para("## Patches")
		if !mended {
			report.para("The script applies these. The error above remains with them.")
		}
		for _, mail := range series {
			report.block("diff", string(mail.Content))
		}
	}
	return title, string(report.bytes())
}

// amd64Sentence says only what a twin showed.
func amd64Sentence(twin *protocol.Twin, mended bool) string {
	switch {
	case twin == nil:
		return "It was not tried on amd64."
	case twin.Status == protocol.TwinUnavailable:
		return "It could not be shown to work on amd64: " + text(twin.Note)
	case twin.Status == protocol.TwinAlike && !mended:
		return "The same source fares no better on amd64, so this is not particular to RISC-V."
	case twin.Note != "":
		return "On amd64 it builds, with a caveat: " + text(twin.Note)
	}
	return "On amd64, with the same release of the distribution, the same source is fine."
}

func writeUpstreamErrors(report *page, port Port, mended bool) {
	shown := func(output string) { report.block("text", plain.Text(output)) }
	differences := cmp.Or(port.Result.Twin, &protocol.Twin{}).Differences
	switch failure, tests := port.Result.Failure, port.tests(); {
	case mended:
		for _, patch := range port.recipe().Patches {
			shown(cmp.Or(patch.Error, patch.Reason, patch.Title))
		}
	case port.Result.Cause == protocol.CauseBehavesDifferently && len(differences) > 0:
		for _, d := range first(differences, maxReported) {
			report.para("%s gives:", code(d.Subject))
			shown(fmt.Sprintf("riscv64: %s\n%s\namd64: %s\n%s", d.RISCV64.Outcome, d.RISCV64.Output, d.AMD64.Outcome, d.AMD64.Output))
		}
	case evidence.TestsFail(tests.Status):
		failed := slices.DeleteFunc(slices.Clone(tests.Cases()), func(c protocol.TestCase) bool { return c.Status != protocol.TestsFailed })
		report.bullets(each(first(failed, maxReported), func(c protocol.TestCase) string { return code(c.Name) + " fails." })...)
		shown(cmp.Or(tests.OutputTail, tests.Reason))
	case failure != nil:
		if failure.Command != "" {
			report.para("From %s:", code(failure.Command))
		}
		shown(cmp.Or(failure.Excerpt, failure.Message))
	}
}
