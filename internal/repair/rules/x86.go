package rules

import (
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/portyard/portyard/internal/build"
	"github.com/portyard/portyard/internal/scout"
	"github.com/portyard/portyard/internal/tree"
	"github.com/portyard/portyard/protocol"
)

var (
	refusedFlag = anyOf(`unrecognized (?:command[- ]line option|argument in option) '(-[\w=.,+-]+)'`, `error: '(-m(?:arch|tune|cpu)=[\w.+-]+)':`,
		`(?:unsupported option|unknown argument:) '(-[\w=.,+-]+)'`, `error: '(-fcf-protection)[^']*' is not supported`)
	refusedTuning = anyOf(`unknown (?:cpu|CPU) '[\w.+-]+' for '(-m\w+)'`, `(-mcpu)=[\w.+-]+'?: unknown`)
	x86FlagFamily = strings.Fields(`-msse* -mssse3 -mavx* -mno-sse* -mno-avx* -mmmx -mpopcnt -mfma -mbmi* -maes -mpclmul -mf16c -mlzcnt -mfpmath=* -m64 -march=native -mtune=native`)
)

func x86Flags(b *broken) []*draft {
	errors := b.errors
	if b.Failure.Phase == protocol.PhaseConfigure {
		errors = b.Output + b.Log[max(strings.LastIndex(b.Log, ": checking "), 0):]
	}
	flags := captures(refusedFlag, errors)
	for _, flag := range captures(refusedTuning, errors) {
		flags = append(flags, flag+"=*")
	}
	if at := slices.Index(flags, "-fcf-protection"); at >= 0 {
		flags[at] += "*"
	}
	if len(flags) == 0 {
		return nil
	}
	d := b.draft("Drop flags that riscv64 lacks: %s", strings.Join(flags, " ")).drop(flags...)
	// Elsewhere, a probe for a dropped flag would succeed, and turn on the code that needs it.
	if b.uses(build.Make) && b.Failure.Cause == protocol.CauseX86Flags {
		d.drop(x86FlagFamily...)
	}
	return d.only()
}

// baselineISA is for a build that asks for extensions which the oldest boards lack.
func baselineISA(b *broken) []*draft {
	if b.Failure.Cause != protocol.CauseIllegalInstr {
		return nil
	}
	off := b.turnOff(regexp.MustCompile(`(?i)(?:^|[_-])(?:rvv|riscv_?v\w*|vector|zb[abs])(?:$|[_-])`))
	return []*draft{
		b.draft("Build without optional extensions: %s", strings.Join(off, " ")).with(off...).guess(),
		b.draft("Build for the compiler's baseline ISA").drop("-march=*", "-mcpu=*").guess(),
	}
}

var (
	intrinsicHeader  = regexp.MustCompile(`(?:^|/)(?:\w*intrin|mm_malloc|cpuid|arm_neon)\.h$`)
	intrinsicInclude = regexp.MustCompile(`(?m)^[ \t]*#[ \t]*include[ \t]*[<"](\w+intrin|mm_malloc)\.h[>"].*\n`)
	simdeHeaders     = map[string][]string{
		"mmintrin": {"mmx"}, "xmmintrin": {"sse"}, "mm_malloc": {"sse"}, "emmintrin": {"sse2"}, "pmmintrin": {"sse3"}, "tmmintrin": {"ssse3"}, "smmintrin": {"sse4.1"},
		"nmmintrin": {"sse4.2"}, "popcntintrin": {"sse4.2"}, "wmmintrin": {"clmul", "aes"},
	}
)

const simdeTitle = "Use SIMDe"

func simde(b *broken) []*draft {
	if !slices.ContainsFunc(captures(missingHeader, b.errors), func(name string) bool { return intrinsicInclude.MatchString("#include <" + name + ">\n") }) {
		return nil
	}
	found := b.providers(need{scout.Header, "simde/x86/sse2.h"})
	if len(found) == 0 || b.patched(simdeTitle) > 0 {
		return nil
	}
	d := b.draft(simdeTitle + " for x86 intrinsics on RISC-V").install(found[0].Package).because("SIMDe implements the same intrinsics in portable C.")
	// The AVX-512 header takes seconds to compile, so it is only for those who need it.
	widest := []string{"avx2", "fma"}
	if len(b.grep(tree.IsC, "_mm512_")) > 0 {
		widest = append(widest, "avx512")
	}
	for _, name := range b.grep(tree.IsC, "include") {
		d.edit(name, func(text string) string {
			return intrinsicInclude.ReplaceAllStringFunc(text, func(line string) string {
				headers, known := simdeHeaders[intrinsicInclude.FindStringSubmatch(line)[1]]
				if !known {
					headers = widest
				}
				// The x86 headers bring stdlib.h with them.
				portable := "#include <stdlib.h>\n#define SIMDE_ENABLE_NATIVE_ALIASES\n"
				for _, header := range headers {
					portable += "#include <simde/x86/" + header + ".h>\n"
				}
				return onRISCV(portable, line)
			})
		})
	}
	return d.only()
}

// onRISCV returns C text that chooses between two runs of whole lines.
func onRISCV(portable, original string) string {
	return "#if defined(__riscv)\n" + portable + "#else\n" + original + "#endif\n"
}

