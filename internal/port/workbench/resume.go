package workbench

import (
	"maps"
	"regexp"
	"slices"
	"time"

	"github.com/portyard/portyard/internal/port/buildsys"
	"github.com/portyard/portyard/internal/port/patch"
	"github.com/portyard/portyard/protocol"
)

// worthResuming is the build time past which going on is cheaper than a fresh container, given that
// a success must then be replayed.
const worthResuming = 10 * time.Second

var sourceFile = regexp.MustCompile(`\.(?:[ch](?:c|h|pp|xx)?|inl|[sS]|go|rs)$`)

// canResume reports whether recipe differs from the failed one only in what make picks up by itself.
func (b *Build) canResume(recipe protocol.Recipe) bool {
	if b == nil || b.trial.Failure == nil || b.spent < worthResuming {
		return false
	}
	old, failed := b.Recipe, b.trial.Step
	if failed < 0 || failed >= len(old.Steps) || old.Steps[failed].Phase != protocol.PhaseBuild ||
		old.Dir != recipe.Dir || !slices.Equal(old.Steps, recipe.Steps) || !maps.Equal(old.Env, recipe.Env) ||
		!slices.Equal(old.Toolchains, recipe.Toolchains) || !containsAll(recipe.Packages, b.installed) ||
		len(recipe.Patches) < len(old.Patches) || !slices.Equal(old.Patches, recipe.Patches[:len(old.Patches)]) {
		return false
	}
	// A generator has recorded the compiler's path, and would not find a new wrapper.
	if buildsys.Of(recipe).Generator && old.Compiler.IsZero() != recipe.Compiler.IsZero() {
		return false
	}
	for _, change := range recipe.Patches[len(old.Patches):] {
		names, err := patch.Touched(change.Diff)
		if err != nil || slices.ContainsFunc(names, func(name string) bool { return !sourceFile.MatchString(name) }) {
			return false
		}
	}
	return true
}
