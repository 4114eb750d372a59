package rules

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/portyard/portyard/internal/base/tree"
	"github.com/portyard/portyard/internal/port/diagnose"
	"github.com/portyard/portyard/protocol"
)

var (
	archError = anyOf(`#error`, diagnose.IntrinsicsHeader, x86Header, `'_?_(?:mm\d*_|m\d+|MM_|FPU_|builtin_ia32|builtin_cpu|rdtsc)`,
		diagnose.InlineAssembly, `unrecognized opcode`, `REG_[ER]\w\w`, `'mcontext_t'`, `gregs`)
	errorDirective = regexp.MustCompile(`#\s*error\b.*`)
	executableMap  = regexp.MustCompile(`\bPROT_EXEC\b`)
	aboutWordSize  = regexp.MustCompile(`(?i)64[- ]?bit|endian`)
)

// archGuard sends RISC-V down a path that the code already has for another machine, if that path
// can be shown to suit it.
func archGuard(b *failedBuild) []*draft {
	var refusals []*draft
	d := b.draft("Take the portable path on RISC-V").because("The code lists the machines that it knows, and RISC-V is not among them.").guess()
	d.editSites(b.sites(archError), func(source *cSource, _ int, s site) {
		for _, chain := range source.chains {
			failed := slices.IndexFunc(chain, func(b branch) bool { return b.holds(s.line) })
			if failed < 0 || !listsMachines(chain) {
				continue
			}
			if strings.Contains(strings.Join(source.lines[chain[0].start:chain[len(chain)-1].bodyStart], ""), "__riscv") {
				return
			}
			why := d.joinChain(source, chain, failed)
			if why == "" {
				return
			}
			if errorDirective.MatchString(s.message) {
				refusals = append(refusals, b.refuse(protocol.CauseUnsupportedArch, s, "%s", why))
				return
			}
		}
	})
	if !d.changed() {
		refusals = append(refusals, d.supplyMissingNames()...)
	}
	return append(refusals, d)
}

var missingName = anyOf(undeclared.String(), `undefined reference to .(\w+)`, `error: expected .* before '([A-Z][A-Z\d_]+)'`)

// supplyMissingNames is for an #if with no #else, whose branches define a name that the build lacks.
func (d *draft) supplyMissingNames() (refusals []*draft) {
	b := d.from
	for _, name := range first(captures(missingName, b.errors), 5) {
		defines := regexp.MustCompile(`(?m)#\s*define\s+` + name + `\b|^\w[^;(){}=\n]*\b` + name + `\s*[(;=\[]`)
		for _, file := range b.grep(tree.IsC, name) {
			source := parseC(d.read(file))
			chains := slices.DeleteFunc(slices.Clone(source.chains), func(chain []branch) bool {
				return !listsMachines(chain) || riscv64.takes(chain, -1) != len(chain) || source.skips(chain[0].start+1) ||
					!slices.ContainsFunc(chain, func(b branch) bool { return defines.MatchString(source.body(b)) })
			})
			if len(chains) == 0 {
				continue
			}
			chain := nearestChain(chains)
			end := chain[len(chain)-1].end
			if why := d.joinChain(source, append(chain, branch{keyword: "else", start: end, bodyStart: end, end: end}), len(chain)); why != "" {
				refusals = append(refusals, b.refuse(protocol.CauseUnsupportedArch, site{file: file, line: chain[0].start + 1}, "%s", why))
			}
			d.write(file, source.String())
		}
	}
	return refusals
}

// nearestChain chooses among separate #ifs, one for each machine, that of the machine most like riscv64.
func nearestChain(chains [][]branch) []branch {
	for _, model := range models {
		for _, chain := range chains {
			if model.takes(chain, -1) < len(chain) {
				return chain
			}
		}
	}
	return chains[0]
}

func listsMachines(chain []branch) bool {
	return slices.ContainsFunc(chain, func(b branch) bool { return namesMachine(b.condition) })
}

