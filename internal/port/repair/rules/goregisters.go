package rules

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/portyard/portyard/protocol"
)

var (
	missingRegister = regexp.MustCompile(`([\w.]+)\.(\w+) undefined \(type \*?"?(?:\S+/)?(syscall|unix)"?\.PtraceRegs has no`)
	// steersTracee matches code that relies on a machine's instructions, or on a single step, which riscv64 lacks.
	steersTracee = regexp.MustCompile(`Ptrace(?:Poke|Peek|SetRegs|SingleStep)|PTRACE_(?:POKE|PEEK|SETREG|SINGLESTEP)`)
)

// goRegisters reads a traced process's program counter through the method that every machine has.
// Any other register has a role of its own on each machine, and QEMU has no ptrace to show a wrong guess.
func goRegisters(b *failedBuild) []*draft {
	sites := b.sites(missingRegister)
	isGo := func(name string) bool { return path.Ext(name) == ".go" && !strings.Contains("/"+name, "/vendor/") }
	steers := len(sites) > 0 && slices.ContainsFunc(b.tree.Files(), func(name string) bool {
		return isGo(name) && steersTracee.MatchString(b.tree.Read(name))
	})
	d := b.draft("Read the program counter with PtraceRegs.PC").because("The field has another name on each machine.")
	for _, s := range sites {
		match := missingRegister.FindStringSubmatch(s.message)
		// Older releases of package unix read registers in a way that riscv64 lacks.
		if match[2] != "Rip" || match[3] != "syscall" || steers {
			return b.refuse(protocol.CauseUnsupportedArch, s, "%s is another machine's register, and riscv64 differs in its system calls' "+
				"numbers and registers, its breakpoints and its lack of single steps", match[2]).only()
		}
		field := regexp.MustCompile(`\b` + regexp.QuoteMeta(match[1]) + `\.Rip\b`)
		d.edit(s.file, func(text string) string {
			lines := strings.SplitAfter(text, "\n")
			if s.line >= 1 && s.line <= len(lines) {
				lines[s.line-1] = field.ReplaceAllLiteralString(lines[s.line-1], match[1]+".PC()")
			}
			return strings.Join(lines, "")
		})
	}
	return d.only()
}
