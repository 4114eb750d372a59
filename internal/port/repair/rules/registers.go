package rules

import (
	"regexp"
	"slices"

	"github.com/portyard/portyard/protocol"
)

// contextRegisters use the places of pc, ra, sp and s0, whose names depend on feature macros.
var contextRegisters = []struct {
	pattern *regexp.Regexp
	with    string
}{
	{regexp.MustCompile(`\b(?:uc_mcontext\.(?:__)?pc\b|uc_mcontext\.gregs\s*\[\s*REG_[ER]IP\s*\])`), "uc_mcontext.__gregs[0]"},
	{regexp.MustCompile(`\b(?:uc_mcontext\.sp\b|uc_mcontext\.gregs\s*\[\s*REG_[ER]SP\s*\])`), "uc_mcontext.__gregs[2]"},
	{regexp.MustCompile(`\buc_mcontext\.(?:regs\[29\]|gregs\s*\[\s*REG_[ER]BP\s*\])`), "uc_mcontext.__gregs[8]"},
	{regexp.MustCompile(`\buc_mcontext\.regs\[30\]`), "uc_mcontext.__gregs[1]"},
	{regexp.MustCompile(`(\buc_mcontext\.|\.|->)gregs\b`), "${1}__gregs"},
	{regexp.MustCompile(`(sigcontext\s*\*\s*\)\s*&?[\w>.-]+\s*\)|\b(?:sc|scp|ctx|context))->[er]ip\b`), "$1->gregs[0]"},
	{regexp.MustCompile(`\bREG_[ER]IP\b`), "0 /* pc */"},
	{regexp.MustCompile(`\bREG_[ER]SP\b`), "2 /* sp */"},
	{regexp.MustCompile(`\bREG_[ER]BP\b`), "8 /* s0 */"},
}

var (
	// These depend on x86's instruction lengths, calling convention or frame layout.
	x86OnlyContext = anyOf(`\bREG_(?:[ER](?:[A-D]X|[SD]I)|R\d+|ERR|TRAPNO|EFL|CR2|CSGSFS)\b`, `\bgregs\s*\[\s*\d`,
		`(?:REG_[ER][IS]P\s*\]|uc_mcontext\.(?:pc|sp))\s*(?:[-+]=|\+\+|--)`, `(?:REG_[ER]IP\s*\]|->[er]ip)\s*[-+]\s*[=+\d]`)
	framePointer = regexp.MustCompile(`REG_[ER]BP|uc_mcontext\.regs\[29\]`)
	frameWalk    = regexp.MustCompile(`(?i)\b\w*(?:[bf]p|frame)\w*\)?\s*(?:\[\s*[01]\s*\]|->|\+\s*[18]\b)`)
)

// savedRegisters ports reads of the program counter, the stack pointer and the frame pointer in a
// signal context. It returns nothing for code that does more with them.
func savedRegisters(text string) []replacement {
	if unportableContext(text) >= 0 {
		return nil
	}
	var changes []replacement
	for _, register := range contextRegisters {
		for _, change := range replacements(text, register.pattern, register.with) {
			if !slices.ContainsFunc(changes, func(c replacement) bool { return c.start < change.end && change.start < c.end }) {
				changes = append(changes, change)
			}
		}
	}
	return changes
}

// unportableContext returns the offset of a use of saved registers that RISC-V has no match for, or -1.
func unportableContext(text string) int {
	source, code := parseC(text), blankComments(text)
	uses := x86OnlyContext.FindAllStringIndex(code, -1)
	if frameWalk.MatchString(code) {
		uses = append(uses, framePointer.FindAllStringIndex(code, -1)...)
	}
	for _, at := range uses {
		if !source.skips(lineAt(text, at[0])) {
			return at[0]
		}
	}
	return -1
}

var (
	x86Register   = anyOf(`'REG_(?:[ER]\w\w|R\d+|TRAPNO)'`, `no member named '?gregs'`, `sigcontext' has no member named '[er]ip'`)
	riscvRegister = regexp.MustCompile(`\bREG_(?:PC|RA|SP|TP|S[012]|A0|NARGS)\b`)
	macroClash    = anyOf(`expected .* before numeric constant`, `"REG_\w+" redefined`)
	ucontextUse   = regexp.MustCompile(`(?m)^(\S+?):(\d+):\d+: note: in expansion of macro '(REG_\w+)'`)
)

// registerNames ports reads of x86's saved registers, and frees the names that RISC-V's headers take.
func registerNames(b *failedBuild) []*draft {
	ported := b.draft("Read RISC-V's saved registers").because("A signal context has other registers on each machine.")
	for _, name := range filesOf(b.sites(x86Register)) {
		text := b.tree.Read(name)
		if at := unportableContext(text); at >= 0 {
			return b.refuse(protocol.CauseUnsupportedArch, site{file: name, line: lineAt(text, at)},
				"the signal handler depends on x86's registers, instruction lengths or frame layout").only()
		}
		changes := slices.DeleteFunc(savedRegisters(text), func(c replacement) bool { return inCondition(text, c.start) })
		ported.write(name, replaceOnRISCV(text, changes))
	}
	clashes := b.sites(macroClash)
	if b.hasError(macroClash) {
		// The compiler places the error in the system's header, and the use in a note.
		for _, match := range ucontextUse.FindAllStringSubmatch(b.Output, 50) {
			clashes = append(clashes, b.siteAt(match[1], match[2], match[3])...)
		}
	}
	freed := b.draft("Free the REG_ names that RISC-V's ucontext.h defines").because("On RISC-V, signal.h defines REG_SP, REG_A0 and others as macros.")
	freed.editSites(clashes, func(source *cSource, at int, _ site) {
		for _, name := range addNew(nil, riscvRegister.FindAllString(source.lines[at], -1)...) {
			source.lines[at] = "#if defined(__riscv)\n#undef " + name + "\n#endif\n" + source.lines[at]
		}
	})
	return []*draft{ported, freed}
}
