package diagnose

import (
	"regexp"
	"strings"

	"github.com/portyard/portyard/protocol"
)

type symptom struct {
	cause   protocol.Cause
	pattern *regexp.Regexp
}

// IntrinsicsHeader is a pattern for the name of a header that only another machine has.
const IntrinsicsHeader = `(?:\w*intrin|cpuid|arm_neon|mm_malloc|altivec)\.h`

// InlineAssembly is a pattern for an error in an asm statement. A syntax error only lists the keyword among those it expected.
const InlineAssembly = `(?:in(?: an)?|invalid|reloading) 'asm'|'asm' (?:operand|specifier|clobber|declaration)`

// symptoms are matched against the error's message, first to last.
var symptoms = []symptom{
	{protocol.CauseUnknownPackage, anyOf(`^E: (?:Unable to locate package|Package .* has no installation candidate)`,
		`unable to select packages`, `\(no such package\)`)},
	{protocol.CauseConfigGuess, anyOf(`(?i)can ?not guess (?:build|host) type`, `config\.sub .*failed`, `machine .riscv64.* not recognized`)},
	{protocol.CauseToolchainTooOld, anyOf(`requires go ?>?=? ?1\.\d`, `requires rustc \d`, `rustc [\d.]+ is not supported`, `feature .edition\d+. is required`,
		`toolchain not available`, `lock file version`, `CMake [\d.]+ or higher is required`, `Meson version is .* but project requires`)},
	{protocol.CauseX86Flags, anyOf(`unrecognized (?:command[- ]line )?option '-m`, `'-march=[^']*': `, `unknown (?:cpu|CPU) '`,
		`unrecognized argument in option '-m`, `-m(?:tune|cpu)=.*unknown`, `unknown -mtune`, `unrecognised emulation mode`)},
	{protocol.CauseIntrinsics, anyOf(IntrinsicsHeader+`(?:: No such|' file not found)`,
		`'_?_(?:mm\d*_\w+|m(?:64|128|256|512)[id]?|MM_\w+|rdtsc)'`, `__builtin_(?:ia32|cpu)_`)},
	{protocol.CauseAssembly, anyOf(`unrecognized opcode`, `impossible (?:register )?constraint`, `unknown register name`, InlineAssembly,
		`Error: (?:illegal operands|unknown pseudo-op)`)},
	{protocol.CauseLibc, anyOf(`\b(?:execinfo|error|sys/cdefs|sys/sysctl|gnu/libc-version)\.h: No such`, `\bmallinfo2?\b`,
		`'(?:struct )?(?:off|ino|stat|dirent|lseek|fopen|open|fseeko|ftello|pread|pwrite|mmap)64(?:_t)?'`, `port gnulib`)},
	{protocol.CauseUnsupportedArch, anyOf(`(?i)(?:unsupported|unknown|unrecognized|not supported|unimplemented).*(?:`+archWord+`|cpu|platform|processor|`+
		`machine|riscv)`, `(?i)(?:`+archWord+`|cpu|platform|processor|riscv64).*(?:unsupported|not (?:yet )?supported|unknown)`,
		`build constraints exclude all`, `missing function body`, `relocation truncated`, `__atomic_\w+_\d+'`)},
	{protocol.CauseAutotools, anyOf(`possibly undefined macro`, `is missing on your system`, `required file '.*' not found`,
		`cannot find (?:install-sh|required auxiliary|input file)`, `^\./configure: .*[Ss]yntax error`, `\./configure: (?:not found|No such file)`,
		`libtool: Version mismatch`, `^(?:configure\.(?:ac|in)|\S*Makefile\.am):\d+: `, `^(?:autoreconf|aclocal|automake|autoconf|autopoint)\b`)},
	{protocol.CauseGoModule, anyOf(`missing go\.sum entry`, `no required module provides`, `inconsistent vendoring`, `updates to go\.mod needed`,
		`cannot find (?:main module|module|package)`, `^go: `, `replacement directory`, `(?:@v|module )\S+: reading \S+: 4\d\d `)},
	{protocol.CauseCrate, anyOf("could not compile `",
		`failed to (?:select a version|run custom build|parse manifest|get .* as a dependency)`,
		`no matching package`, `lock file .* needs to be updated`)},
	{protocol.CauseMissingTool, anyOf(`: (?:command )?not found$`, `^g?make(?:\[\d+\])?: [^\s*]+: No such file`, `^Can't (?:exec|locate) `,
		`No module named`, `awk: .*never defined`, `Program '.*' not found`, `env: .*No such file`,
		`bad interpreter`, `No CMAKE_\w+_COMPILER could be found`)},
	{protocol.CauseMissingDep, anyOf(`fatal error: \S+: No such file`, `' file not found`, `cannot find -l`, `Could NOT find`,
		`Could not find a package configuration`, `By not providing "Find`, `[Pp]ackage '?\S+'?,? .*not found`, `No package '`,
		`required packages? (?:was|were) not found`, `Package requirements`, `(?:[Dd]ependency|library|header) .*not found`,
		`(?i)^(?:configure: error|CMake Error).*(?:not found|missing|(?:not|n't|unable to) (?:find|locate)|required|requires|need|install)`)},
	{protocol.CauseNewerCompiler, anyOf(`\[-W(?:error|implicit|int-conversion|incompatible-pointer|return-mismatch|narrowing|declaration-missing)`,
		`\[-fpermissive\]`, `multiple definition of`, `ISO C(?:\+\+)?\d* (?:does not allow|forbids)`, `not allowed in ISO C`,
		`is not a member of 'std'`, `in namespace 'std' does not name`,
		`'u?int\d+_t' (?:does not name|was not declared|has not been)`, `Compatibility with CMake <`, `Policy CMP\d+ may not be set`)},
	{protocol.CauseConfigure, configureError},
	{protocol.CauseLink, anyOf(`undefined reference`, `\bld(?:\.\w+)?: `, `ld returned`, `relocation R_`)},
	{protocol.CauseCompile, anyOf(`^\S+:\d+(?::\d+)?: (?:fatal )?error`, `^\S+\.go:\d+`, `^error\[E\d+\]`, `internal compiler error`)},
}

var (
	goDependency = regexp.MustCompile(`pkg/mod/|(?:^|/)vendor/`)
	goArchGap    = regexp.MustCompile(`\.go:\d+.*: (?:undefined|.* undefined \(type)`)
)

func classify(message string, lines []string, at int) protocol.Cause {
	if strings.Contains(lines[at], ".go:") && goDependency.MatchString(lines[at]) && goArchGap.MatchString(lines[at]) {
		return protocol.CauseGoModule
	}
	for _, symptom := range symptoms {
		if symptom.pattern.MatchString(message) {
			return symptom.cause
		}
	}
	return protocol.CauseBuild
}

// archWord is no part of "search" or "archive".
const archWord = `(?:\b|_|go|m)arch(?:\b|_|s|itect)`
