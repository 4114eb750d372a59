package rules

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/portyard/portyard/protocol"
)

var (
	refusedFlag = anyOf(`unrecognized (?:command[- ]line option|argument in option) '(-[\w=.,+-]+)'`, `error: '(-m(?:arch|tune|cpu)=[\w.+-]+)':`,
		`(?:unsupported option|unknown argument:) '(-[\w=.,+-]+)'`, `error: '(-fcf-protection)[^']*' is not supported`)
	refusedTuning = anyOf(`unknown (?:cpu|CPU) '[\w.+-]+' for '(-m\w+)'`, `(-mcpu)=[\w.+-]+'?: unknown`)
	x86FlagFamily = strings.Fields(`-msse* -mssse3 -mavx* -mno-sse* -mno-avx* -mmmx -mpopcnt -mfma -mbmi*
		-maes -mpclmul -mf16c -mlzcnt -mfpmath=* -m64 -march=native -mtune=native`)
)

func x86Flags(b *failedBuild) []*draft {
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
	// Only plain Makefiles lose the whole family: a configure probe for a dropped flag would wrongly succeed.
	if b.system().OptionsToMake && b.Failure.Cause == protocol.CauseX86Flags {
		d.drop(x86FlagFamily...)
	}
	return d.only()
}

// baselineISA is for a build that asks for extensions which the oldest boards lack.
func baselineISA(b *failedBuild) []*draft {
	if b.Failure.Cause != protocol.CauseIllegalInstr {
		return nil
	}
	off := b.turnOff(regexp.MustCompile(`(?i)(?:^|[_-])(?:rvv|riscv_?v\w*|vector|zb[abs])(?:$|[_-])`))
	return []*draft{
		b.draft("Build without optional extensions: %s", strings.Join(off, " ")).with(off...).guess(),
		b.draft("Build for the compiler's baseline ISA").drop("-march=*", "-mcpu=*").guess(),
	}
}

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

// readTimer uses rdtime, since rdcycle traps on Linux 6.6 and later.
const readTimer = `__extension__({unsigned long ticks_; __asm__ __volatile__("rdtime %0":"=r"(ticks_)); ticks_;})`

func x86Builtins(b *failedBuild) []*draft {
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

var libatomic = onError(regexp.MustCompile(`undefined reference to .__(?:atomic|sync)_\w+`), func(b *failedBuild) *draft {
	return b.draft("Link with libatomic").link("-latomic")
})

var (
	outOfReach = regexp.MustCompile(`relocation truncated to fit: R_RISCV`)
	notPIC     = regexp.MustCompile(`recompile with -fPI[CE]`)
)

func codeModel(b *failedBuild) []*draft {
	switch {
	case b.hasError(notPIC):
		return b.draft("Compile position-independent code").flags("-fPIC").only()
	case b.hasError(outOfReach):
		return []*draft{
			b.draft("Use the medany code model").flags("-mcmodel=medany").guess(),
			b.draft("Reach distant data through the GOT").flags("-fPIC").link("-Wl,--no-relax").guess(),
		}
	}
	return nil
}

var unsignedCharTrap = anyOf(`narrowing conversion of '-\d+' from 'int' to 'char'`, `\[-Werror=type-limits\]`,
	`case label value is less than minimum`, `CHAR_MIN`, `(?i)char.* (?:must|to) be signed`)

var signedChar = onError(unsignedCharTrap, func(b *failedBuild) *draft {
	return b.draft("Make char signed, as on x86").flags("-fsigned-char").guess()
})
