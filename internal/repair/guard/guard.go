// Package guard refuses repairs that would make a build look better than it is. It reads recipes
// and runs nothing: isolation comes from the sandbox, and proof from verification.
package guard

import (
	"fmt"
	"maps"
	"slices"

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
		found = append(found, scriptViolations(step.Command)...)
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
