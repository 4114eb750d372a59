package guard

import (
	"regexp"
	"strings"
)

const foreignCPU = `(x86[_-]64|i[3-6]86|aarch64|arm(v\d\w*|64)?|powerpc\w*|ppc\w*|mips\w*|s390x|loongarch64)`

var crossPackage = regexp.MustCompile(`^crossbuild-essential-|^(gcc|g\+\+)(-\d+)?-` + foreignCPU + `-`)

// wordRules match one argument, flag or assignment.
var wordRules = []struct {
	kind    Kind
	pattern *regexp.Regexp
}{
	{MaskedFailure, regexp.MustCompile(`^(GNU)?MAKEFLAGS=([BdekrRsSw]*[intq][a-zA-Z]*( |$)|` +
		`(.* )?(-[BdekrRsSw]*[intq][a-zA-Z]*( |$)|--(ignore|dry-run|just-print|touch)))`)},
	{MaskedFailure, regexp.MustCompile(`--unresolved-symbols[=,]ignore-(all|in-object)|--warn-unresolved-symbols|--noinhibit-exec`)},
	{MaskedFailure, regexp.MustCompile(`^(-D)?(CC|CXX|LD|AR|MAKE|SHELL|RUSTC|CMAKE_\w+_(COMPILER|LAUNCHER)|CMAKE_MAKE_PROGRAM)=(\S*/)?(true|:|echo)( |$)`)},
	{CrossCompiler, regexp.MustCompile(`(^|[=/ ])` + foreignCPU + `-[\w.-]*-(gcc|g\+\+|cc|c\+\+|clang|ld|as)(-\d+)?( |$)`)},
	{CrossCompiler, regexp.MustCompile(`(^| )(--host=|--target=|CROSS_COMPILE=|CARGO_BUILD_TARGET=)` + foreignCPU + `-|` +
		`^` + foreignCPU + `-(unknown-|pc-)?linux-(gnu|musl)\w*$`)},
	{CrossCompiler, regexp.MustCompile(`^GOARCH=(amd64|386|arm|ppc|mips|s390x|loong)|^GOOS=(windows|darwin|\w+bsd)|` +
		`^--cross-file|riscv(32-[\w-]+|64-(unknown|none)-elf)-`)},
	{SkippedTests, regexp.MustCompile(`(?i)^--(disable|without|no|skip)-(\w+-)?(unit-?)?test(s|ing|suite)?$|^--(enable|with)-(\w+-)?tests?=no$`)},
	{SkippedTests, regexp.MustCompile(`(?i)^(-D)?(\w+[_-])?(NO|SKIP|DISABLE|WITHOUT)[_-]?(UNIT_?)?TEST(S|ING)?(:BOOL)?=(on|1|true|yes)$`)},
}

var (
	testsOff = regexp.MustCompile(`(?i)^(-D)?([\w-]+[_-])?(build|unit)?test(s|ing|suite)?(:BOOL)?=(off|0|false|no|disabled|)$`)
	negative = regexp.MustCompile(`(?i)(^|^-D|[_-])(no|skip|disable|without)[_-]`)
)

func wordViolations(word string) []Violation {
	var found []Violation
	for _, rule := range wordRules {
		if rule.pattern.MatchString(word) {
			found = append(found, Violation{rule.kind, word})
		}
	}
	if testsOff.MatchString(word) && !negative.MatchString(word) && !strings.HasPrefix(word, "--") {
		found = append(found, Violation{SkippedTests, word})
	}
	return found
}
