package rules

import (
	"regexp"
	"slices"
	"strings"

	"github.com/portyard/portyard/internal/base/tree"
	"github.com/portyard/portyard/protocol"
)

// x86Header matches the system headers that only x86 has, apart from those of intrinsics.
const x86Header = `\b(?:sys/(?:io|perm|vm86|reg|debugreg)|asm/(?:io|msr|mtrr|ldt|prctl|vsyscall|processor-flags))\.h`

var (
	missingX86Header = regexp.MustCompile(`(` + x86Header + `)(?:: No such|' file not found)`)
	x86Include       = regexp.MustCompile(`#[ \t]*include[ \t]*<` + x86Header + `>`)
	x86SystemCall    = regexp.MustCompile(`\b(?:(?:in|out)s?[bwl](?:_p)?|ioperm|iopl|vm86|modify_ldt|arch_prctl)\s*\(`)
)

// x86Headers leaves out a header that only x86 has, if the code does not use what it declares.
func x86Headers(b *failedBuild) []*draft {
	headers := captures(missingX86Header, b.errors)
	if len(headers) == 0 {
		return nil
	}
	for _, use := range b.findCode(x86SystemCall) {
		// A use under one of the project's options may be off, and the build will show it.
		if source := parseC(b.tree.Read(use.file)); len(macrosAround(source, use.line)) == 0 {
			return b.refuse(protocol.CauseUnsupportedArch, use, "%s) needs x86's I/O ports or segments", oneLine(use.message)).only()
		}
	}
	d := b.draft("Leave out %s on RISC-V", strings.Join(headers, ", ")).because("Only x86 has it, and the code uses nothing from it.")
	for _, name := range b.grep(tree.IsC, "include") {
		d.edit(name, func(text string) string { return replaceOnRISCV(text, replacements(text, x86Include, "")) })
	}
	return d.only()
}

const x86Target = `"[^"\n]*(?:sse|avx|mmx|bmi|popcnt|pclmul|aes|fma|sha|lzcnt|f16c|xsave|rdrnd|arch=)[^"\n]*"`

var (
	refusedTarget = anyOf(`attribute '_*target`, `(?i)target.* (?:attribute|pragma)`, `pragma GCC target`, `'target_clones'`, `multiversioning`)
	// targetMarks are what asks for x86 code in one function, and what is left without it.
	targetMarks = []*regexp.Regexp{
		regexp.MustCompile(`\b(?:gnu::)?_*target(?:_clones)?_*\s*\((?:\s*"[^"\n]*"\s*,)*\s*` + x86Target + `(?:\s*,\s*"[^"\n]*")*\s*\)`),
		regexp.MustCompile(`#[ \t]*pragma[ \t]+GCC[ \t]+target[ \t]*\(?\s*` + x86Target + `.*`),
		// A macro whose argument names the extension.
		regexp.MustCompile(`\b__attribute__\s*\(\(\s*_*target_*\s*\(\s*#?\w+\s*\)\s*\)\)`),
	}
)

// x86Attributes removes the marks that compile one function for an x86 extension.
func x86Attributes(b *failedBuild) []*draft {
	if !b.hasError(refusedTarget) {
		return nil
	}
	d := b.draft("Leave out x86 target attributes on RISC-V").because("They name extensions that only x86 has.")
	for _, name := range b.grep(tree.IsC, "target") {
		d.edit(name, func(text string) string {
			var changes []replacement
			for _, mark := range targetMarks {
				changes = append(changes, replacements(text, mark, "")...)
			}
			return replaceOnRISCV(text, changes)
		})
	}
	return d.only()
}

const x87Concession = "the x87's precision and exception masks are not set"

var (
	x87Macro    = regexp.MustCompile(`'(_FPU_\w+)' (?:undeclared|was not declared)`)
	x87Settings = strings.Fields("_FPU_EXTENDED _FPU_DOUBLE _FPU_SINGLE _FPU_RC_NEAREST " +
		"_FPU_MASK_IM _FPU_MASK_DM _FPU_MASK_ZM _FPU_MASK_OM _FPU_MASK_UM _FPU_MASK_PM")
)

// x87Control makes the x87's precision and exception bits zero, so that setting them leaves RISC-V's
// control register as it is. RISC-V rounds each operation to its own type, and never traps.
func x87Control(b *failedBuild) []*draft {
	sites := b.sites(x87Macro)
	if len(sites) == 0 {
		return nil
	}
	for _, s := range sites {
		if !slices.Contains(x87Settings, captures(x87Macro, s.message)[0]) {
			return b.refuse(protocol.CauseUnsupportedArch, s, "the code sets the x87's rounding mode, where fesetround is the portable way").only()
		}
	}
	d := b.draft("Ignore the x87's precision and exception settings").concede(x87Concession)
	for _, name := range x87Settings {
		if len(b.grep(tree.IsC, name)) > 0 {
			d.flags("-D" + name + "=0")
		}
	}
	return d.only()
}