var needsSSE = regexp.MustCompile(`__SSE2?__`)

// simdeGuards turns on code that is compiled only under SSE and has nothing in its place.
func simdeGuards(b *broken) []*draft {
	if b.Failure.Cause == protocol.CauseX86Flags || !b.says(lostCode) {
		return nil
	}
	d := b.draft("Compile the SSE2 code on RISC-V too").because("It has no portable counterpart, and SIMDe provides its intrinsics.").guess()
	for _, name := range b.grep(tree.IsC, "__SSE") {
		source := parseC(b.tree.Read(name))
		for _, chain := range source.chains {
			last := chain[len(chain)-1]
			noOther := len(chain) == 1 || strings.Contains(source.body(last), "#error")
			if condition := chain[0].condition; noOther && needsSSE.MatchString(condition) && !strings.ContainsAny(condition, "!") && !strings.Contains(condition, "__riscv") &&
				strings.Contains(source.body(chain[0]), "intrin.h") {
				source.setCondition(chain[0], condition+" || defined(__riscv)")
			}
		}
		d.write(name, source.String())
	}
	return d.only()
}

var lostCode = anyOf(`undefined reference to`, `#error.*SSE`, `'__m128[id]?'`)

// builtins are x86's names that SIMDe lacks and the compiler can express.
var builtins = map[string]string{
	"_mm_malloc":                  "(size,align)=__builtin_aligned_alloc(align,((size)+(align)-1)/(align)*(align))",
	"_mm_free":                    "(p)=__builtin_free(p)",
	"_mm_popcnt_u32":              "(x)=__builtin_popcount(x)",
	"_mm_popcnt_u64":              "(x)=__builtin_popcountll(x)",
	"_popcnt32":                   "(x)=__builtin_popcount(x)",
	"_popcnt64":                   "(x)=__builtin_popcountll(x)",
	"_MM_SET_DENORMALS_ZERO_MODE": "(mode)=((void)0)",
	"__builtin_cpu_supports":      "(feature)=0",
	"__builtin_cpu_is":            "(model)=0",
	"__builtin_cpu_init":          "()=((void)0)",
	"__builtin_ia32_pause":        `()=__asm__ __volatile__("":::"memory")`,
	"__builtin_ia32_rdtsc":        "()=" + readTimer,
	"__rdtsc":                     "()=" + readTimer,
	"_rdtsc":                      "()=" + readTimer,
}

// readTimer avoids the cycle counter, which Linux keeps from programs.
const readTimer = `__extension__({unsigned long ticks_; __asm__ __volatile__("rdtime %0":"=r"(ticks_)); ticks_;})`

func x86Builtins(b *broken) []*draft {
	if slices.Contains(captures(missingHeader, b.errors), "cpuid.h") {
		return b.draft("Answer CPUID queries on other machines").shim("cpuid.h").only()
	}
	var names []string
	for _, name := range slices.Sorted(maps.Keys(builtins)) {
		if strings.Contains(b.errors, "'"+name+"'") || strings.Contains(b.errors, "`"+name+"'") {
			names = append(names, name)
		}
	}
	if slices.Contains(names, "_mm_malloc") {
		names = addNew(names, "_mm_free")
	}
	d := b.draft("Define %s portably", strings.Join(names, ", "))
	for _, name := range names {
		d.flags("-D" + name + builtins[name])
	}
	return d.only()
}

var atomicCall = regexp.MustCompile(`undefined reference to .__(?:atomic|sync)_\w+`)

func libatomic(b *broken) []*draft {
	if !b.says(atomicCall) {
		return nil
	}
	return b.draft("Link with libatomic").link("-latomic").only()
}

var (
	outOfReach = regexp.MustCompile(`relocation truncated to fit: R_RISCV`)
	notPIC     = regexp.MustCompile(`recompile with -fPI[CE]`)
)

func codeModel(b *broken) []*draft {
	switch {
	case b.says(notPIC):
		return b.draft("Compile position-independent code").flags("-fPIC").only()
	case b.says(outOfReach):
		return []*draft{
			b.draft("Use the medany code model").flags("-mcmodel=medany").guess(),
			b.draft("Reach distant data through the GOT").flags("-fPIC").link("-Wl,--no-relax").guess(),
		}
	}
	return nil
}

var unsignedCharTrap = anyOf(`narrowing conversion of '-\d+' from 'int' to 'char'`, `\[-Werror=type-limits\]`, `case label value is less than minimum`, `CHAR_MIN`, `(?i)char.* (?:must|to) be signed`)

func signedChar(b *broken) []*draft {
	if !b.says(unsignedCharTrap) {
		return nil
	}
	return b.draft("Make char signed, as on x86").flags("-fsigned-char").guess().only()
}

// shim adds one of our stand-in headers to the source, to be found after the system's own.
func (d *draft) shim(header string) *draft {
	const folder = "portability"
	text, _ := shims.ReadFile("shims/" + path.Base(header)) // embedded
	return d.write(path.Join(folder, header), string(text)).flags("-idirafter$SRC/" + folder).
		because("This system has no " + header + ". The stand-in is used only where the real one is absent.")
}
