package rules

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestConditionsOnEachMachine(t *testing.T) {
	for condition, want := range map[string][3]truth{ // amd64, arm64, riscv64
		"defined(__x86_64__) || defined __i386__":         {always, never, never},
		"!defined(__aarch64__) && defined(__linux__)":     {always, never, always},
		"defined(__aarch64__) && HAVE_CRC":                {never, maybe, never},
		"defined(_M_X64) || defined(__AARCH64EB__)":       {never, never, never},
		"CPU(X86_64) || CPU(ARM64)":                       {always, always, never},
		"PROG_ARCH != PROG_ARCH_ARM64":                    {always, never, always},
		"defined(__riscv) && __riscv_xlen == 32":          {never, never, never},
		"defined(__x86_64__) && !defined(PROG_NO_X86ASM)": {maybe, never, never},
		"defined(NO_X86_ASM)":                             {maybe, maybe, maybe},
		"__GNUC__ >= 4L":                                  {maybe, maybe, maybe},
		"A ? B : C":                                       {maybe, maybe, maybe},
	} {
		if got := [3]truth{amd64.holds(condition), arm64.holds(condition), riscv64.holds(condition)}; got != want {
			t.Errorf("%s is %v on amd64, arm64 and riscv64, want %v", condition, got, want)
		}
	}
}

func TestLinesThatAreAMachinesOwn(t *testing.T) {
	for line, portable := range map[string]bool{
		"#define WORD_BITS 64":                 true,
		"#define CACHE_LINE_SIZE 64":           true,
		"#define IS_BIG_ENDIAN 0":              true,
		"typedef unsigned long alarm_t;":       true,
		"const maxMapSize = 0xFFFFFFFFFFFF":    true,
		"#define STAT_SIZE 144":                false,
		"#define JMPBUF_SIZE 8":                false,
		"#define RED_ZONE 128":                 false,
		"#define HAVE_RDTSC 1":                 false,
		"#define STRONGLY_ORDERED 1":           false,
		`#define LOADER "ld-linux-x86-64.so"`:  false,
		`static char stub[] = "\xc3";`:         false,
		"#define RELOCATION R_X86_64_RELATIVE": false,
		"const magic uint64 = 0xdead":          false,
		"#define my_write(...) syscall(1, 0)":  false,
	} {
		if why := amd64.whyNotFor(line, false); (why == "") != portable {
			t.Errorf("%s: the objection is %q, want portable %t", line, why, portable)
		}
	}
}

// asOnAMD64 returns the lines that amd64 compiles, of a text whose only conditionals are for RISC-V.
func asOnAMD64(text string) string {
	source := parseC(text)
	for _, chain := range source.chains {
		for i, b := range chain {
			if clear(source.lines[b.start:b.bodyStart]); i != amd64.takes(chain, -1) {
				clear(source.lines[b.bodyStart:b.end])
			}
		}
		source.lines[chain[len(chain)-1].end] = ""
	}
	return source.String()
}

func TestReplacementsLeaveOtherMachinesTheirText(t *testing.T) {
	pieces := []string{"REG_RIP", "x;", " ", "\n", "\r\n", " \\\n", "/* REG_RIP\n */", "// REG_RSP\n", `"//"`, "(", ")"}
	rapid.Check(t, func(r *rapid.T) {
		text := strings.Join(rapid.SliceOf(rapid.SampledFrom(pieces)).Draw(r, "pieces"), " ") + ";\n"
		ported := replaceOnRISCV(text, savedRegisters(text))
		if got := asOnAMD64(ported); got != text {
			r.Fatalf("amd64 compiles %q of %q, want %q", got, ported, text)
		}
	})
}

func FuzzCEdits(f *testing.F) {
	f.Add("#if A \\\n || B\n#elif __x86_64__\n#else\n#endif\n#endif\n")
	f.Add("#define R() \\\n asm(\"pause\");\nasm(\"cpuid\" : \"=a\"(a) : \"0\"(1));\n")
	f.Add("asm(\"lock; xaddl %0, (%1); pop %2\" : \"+r\"(v) : \"r\"(p)); syscall(SYS_open, \"a\", 0);")
	f.Fuzz(func(t *testing.T, text string) { checkCEdits(t, text) })
}

func checkCEdits(t rapid.TB, text string) {
	source := parseC(text)
	if source.String() != text || len(blankLiterals(text)) != len(text) {
		t.Error("reading the text changed it")
	}
	for _, statement := range findAsm(text) {
		if ported, err := translateAsm(statement, func() cpuFeatures { return simdLevels }); err == nil && strings.Contains(ported.code, "\n") {
			t.Errorf("%q would not fit in a macro", ported.code)
		}
	}
	changes := slices.Concat(successorReplacements(text), savedRegisters(text))
	if ported := addFences(replaceOnRISCV(text, changes)); len(ported) < len(text) {
		t.Errorf("porting lost text: %q", ported)
	}
}

func FuzzMachineTables(f *testing.F) {
	f.Add("ifneq ($(M),aarch64)\n$(error no)\nelse\nA = 1\nendif\n")
	f.Add("if(P MATCHES \"x86_64\")\nset(A 1)\nelse()\nmessage(FATAL_ERROR)\nendif()\n")
	f.Add("case $m in aarch64) AC_A([(]) ;; *) exit 1;; esac; if [ $m != arm64 ]; then exit 1; fi")
	f.Fuzz(func(t *testing.T, text string) { checkMachineTables(t, text) })
}

func checkMachineTables(t rapid.TB, text string) {
	for _, name := range []string{"Makefile", "CMakeLists.txt", "meson.build", "configure", "configure.ac"} {
		for _, c := range choicesIn(name, text) {
			if change, _ := c.addRISCV(text, true); change.text != "" && !strings.Contains(change.text, "riscv64") {
				t.Errorf("the new arm of %s is not for riscv64: %q", name, change.text)
			}
		}
	}
}

func TestParsersTakeAnyMixOfTheirWords(t *testing.T) {
	words := strings.Split(`asm(|"|"lock; xaddl %0, (%1)"|"pop %[a]; sete %b9"|:|"+r"(v)|"1"(p)|"=m"(*p)|,|(|)|;|\|/*|*/|'|syscall(SYS_open|`+
		`#if __x86_64__|#else|#endif|REG_RIP|ifneq ($(M),aarch64)|ifeq (x86_64,$(M))|else|endif|$(error)|if(NOT arm64)|else()|endif()|`+
		`case $m in|aarch64)|*)|;;|esac|if [ $m != arm64 ]; then|exit 1;|fi|AC_A(|[|]|dnl`, "|")
	rapid.Check(t, func(r *rapid.T) {
		text := ""
		for _, word := range rapid.SliceOfN(rapid.SampledFrom(words), 0, 30).Draw(r, "words") {
			text += word + rapid.SampledFrom([]string{"", " ", "\n"}).Draw(r, "gap")
		}
		checkCEdits(r, text)
		checkMachineTables(r, text)
	})
}
