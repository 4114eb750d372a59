package rules

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// machine is an architecture whose code riscv64 may be given.
type machine struct {
	// name is Go's name for it.
	name string
	// words matches the words of an identifier that stands for it.
	words *regexp.Regexp
	// alike is set if it is always 64-bit and little-endian.
	alike bool
	// weak is set if it reorders memory accesses, so that its code has the barriers that riscv64 needs.
	weak bool
}

func wordsOf(pattern string) *regexp.Regexp { return regexp.MustCompile(`_(?:` + pattern + `)_`) }

var (
	riscv64 = &machine{name: "riscv64", words: wordsOf(`riscv(?:64)?|rv64`)}
	arm64   = &machine{name: "arm64", words: wordsOf(`aarch64(?:el)?|arm_?64|armv8a?`), alike: true, weak: true}
	loong64 = &machine{name: "loong64", words: wordsOf(`loong[a-z0-9]*`), alike: true, weak: true}
	amd64   = &machine{name: "amd64", words: wordsOf(`x86(?:_?64)?|amd64|x64`), alike: true}
	// models are in the order in which riscv64 follows them.
	models = []*machine{
		arm64, loong64, amd64,
		{name: "ppc64le", words: wordsOf(`(?:ppc|powerpc)(?:64(?:le|el)?)?`), weak: true},
		{name: "arm", words: wordsOf(`arm(?:el|hf|v[4-7][a-z]*)?`), weak: true},
		{name: "mips64le", words: wordsOf(`mips(?:64)?(?:le|el)?`)},
		{name: "s390x", words: wordsOf(`s390x?`)},
		{name: "386", words: wordsOf(`i[3-6x]86|ia32|x86_32`)},
	}
	rareMachine = wordsOf(`sparc[a-z0-9]*|ia64|hppa|m68k|sh4|(?:aarch64|arm|mips)(?:eb|be)|wasm(?:32|64)?|e2k`)

	camelHump   = regexp.MustCompile(`([a-z0-9])([A-Z][A-Za-z0-9])`)
	notAlphanum = regexp.MustCompile(`[^a-z0-9]+`)
)

// splitWords turns "isX86(__ARM_NEON)" into "_is_x86_arm_neon_".
func splitWords(text string) string {
	return notAlphanum.ReplaceAllString("_"+strings.ToLower(camelHump.ReplaceAllString(text, "${1}_$2"))+"_", "_")
}

// namesMachine reports whether text names a machine other than RISC-V.
func namesMachine(text string) bool {
	words := splitWords(text)
	return rareMachine.MatchString(words) || slices.ContainsFunc(models, func(m *machine) bool { return m.words.MatchString(words) })
}

var (
	machineFeature = wordsOf(`s?sse[0-9]*|avx[a-z0-9]*|mmx|[a-z0-9]*neon|sve2?|altivec|vsx|lsx|lasx|simd|cpuid|(?:rd)?tsc|x87|[ny]?asm|assembl[ery]+|jit|` +
		`[a-z]*intrin|mm[0-9]*|m128[id]?|ia32|i?cache_flush|flush_i?cache|gregs|regs|pstate`)
	machineBytes  = regexp.MustCompile(`\\x[0-9a-fA-F]{2}|(?i:syscall\w*)\(\s*\d|\bv\w+q_[usf]\d+|\bREG_[A-Z]|uc_mcontext`)
	ownHeader     = regexp.MustCompile(`#\s*include\s*"`)
	numberLiteral = regexp.MustCompile(`\b(?:0[xX][0-9a-fA-F]+|\d+)(?:[uUlL]*)\b`)
	sizeWord      = regexp.MustCompile(`bit|word|size|ptr|pointer|width|align|class|endian|byte_?order|page|cache`)
	layoutWord    = wordsOf(`[a-z]*jmp[a-z]*|jb|off(?:set)?s?|reg(?:ister)?s?|frame|[um]?context|insn|instr[a-z]*|op(?:code)?s?|red_?zone|va|vaddr|` +
		`addr(?:ess)?|trampoline|stub|thunk|reloc[a-z]*|machine|audit|ioctl`)
	widthOrOrder = regexp.MustCompile(`typedef|endian|swap|32|64|_(?:[ml]sb|[bl]e|big|little)_`)
	orderingWord = wordsOf(`[a-z]*barrier|[a-z]*fence|[rw]?mb|membar|acquire|release|volatile|tso|order(?:ed|ing)|strong[a-z]*`)
)