// joinChain keeps RISC-V out of the branch that failed, or says why no other branch suits it.
func (d *draft) joinChain(source *cSource, chain []branch, failed int) (why string) {
	refused := errorDirective.FindString(source.body(chain[failed]))
	if chain[failed].start == chain[failed].end {
		refused = "#error" // no #else: the code has nothing for other machines
	}
	why = "the code is for other machines only"
	explained := false
	for _, model := range models {
		at := model.takes(chain, failed)
		if at == failed || !model.alike && (refused != "" || ordersMemory.MatchString(source.body(chain[failed]))) {
			continue
		}
		body := source.bodyAt(chain, at)
		ours, objection := d.from.translateBranch(source, chain, model, body)
		if objection == "" && refused != "" {
			objection = d.from.whyGuarded(source, model, refused, body, ours)
		}
		if objection != "" {
			if !explained {
				why, explained = objection, true
			}
			continue
		}
		d.noteDifferences(source.body(chain[failed]) + body)
		switch skipping := chain[failed].condition; {
		case ours == body && at < failed:
			source.setCondition(chain[at], chain[at].condition+" || ("+isRISCV64+")")
		case ours == body && at == riscv64.takes(chain[failed+1:], -1)+failed+1:
			if strings.Contains(skipping, "||") {
				skipping = "(" + skipping + ")"
			}
			source.setCondition(chain[failed], skipping+" && !defined(__riscv)")
		default:
			source.insertBranch(chain[failed], isRISCV64, ours)
		}
		return ""
	}
	return why
}

var (
	ordersMemory   = regexp.MustCompile(`\block\b|xchg|fence`)
	anyInstruction = regexp.MustCompile(`\b_*asm_*\b|__builtin_|__sync_|__atomic_|fence|_mm_`)
	machineMacro   = regexp.MustCompile(`(?m)^([ \t]*#[ \t]*define[ \t]+\w*?)(?:X86_64|AMD64|X64|AARCH64|ARM64)(_*(?:[ \t]+1)?[ \t]*\r?)$`)
	compilerFence  = regexp.MustCompile(`\b(?:std::)?(?:__)?atomic_signal_fence\s*\([^()]*\)|\b_mm_[slm]fence\s*\(\s*\)|\b__builtin_ia32_[slm]fence\s*\(\s*\)`)
	emptyBarrier   = regexp.MustCompile(`(?im)^([ \t]*#[ \t]*define[ \t]+(?:\w*(?:barrier|fence|membar)\w*|(?:\w+_)?[rw]?mb)(?:\(\))?)` +
		`[ \t]*(?:do\s*\{\s*\}\s*while\s*\(0\)|\(\(void\)\s*0\))?[ \t]*\r?$`)
	spinHintCall = regexp.MustCompile(`\b(?:_mm_pause|__builtin_ia32_pause)\s*\(\s*\)`)
	timerCall    = regexp.MustCompile(`\b(?:__rdtsc|__builtin_ia32_rdtsc)\s*\(\s*\)`)
)

// translateBranch returns the model's branch as riscv64 needs it, or says why it cannot be trusted.
func (b *failedBuild) translateBranch(source *cSource, chain []branch, model *machine, body string) (ours, why string) {
	objection := func(line, why string) (string, string) {
		return "", fmt.Sprintf("%s's case cannot be used, since %q %s", model.name, shorten(line), why)
	}
	if found := errorDirective.FindString(body); found != "" {
		return objection(found, "refuses it too")
	}
	if !model.weak && !anyInstruction.MatchString(body) {
		for _, other := range models {
			if at := other.takes(chain, -1); other.weak && asmKeyword.MatchString(source.bodyAt(chain, at)) {
				return objection(source.bodyAt(chain, at), "shows that other machines need instructions here")
			}
		}
	}
	// Lines with a known translation are left out of the check of the rest.
	var changes []replacement
	for _, statement := range findAsm(body) {
		ported, err := translateAsm(statement, b.claimedFeatures)
		switch {
		case err != nil || ported.needsSignal || ported.x87:
			return objection(body[statement.start:statement.end], "is that machine's assembly")
		case ported.code == "" && !model.weak && statement.isCompilerBarrier():
			ported.code = fullFence
		case ported.code == "":
			ported.code = body[statement.start:statement.end]
		}
		changes = append(changes, replacement{statement.start, statement.end, ported.code})
	}
	if model == amd64 {
		changes = slices.Concat(changes, replacements(body, compilerFence, "__sync_synchronize()"),
			replacements(body, emptyBarrier, "$1 __sync_synchronize()"), replacements(body, spinHintCall, compilerBarrier),
			replacements(body, timerCall, readTimer))
	}
	if model.alike {
		changes = slices.Concat(changes, b.syscallNumbers(body, model), savedRegisters(body), replacements(body, machineMacro, "${1}RISCV64$2"))
	}
	ours, rest := replaceAll(body, changes), slices.Clone(changes)
	for i := range rest {
		rest[i].text = ""
	}
	unchecked := replaceAll(body, rest)
	if model.alike {
		ours = renameMachine(ours)
	}
	shared := sharedLines(source.bodyAt(chain, amd64.takes(chain, -1)), source.bodyAt(chain, arm64.takes(chain, -1)))
	// A branch that arm64 has in common with an unrelated machine belongs to neither.
	generic := model == arm64 && slices.ContainsFunc(models, func(m *machine) bool {
		return !strings.HasPrefix(m.name, "arm") && m.takes(chain, -1) == arm64.takes(chain, -1)
	})
	checker := *model
	// With its barriers made real, x86 code may speak of ordering.
	checker.weak = model.weak || strings.Contains(ours, "__sync_") || strings.Contains(ours, fullFence)
	for line := range strings.Lines(blankComments(model.withoutIdentity(unchecked))) {
		if why := checker.whyNotFor(line, generic || shared(line)); why != "" {
			return objection(line, why)
		}
	}
	return ours, ""
}

