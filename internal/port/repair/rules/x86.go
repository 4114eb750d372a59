package rules

import (
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/portyard/portyard/internal/base/tree"
	"github.com/portyard/portyard/protocol"
)

var (
	refusedFlag = anyOf(`unrecognized (?:command[- ]line option|argument in option) '(-[\w=.,+-]+)'`, `error: '(-m(?:arch|tune|cpu)=[\w.+-]+)':`,
		`(?:unsupported option|unknown argument:) '(-[\w=.,+-]+)'`, `error: '(-fcf-protection)[^']*' is not supported`,
		`no longer supports (-traditional) without`)
	refusedTuning = anyOf(`unknown (?:cpu|CPU) '[\w.+-]+' for '(-m\w+)'`, `(-mcpu)=[\w.+-]+'?: unknown`)
	x86FlagFamily = strings.Fields(`-msse* -mssse3 -mavx* -mno-sse* -mno-avx* -mmmx -mpopcnt -mfma -mbmi*
		-maes -mpclmul -mf16c -mlzcnt -mfpmath=* -m64 -march=native -mtune=native`)
)

// refusedFlags returns the flags that the compiler refused, as patterns to drop.
func (b *failedBuild) refusedFlags() []string {
	errors := b.errors
	if b.Failure.Phase == protocol.PhaseConfigure {
		errors = b.Output + LastProbe(b.Log)
	}
	flags := captures(refusedFlag, errors)
	for _, flag := range captures(refusedTuning, errors) {
		flags = append(flags, flag+"=*")
	}
	if at := slices.Index(flags, "-fcf-protection"); at >= 0 {
		flags[at] += "*"
	}
	return flags
}

// abiFlag changes the sizes or the layout of types, which the code may rely on.
var abiFlag = regexp.MustCompile(`^-m(?:32|x32|16|ms-bitfields|long-double-(?:64|80)|big-endian)$`)

func x86Flags(b *failedBuild) []*draft {
	flags := b.refusedFlags()
	if len(flags) == 0 {
		return nil
	}
	if at := slices.IndexFunc(flags, abiFlag.MatchString); at >= 0 {
		var place site
		for _, name := range first(b.grep(isBuildScript, flags[at]), 1) {
			text := b.tree.Read(name)
			place = site{file: name, line: lineAt(text, strings.Index(text, flags[at]))}
		}
		return b.refuse(protocol.CauseUnsupportedArch, place, "%s sets the sizes or layout of types, so dropping it may change the program", flags[at]).only()
	}
	d := b.draft("Drop flags that riscv64 lacks: %s", strings.Join(flags, " ")).drop(flags...)
	// Only plain Makefiles lose the whole family: a configure probe for a dropped flag would wrongly succeed.
	if b.system().OptionsToMake && b.Failure.Cause == protocol.CauseX86Flags {
		d.drop(x86FlagFamily...)
	}
	return d.only()
}

var (
	refusedAppleFlag = regexp.MustCompile(`option '-(?:arch|framework|mmacosx-version-min=[\d.]*)'`)
	appleFlag        = regexp.MustCompile(`[ \t]-(?:(?:arch|framework) +\w+|isysroot +/(?:Developer|Applications|Library)/\S+|mmacosx-version-min=[\d.]+)`)
)

// appleFlags edits the makefiles, since these flags take the next word with them.
var appleFlags = onError(refusedAppleFlag, func(b *failedBuild) *draft {
	d := b.draft("Take out the flags for macOS").because("Only Apple's compilers know them.").guess()
	for _, name := range b.grep(tree.IsMakefile, " -") {
		if path.Dir(name) == b.inDir(".") && !otherSystem.MatchString(path.Base(name)) {
			d.edit(name, func(text string) string { return appleFlag.ReplaceAllString(text, "") })
		}
	}
	return d
})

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
	"_lzcnt_u32":                  "(x)=__builtin_clzg((unsigned)(x),32)",
	"_lzcnt_u64":                  "(x)=__builtin_clzg((unsigned long)(x),64)",
	"_tzcnt_u32":                  "(x)=__builtin_ctzg((unsigned)(x),32)",
	"_tzcnt_u64":                  "(x)=__builtin_ctzg((unsigned long)(x),64)",
	"_bswap":                      "(x)=((int)__builtin_bswap32(x))",
	"_bswap64":                    "(x)=((long long)__builtin_bswap64(x))",
	"__builtin_ia32_mfence":       "()=__sync_synchronize()",
	"__builtin_ia32_lfence":       "()=__sync_synchronize()",
	"__builtin_ia32_sfence":       "()=__sync_synchronize()",
	"__rdtscp":                    "(cpu)=(*(cpu)=0," + readTimer + ")",
	"__builtin_ia32_rdtscp":       "(cpu)=(*(cpu)=0," + readTimer + ")",
	"__builtin_cpu_is":            "(model)=0",
	"__builtin_cpu_init":          "()=((void)0)",
	"__builtin_ia32_pause":        "()=" + compilerBarrier,
	"__builtin_ia32_rdtsc":        "()=" + readTimer,
	"__rdtsc":                     "()=" + readTimer,
	"_rdtsc":                      "()=" + readTimer,
}

// readTimer uses rdtime, since rdcycle traps on Linux 6.6 and later.
const readTimer = `__extension__({unsigned long ticks_; __asm__ __volatile__("rdtime %0":"=r"(ticks_)); ticks_;})`

var asksCPU = regexp.MustCompile(`__builtin_cpu_supports|_xgetbv`)

func x86Builtins(b *failedBuild) []*draft {
	if slices.Contains(captures(missingHeader, b.errors), "cpuid.h") {
		d := b.draft("Answer CPUID queries on other machines").shim("cpuid.h")
		return d.edit(shimFolder+"/cpuid.h", b.claimedFeatures().cpuidHeader).only()
	}
	builtins := maps.Clone(builtins)
	if b.hasError(asksCPU) {
		builtins["__builtin_cpu_supports"] = "(feature)=" + b.claimedFeatures().supports()
		builtins["_xgetbv"] = "(which)=" + b.claimedFeatures().xcr0() + "ULL"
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
		d.flags("-D" + name + builtins[name]).noteDifferences(name)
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
