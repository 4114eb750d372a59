package rules

import (
	"slices"
	"strings"

	"github.com/portyard/portyard/internal/port/diagnose"
	"github.com/portyard/portyard/internal/sandbox"
	"github.com/portyard/portyard/protocol"
)

// remedy removes one reason why a program that builds behaves in another way than on x86. A difference
// seldom shows its reason, so a remedy edits each place where it may apply, and the twin decides.
type remedy struct {
	name, summary, reason string
	apply                 func(d *draft)
}

// remedies are in the order they are tried: those that the source seldom calls for come first.
var remedies = []remedy{
	cacheLine,
	{"word-size", "Count riscv64 among the 64-bit little-endian machines",
		"The code takes a machine that it does not list for 32-bit or big-endian.", joinByWordSize},
	{"machine-row", "Give riscv64 its own case in the build's table of machines",
		"The build scripts list machines by name, and their last case does not suit riscv64.", joinScriptTables},
	{"go-machine-list", "Add riscv64 to the Go code's lists of machines",
		"The code lists machines by name, and what it does for the others does not suit riscv64.", joinGoLists},
	{"x86-only-code", "Compile portable code on riscv64 too",
		"The code is compiled only for the machines that it lists, and holds nothing of theirs.", joinPortableCode},
	{"float-to-unsigned", "Convert negative floats to unsigned integers as x86 does",
		"C leaves this conversion undefined: x86 wraps around, and RISC-V gives 0.", wrapFloatCasts},
	{"signed-char", "Make char signed, as on x86", "", makeCharSigned},
	{"fused-multiply-add", "Round each product, as on x86", "", unfuse},
	{"unset-variables", "Start local variables as zero", "", zeroVariables},
}

// zeroVariables is for a crash on a variable that was never set, and that happens to be zero on x86.
func zeroVariables(d *draft) {
	if strings.Contains(d.from.Failure.Message, "SIGSEGV on riscv64") && len(d.Recipe.Toolchains) == 0 {
		d.flags("-ftrivial-auto-var-init=zero").concede("local variables start as zero: a program crashed without that, so it may read one that it has not set")
	}
}

// behaviourRules answer a difference from the twin, or a failed test.
var behaviourRules = func() (table []rule) {
	for _, r := range remedies {
		table = append(table, rule{r.name, r.propose, forRISCV})
	}
	return append(table, rule{"several-remedies", severalRemedies, forRISCV})
}()

func (r remedy) propose(b *failedBuild) []*draft {
	d := b.draft("%s", r.summary).because(r.reason).guess()
	r.apply(d)
	return d.only()
}

// severalRemedies is for faults that spoil the same output, so that mending one alone shows no gain.
func severalRemedies(b *failedBuild) []*draft {
	var needed []remedy
	for _, r := range remedies {
		if r.propose(b)[0].changed() {
			needed = append(needed, r)
		}
	}
	// Each pair is tried while there are few, which keeps needless edits out of the patch.
	const mostForPairs = 4
	var drafts []*draft
	for i := 0; i < len(needed) && len(needed) > 2 && len(needed) <= mostForPairs; i++ {
		for _, second := range needed[i+1:] {
			drafts = append(drafts, b.together(needed[i], second))
		}
	}
	if len(needed) > 1 {
		drafts = append(drafts, b.together(needed...))
	}
	return drafts
}

func (b *failedBuild) together(all ...remedy) *draft {
	d := b.draft("").guess()
	var summaries, reasons []string
	for _, r := range all {
		r.apply(d)
		summaries, reasons = append(summaries, r.summary), append(reasons, r.reason)
	}
	d.Summary = strings.Join(summaries, ". ")
	return d.because(oneLine(strings.Join(reasons, " ")))
}

// unbuiltTests are the causes which show that tests did not get as far as running.
var unbuiltTests = []protocol.Cause{
	protocol.CauseCompile, protocol.CauseLink, protocol.CauseMissingTool, protocol.CauseMissingDep, protocol.CauseX86Flags,
	protocol.CauseIntrinsics, protocol.CauseAssembly, protocol.CauseNewerCompiler, protocol.CauseLibc, protocol.CauseGoModule,
	protocol.CauseCrate, protocol.CauseAutotools, protocol.CauseUnsupportedArch,
}

// rulesFor returns the rules that answer the failure. Tests that could not be built are a failed build.
func (b *failedBuild) rulesFor() []rule {
	if cause := b.Failure.Cause; cause != protocol.CauseBehavesDifferently && cause != protocol.CauseTestsFailed {
		return catalogue
	}
	var table []rule
	inTests := b.Failure.Cause == protocol.CauseTestsFailed ||
		slices.ContainsFunc(b.Differences, func(d protocol.Difference) bool { return d.Kind == protocol.DifferenceTest })
	if shown := diagnose.Step(b.Output, sandbox.Exit{Code: 2}); inTests && slices.Contains(unbuiltTests, shown.Cause) {
		table, b.Failure.Cause, b.Failure.Message = catalogue, shown.Cause, shown.Message
	}
	if b.LikeTwin {
		return table
	}
	return slices.Concat(table, behaviourRules)
}
