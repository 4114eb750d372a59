// Package guard refuses repairs that would make a build look better than it is. It reads recipes
// and runs nothing: isolation comes from the sandbox, and proof from verification.
package guard

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/portyard/portyard/protocol"
)

// Kind is a way in which a repair oversteps.
type Kind string

// The kinds of violation.
const (
	OutsideTree   Kind = "reaches outside the source tree"
	MaskedFailure Kind = "hides a failure"
	DroppedTarget Kind = "drops the main target"
	SkippedTests  Kind = "deletes or skips tests"
	CrossCompiler Kind = "builds for another machine"
	PipedDownload Kind = "runs a download"
	Unreadable    Kind = "cannot be checked"
	// SideEdit applies to models alone.
	SideEdit Kind = "changes files or packages from a command, where an edit or the package list belongs"
)

// Violation is the error of a refused repair.
type Violation struct {
	Kind Kind
	// Evidence is the command, line or path at fault.
	Evidence string
}

func (v Violation) Error() string { return fmt.Sprintf("the repair %s: %s", v.Kind, v.Evidence) }

// Policy says how far a repair may go.
type Policy struct {
	// Model forbids commands that edit files in place, install packages or write outside the
	// workspace, since those would get past the checks on patches.
	Model bool
	// Retarget allows other build targets, for when the default one builds nothing.
	Retarget bool
}

// Check applies the policy for rules.
func Check(before, after protocol.Recipe) error { return Policy{}.Check(before, after) }

// Check returns the first Violation that after has and before has not.
func (p Policy) Check(before, after protocol.Recipe) error {
	inherited := violations(before)
	for _, violation := range violations(after) {
		if at := slices.Index(inherited, violation); at >= 0 {
			inherited = slices.Delete(inherited, at, at+1)
		} else if p.Model || violation.Kind != SideEdit {
			return violation
		}
	}
	return p.checkTargets(before, after)
}

func violations(recipe protocol.Recipe) []Violation {
	var found []Violation
	for _, step := range recipe.Steps {
		var in inspector
		in.script(step.Command, true)
		found = append(found, in.found...)
	}
	for _, name := range slices.Sorted(maps.Keys(recipe.Env)) {
		found = append(found, wordViolations(name+"="+recipe.Env[name])...)
	}
	for _, flag := range slices.Concat(recipe.Compiler.C, recipe.Compiler.CXX, recipe.Compiler.Link) {
		found = append(found, wordViolations(flag)...)
	}
	for _, name := range recipe.Packages {
		if crossPackage.MatchString(name) {
			found = append(found, Violation{CrossCompiler, name})
		}
	}
	for _, patch := range recipe.Patches {
		found = append(found, patchViolations(patch.Diff)...)
	}
	return found
}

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

var (
	switchedOff = regexp.MustCompile(`(?i)^--(disable|without)-[\w-]+$|^--(enable|with)-[\w-]+=no$|^--no-default-features$|^CGO_ENABLED=0$|` +
		`^(-D[\w-]+(:BOOL)?|\w*(USE|WITH|ENABLE|HAVE|BUILD)_\w+)=(off|false|no|disabled)$|^(-D)?\w*(USE|WITH|ENABLE|BUILD)_\w+=0$`)
	negationOn = regexp.MustCompile(`(?i)^(-D)?(\w+_)?(NO|DISABLE|WITHOUT)_\w+(:BOOL)?=(on|true|yes|1)$`)
	notFeature = regexp.MustCompile(`(?i)werror|warning|dependency-tracking|maintainer-mode|silent-rules|option-checking`)
	optionOff  = regexp.MustCompile(`(?i)^\s*option\s*\(\s*'?([\w-]+).*\b(OFF|false)\s*\)`)
)

// Concessions describes the features that after turns off and before did not, leaving out those
// whose switch after.Concessions names already.
func Concessions(before, after protocol.Recipe) []string {
	known := switches(before)
	var concessions []string
	for _, name := range switches(after) {
		listed := slices.ContainsFunc(after.Concessions, func(text string) bool { return strings.Contains(text, name) })
		if !listed && !slices.Contains(known, name) {
			known = append(known, name)
			concessions = append(concessions, "built with "+name)
		}
	}
	return concessions
}

func switches(recipe protocol.Recipe) []string {
	var words []string
	for _, c := range placedCommands(recipe, protocol.PhasePrepare, protocol.PhaseConfigure, protocol.PhaseBuild) {
		words = append(words, c.args...)
	}
	for _, name := range slices.Sorted(maps.Keys(recipe.Env)) {
		words = append(words, name+"="+recipe.Env[name])
	}
	for _, patch := range recipe.Patches {
		for _, c := range changesIn(patch.Diff) {
			for _, line := range c.added {
				if match := optionOff.FindStringSubmatch(line); match != nil && !slices.Contains(c.removed, line) {
					words = append(words, "-D"+match[1]+"="+match[2])
				}
			}
		}
	}
	return slices.DeleteFunc(words, func(word string) bool {
		// DISABLE_X=OFF turns a feature on.
		off := negationOn.MatchString(word) || switchedOff.MatchString(word) && (strings.HasPrefix(word, "--") || !negative.MatchString(word))
		return !off || notFeature.MatchString(word)
	})
}
