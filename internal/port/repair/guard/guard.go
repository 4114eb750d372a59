// Package guard refuses repairs that would make a build look better than it is. It reads recipes
// and runs nothing: isolation comes from the sandbox, and proof from verification.
package guard

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/portyard/portyard/internal/base/tree"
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
	// These apply to models alone.
	DroppedPatch Kind = "drops a person's patch"
	HollowCode   Kind = "takes code away where it should port it"
	WeakenedTest Kind = "changes a test where it should mend the code under test"
	SideEdit     Kind = "changes files or packages from a command, where an edit or the package list belongs"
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
	// workspace, since those would get past the checks on patches. It also forbids hollowing code out.
	Model bool
	// Retarget allows other build targets, for when the default one builds nothing.
	Retarget bool
	// Testing is set when the failure is a test's or a difference from the twin. A model must then leave the tests alone.
	Testing bool
	// Source is the tree with the patches so far. It may be nil, which allows less.
	Source *tree.Tree
}

// ForModel returns the policy for a model's answer to a failure, be it fresh or stored.
func ForModel(cause protocol.Cause, source *tree.Tree) Policy {
	return Policy{
		Model: true, Source: source,
		Retarget: cause == protocol.CauseNoOutput || cause == protocol.CauseMissingExpected,
		Testing:  cause == protocol.CauseBehavesDifferently || cause == protocol.CauseTestsFailed,
	}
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
	if !p.Model {
		return p.checkTargets(before, after)
	}
	return cmp.Or(p.checkTargets(before, after), p.checkCode(before, after), p.checkTestCommand(before, after))
}

// checkCode reads a model's new patches and flags. Rules know what their own changes mean.
func (p Policy) checkCode(before, after protocol.Recipe) error {
	for _, patch := range before.Patches {
		if patch.Origin != protocol.OriginRule && patch.Origin != protocol.OriginLLM && !slices.Contains(after.Patches, patch) {
			return Violation{DroppedPatch, patch.Title}
		}
	}
	for _, patch := range after.Patches {
		if slices.Contains(before.Patches, patch) {
			continue
		}
		for _, c := range changesIn(patch.Diff) {
			if fault := c.weakening(); p.Testing && fault != "" {
				return Violation{WeakenedTest, c.name + " " + fault}
			}
			if fault := c.hollowing(); fault != "" {
				return Violation{HollowCode, c.name + " " + fault}
			}
		}
	}
	for _, word := range minus(settings(after), settings(before)) {
		if p.Testing && noAsserts.MatchString(word) {
			return Violation{WeakenedTest, word}
		}
		if erasesCode.MatchString(word) {
			return Violation{HollowCode, word}
		}
	}
	return nil
}

// erasesCode matches a flag that defines inline assembly or assertions away.
var erasesCode = regexp.MustCompile(`-D\s*['"]?((__)?asm(__)?|assert)\(`)

// settings lists the places of a recipe that can hold a compiler flag.
func settings(recipe protocol.Recipe) []string {
	words := slices.Concat(recipe.Compiler.C, recipe.Compiler.CXX, slices.Sorted(maps.Values(recipe.Env)))
	for _, step := range recipe.Steps {
		words = append(words, strings.Fields(step.Command)...)
	}
	return words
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
