package rules

import (
	"regexp"
	"slices"
	"strings"
)

var (
	archError = anyOf(`#error`, `intrin\.h`, `cpuid\.h`, `sys/io\.h`, `'_?_(?:mm\d*_|m\d+|MM_|builtin_ia32|builtin_cpu|rdtsc)`,
		`'asm'`, `unrecognized opcode`, `REG_[ER]\w\w`, `'mcontext_t'`, `gregs`)
	otherArch = regexp.MustCompile(`(?i)aarch64|arm|ppc|powerpc|mips|s390|sparc|alpha|ia64|loongarch|hppa`)
	anyArch   = regexp.MustCompile(otherArch.String() + `|x86|amd64|i386`)
	ownCode   = regexp.MustCompile(`(?i)\b_*asm_*\b|neon|altivec|intrin|_mm_|#\s*error|big_?endian|\bMSB|uc_mcontext|` +
		`\bv\w+q_[usf]\d+|__builtin_(?:ia32|aarch64|arm|ppc)|windows\.h`)
	archInBody = regexp.MustCompile(`(?i)(?:\b|_)(?:aarch64|arm(?:64)?|x86(?:_64)?|amd64|x64|ppc\w*|mips\w*|s390x?|sparc\w*|alpha|ia64)(?:\b|_)`)
	// models are the machines most like riscv64: 64-bit and little-endian.
	models = []*regexp.Regexp{
		regexp.MustCompile(`(?i)aarch64|arm64`), regexp.MustCompile(`(?i)loongarch|alpha|ia64`), regexp.MustCompile(`(?i)x86_64|amd64`),
	}
)

// archGuard sends RISC-V down a path that the code already has for other machines.
func archGuard(b *failedBuild) []*draft {
	sites := b.sites(archError)
	return b.draft("Take the portable path on RISC-V").because("The code assumes x86 on any machine that it does not list.").guess().
		editSites(sites, func(source *cSource, _ int, s site) {
			for _, chain := range source.chains {
				at := slices.IndexFunc(chain, func(b branch) bool { return b.holds(s.line) })
				if at < 0 {
					continue
				}
				if strings.Contains(strings.Join(source.lines[chain[0].start:chain[len(chain)-1].bodyStart], ""), "__riscv") || addToChain(source, chain, at) {
					return
				}
			}
		}).only()
}

// addToChain keeps RISC-V out of the branch that failed.
func addToChain(source *cSource, chain []branch, failed int) bool {
	if condition := chain[failed].condition; strings.Contains(condition, "!") && anyArch.MatchString(condition) &&
		(otherArch.MatchString(condition) || strings.Contains(source.body(chain[failed]), "#error")) {
		for _, later := range chain[failed+1:] {
			reached := later.keyword == "else" || strings.HasPrefix(later.condition, "!")
			if body := source.body(later); reached && (ownCode.MatchString(body) || archInBody.MatchString(body)) {
				return false
			}
		}
		if strings.Contains(condition, "||") && !strings.HasPrefix(condition, "!") {
			condition = "(" + condition + ")"
		}
		source.setCondition(chain[failed], condition+" && !defined(__riscv)")
		return true
	}
	for _, model := range models {
		for _, other := range chain[:failed] {
			if !model.MatchString(other.condition) || strings.HasPrefix(other.condition, "!") {
				continue
			}
			body := source.body(other)
			if !ownCode.MatchString(body) && !archInBody.MatchString(body) {
				source.setCondition(other, other.condition+" || (defined(__riscv) && __riscv_xlen == 64)")
				return true
			}
			if ours, ok := translateBranch(body); ok {
				source.lines[chain[failed].start] = "#elif defined(__riscv) && __riscv_xlen == 64\n" + ours + source.lines[chain[failed].start]
				return true
			}
		}
	}
	return false
}

var quotedArch = regexp.MustCompile(`"(?:aarch64|arm64|x86[_-]64|amd64)"`)

// translateBranch rewrites a branch that only names its machine, or reads its saved registers.
func translateBranch(body string) (string, bool) {
	ours := quotedArch.ReplaceAllString(savedRegisters.Replace(body), `"riscv64"`)
	rest := strings.ReplaceAll(ours, "uc_mcontext.__gregs", "")
	return ours, ours != body && !ownCode.MatchString(rest) && !archInBody.MatchString(rest)
}

// savedRegisters uses the places of pc, sp and s0, whose names depend on feature macros.
var savedRegisters = strings.NewReplacer(
	".gregs[REG_RIP]", ".__gregs[0]", ".gregs[REG_EIP]", ".__gregs[0]", ".gregs[REG_RSP]", ".__gregs[2]", ".gregs[REG_ESP]", ".__gregs[2]",
	".gregs[REG_RBP]", ".__gregs[8]", ".gregs[REG_EBP]", ".__gregs[8]", "uc_mcontext.pc", "uc_mcontext.__gregs[0]", "uc_mcontext.sp", "uc_mcontext.__gregs[2]",
)

var (
	x86Register   = anyOf(`REG_[ER][ISB]P`, `no member named 'gregs'`)
	riscvRegister = regexp.MustCompile(`\bREG_(?:PC|RA|SP|TP|S[012]|A0|NARGS)\b`)
	macroClash    = anyOf(`expected .* before numeric constant`, `"REG_\w+" redefined`)
	ucontextUse   = regexp.MustCompile(`(?m)^(\S+?):(\d+):\d+: note: in expansion of macro '(REG_\w+)'`)
)

// registerNames ports reads of x86's saved registers, and frees the names that RISC-V's headers take.
func registerNames(b *failedBuild) []*draft {
	ported := b.draft("Read RISC-V's saved registers").because("A signal context has other registers on each machine.").
		editSites(b.sites(x86Register), func(source *cSource, at int, _ site) {
			if line := source.lines[at]; savedRegisters.Replace(line) != line {
				source.lines[at] = onRISCV(savedRegisters.Replace(line), line)
			}
		})
	clashes := b.sites(macroClash)
	if b.hasError(macroClash) {
		// The compiler places the error in the system's header, and the use in a note.
		for _, match := range ucontextUse.FindAllStringSubmatch(b.Output, 50) {
			clashes = append(clashes, b.siteAt(match[1], match[2], match[3])...)
		}
	}
	freed := b.draft("Free the REG_ names that RISC-V's ucontext.h defines").because("On RISC-V, signal.h defines REG_SP, REG_A0 and others as macros.").
		editSites(clashes, func(source *cSource, at int, _ site) {
			for _, name := range addNew(nil, riscvRegister.FindAllString(source.lines[at], -1)...) {
				source.lines[at] = "#undef " + name + "\n" + source.lines[at]
			}
		})
	return []*draft{ported, freed}
}
