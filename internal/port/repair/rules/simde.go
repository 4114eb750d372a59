package rules

import (
	"regexp"
	"slices"
	"strings"

	"github.com/portyard/portyard/internal/base/tree"
	"github.com/portyard/portyard/internal/port/buildsys"
	"github.com/portyard/portyard/internal/port/diagnose"
	"github.com/portyard/portyard/protocol"
)

var (
	intrinsicHeader  = regexp.MustCompile(`(?:^|/)` + diagnose.IntrinsicsHeader + `$`)
	intrinsicInclude = regexp.MustCompile(`(?m)^[ \t]*#[ \t]*include[ \t]*[<"](\w+intrin|mm_malloc)\.h[>"].*\n`)
	simdeHeaders     = map[string][]string{
		"mmintrin": {"mmx"}, "xmmintrin": {"sse"}, "mm_malloc": {"sse"}, "emmintrin": {"sse2"}, "pmmintrin": {"sse3"},
		"tmmintrin": {"ssse3"}, "smmintrin": {"sse4.1"},
		"nmmintrin": {"sse4.2"}, "popcntintrin": {"sse4.2"}, "wmmintrin": {"clmul", "aes"},
	}
)

var (
	directedRounding = regexp.MustCompile(`_MM_ROUND_(?:DOWN|UP|TOWARD_ZERO)\b|fesetround\s*\(\s*FE_(?:DOWNWARD|UPWARD|TOWARDZERO)`)
	roundsByMode     = regexp.MustCompile(`\b_mm\d*_cvt_?[ps][sd](?:_e?[ps]i|2[ps]i)`)
)

const simdeTitle = "Use SIMDe"

func simde(b *failedBuild) []*draft {
	if !slices.ContainsFunc(captures(missingHeader, b.errors), func(name string) bool { return intrinsicInclude.MatchString("#include <" + name + ">\n") }) {
		return nil
	}
	found := b.providers(need{buildsys.KindHeader, "simde/x86/sse2.h"})
	if len(found) == 0 || b.patched(simdeTitle) > 0 {
		return nil
	}
	for _, s := range first(b.findCode(directedRounding), 1) {
		if len(b.findCode(roundsByMode)) > 0 {
			return b.refuse(protocol.CauseIntrinsics, s, "the code changes SSE's rounding mode, which SIMDe's conversions ignore").only()
		}
	}
	d := b.draft(simdeTitle + " for x86 intrinsics on RISC-V").install(found[0].Package).because("SIMDe implements the same intrinsics in portable C.")
	for _, s := range b.findCode(flushToZero) {
		d.noteDifferences(s.message)
	}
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

var needsSSE = regexp.MustCompile(`__SSE2?__`)

// simdeGuards turns on code that is compiled only under SSE and has nothing in its place.
func simdeGuards(b *failedBuild) []*draft {
	if b.Failure.Cause == protocol.CauseX86Flags || !b.hasError(missingSSECode) {
		return nil
	}
	d := b.draft("Compile the SSE2 code on RISC-V too").because("It has no portable counterpart, and SIMDe provides its intrinsics.").guess()
	for _, name := range b.grep(tree.IsC, "__SSE") {
		source := parseC(b.tree.Read(name))
		for _, chain := range source.chains {
			last := chain[len(chain)-1]
			noOther := len(chain) == 1 || strings.Contains(source.body(last), "#error")
			if condition := chain[0].condition; noOther && needsSSE.MatchString(condition) &&
				!strings.ContainsAny(condition, "!") && !strings.Contains(condition, "__riscv") &&
				strings.Contains(source.body(chain[0]), "intrin.h") {
				source.setCondition(chain[0], condition+" || defined(__riscv)")
			}
		}
		d.write(name, source.String())
	}
	if b.system().OptionsToMake && b.patched(simdeTitle) > 0 {
		d.edit(b.inDir("Makefile"), defineLevels)
	}
	return d.only()
}

var (
	levelFlag = regexp.MustCompile(`-m(?:sse3|ssse3|sse4\.[12]|avx2?)\b`)
	// levels are in order: each implies those before it.
	levels = []string{"SSE2", "SSE3", "SSSE3", "SSE4_1", "SSE4_2", "AVX", "AVX2"}
)

// defineLevels keeps the macros that flags such as -msse4.1 define, for a Makefile that compiles one
// file several times and names its functions by them.
func defineLevels(makefile string) string {
	if strings.Contains(makefile, "SIMDE_NO_NATIVE") {
		return makefile
	}
	var portable, native []string
	makefile = levelFlag.ReplaceAllStringFunc(makefile, func(flag string) string {
		level := strings.ToUpper(strings.ReplaceAll(flag[len("-m"):], ".", "_"))
		macros := "-DSIMDE_NO_NATIVE"
		for _, implied := range levels[:slices.Index(levels, level)+1] {
			macros += " -D__" + implied + "__"
		}
		portable, native = addNew(portable, "FLAGS_"+level+" = "+macros+"\n"), addNew(native, "FLAGS_"+level+" = "+flag+"\n")
		return "$(FLAGS_" + level + ")"
	})
	if len(portable) == 0 {
		return makefile
	}
	return "ifeq ($(shell uname -m),riscv64)\n" + strings.Join(portable, "") + "else\n" + strings.Join(native, "") + "endif\n\n" + makefile
}

var missingSSECode = anyOf(`undefined reference to`, `#error.*SSE`, `'__m128[id]?'`)