// whyGuarded looks for what an #error may be protecting, beyond its own #if.
func (b *failedBuild) whyGuarded(source *cSource, model *machine, refused, body, ours string) string {
	// The #if supplies nothing, or only the machine's name, so the machine's code is elsewhere.
	onlyGuards := strings.TrimSpace(blankComments(body)) == "" || machineMacro.MatchString(body)
	if onlyGuards && ours == body && model == amd64 && (!aboutWordSize.MatchString(refused) || namesMachine(refused)) {
		return "the code accepts x86 alone"
	}
	if executableMap.MatchString(blankComments(source.String())) {
		return "the file maps executable memory, so it may write machine code"
	}
	if !onlyGuards {
		return ""
	}
	for _, s := range first(b.findCode(executableMap), 1) {
		return fmt.Sprintf("%s:%d maps executable memory, so it may write machine code", s.file, s.line)
	}
	for _, name := range b.grep(tree.IsC, "else") {
		other := parseC(b.tree.Read(name))
		for _, chain := range other.chains {
			at := riscv64.takes(chain, -1)
			if tree.IsSideFile(name) || !listsMachines(chain) || at == len(chain) {
				continue
			}
			if b.assumesAMachine(other, chain, at) {
				return fmt.Sprintf("%s:%d would give it another machine's code", name, chain[at].bodyStart)
			}
		}
	}
	return ""
}

// assumesAMachine reports whether a branch that riscv64 falls into is really amd64's or arm64's,
// and would compile all the same.
func (b *failedBuild) assumesAMachine(source *cSource, chain []branch, at int) bool {
	body := source.body(chain[at])
	onAMD64, onARM64 := amd64.takes(chain, -1) == at, arm64.takes(chain, -1) == at
	if onAMD64 == onARM64 || archError.MatchString(body) {
		return false
	}
	if onARM64 {
		return namesMachine(blankComments(body))
	}
	ours, _ := b.translateBranch(source, chain, amd64, body)
	return ours != body
}

var (
	flushToZero = regexp.MustCompile(`FLUSH_ZERO|DENORMALS_ZERO|_mm_setcsr`)
	cycleCount  = regexp.MustCompile(`rdtsc|0x0f, ?0x31`)
)

// noteDifferences lists as concessions what x86 code does that no RISC-V form can.
func (d *draft) noteDifferences(x86Code string) *draft {
	code := blankComments(x86Code)
	if flushToZero.MatchString(code) {
		d.concede("denormal numbers are not flushed to zero")
	}
	if cycleCount.MatchString(code) {
		d.concede("rdtsc reads the timer, which is slower than the CPU's clock")
	}
	return d
}

func shorten(code string) string {
	const most = 80
	if code = oneLine(code); len(code) > most {
		return strings.ToValidUTF8(code[:most], "") + "..."
	}
	return code
}