// whyNotFor says why a line that was written for the machine may be wrong on riscv64, or nothing.
// A shared line is one that both amd64 and arm64 have.
func (m *machine) whyNotFor(line string, shared bool) string {
	words := splitWords(line)
	hasNumber, onlySizes := false, m.alike && sizeWord.MatchString(words)
	for _, literal := range numberLiteral.FindAllString(line, -1) {
		n, _ := strconv.ParseUint(strings.TrimRight(literal, "uUlL"), 0, 64)
		// A size is a power of two, a mask or a small shift, and 1234 stands for little-endian.
		hasNumber, onlySizes = hasNumber || n > 1, onlySizes && (n&(n-1) == 0 || n&(n+1) == 0 || n <= 12 || n == 1234)
	}
	switch {
	case namesMachine(line) || machineFeature.MatchString(words) || machineBytes.MatchString(line):
		return "is for that machine alone"
	case !shared && ownHeader.MatchString(line) && !optOut.MatchString(words):
		return "includes a header that may be for that machine alone"
	case hasNumber && (layoutWord.MatchString(words) || !shared && !onlySizes):
		return "holds a number that may differ between machines"
	case !m.alike && widthOrOrder.MatchString(words):
		return "may assume another word size or byte order"
	case !m.weak && !shared && orderingWord.MatchString(words):
		return "may rely on that machine's order of memory accesses"
	}
	return ""
}

var (
	quotedMachine = regexp.MustCompile(`(?i)("(?:linux[-_/])?)(?:aarch64|arm64|x86[_-]64|amd64|loong(?:arch)?64)((?:-(?:unknown-)?linux[\w-]*)?")`)
	elfMachine    = regexp.MustCompile(`\bEM_(?:X86_64|AARCH64|LOONGARCH)\b`)
	auditMachine  = regexp.MustCompile(`\b((?:AUDIT|SCMP)_ARCH_)(?:X86_64|AARCH64|LOONGARCH64)\b`)
	auditNumber   = regexp.MustCompile(`(?i)\b0xc0000(?:03e|0b7|102)`)
	elfNumber     = regexp.MustCompile(`(?i)((?:machine|\bem_?)\w*[^\w\n]+(?:[\w.]+ += +)?)(?:62|183|0x3e|0xb7)\b`)
)

// renameMachine puts RISC-V's name, ELF number and audit code in place of another machine's.
func renameMachine(text string) string {
	return auditNumber.ReplaceAllString(elfNumber.ReplaceAllString(renameMachineNames(text), "${1}243"), "0xc00000f3")
}

func renameMachineNames(text string) string {
	text = quotedMachine.ReplaceAllString(text, "${1}riscv64$2")
	text = elfMachine.ReplaceAllString(text, "EM_RISCV")
	return auditMachine.ReplaceAllString(text, "${1}RISCV64")
}

// withoutIdentity takes out what renameMachine translates, which leaves the rest for whyNotFor.
func (m *machine) withoutIdentity(text string) string {
	if !m.alike {
		return text
	}
	return elfNumber.ReplaceAllString(auditNumber.ReplaceAllString(renameMachineNames(text), ""), "$1")
}

// sharedLines reports whether a line is in both texts, whatever its spacing.
func sharedLines(one, other string) func(line string) bool {
	count := map[string]int{}
	for i, text := range []string{one, other} {
		for line := range strings.Lines(blankComments(text)) {
			count[oneLine(line)] |= 1 << i
		}
	}
	return func(line string) bool { return count[oneLine(line)] == 3 }
}

func oneLine(text string) string {
	return strings.Join(strings.Fields(strings.NewReplacer("\\\n", " ", "\\\r\n", " ").Replace(text)), " ")
}
