package workbench

import (
	"context"
	"io"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"time"

	"github.com/portyard/portyard/internal/port/buildsys"
	"github.com/portyard/portyard/internal/port/patch"
	"github.com/portyard/portyard/internal/port/repair"
	"github.com/portyard/portyard/protocol"
)

// worthResuming is the time in installs and steps past which going on is cheaper than a fresh
// container, given that a success must then be replayed.
const worthResuming = 10 * time.Second

var sourceFile = regexp.MustCompile(`\.(?:[ch](?:c|h|pp|xx)?|inl|[sS]|go|rs)$`)

// resumes reports whether to go on in the failed build's container. A step that then succeeds is run
// twice, so the first missing package gets a fresh build, which is most often the proof as well.
func (w *Bench) resumes(recipe protocol.Recipe) bool {
	b, lackedBefore := w.current, w.lackedPackages
	if w.lackedPackages = false; !b.canResume(recipe) {
		return false
	}
	w.lackedPackages = len(recipe.Patches) == len(b.Recipe.Patches) && reflect.DeepEqual(recipe.Compiler, b.Recipe.Compiler) &&
		len(recipe.Packages) > len(b.Recipe.Packages)
	saved := b.installing
	if b.Recipe.Steps[b.trial.Step].Phase == protocol.PhaseBuild {
		saved += b.spent
	}
	return w.lackedPackages && lackedBefore || saved >= worthResuming
}

// forgetChecks removes what a configure step would otherwise take for known.
const forgetChecks = "rm -f config.cache " + buildsys.OutDir + "/CMakeCache.txt"

// resume amends the build and runs the failed step again. A trial without a failure proves nothing.
func (b *Build) resume(ctx context.Context, recipe protocol.Recipe) (repair.Trial, error) {
	index := b.trial.Step
	if index >= b.configuringSteps() && !containsAll(b.installed, recipe.Packages) {
		b.ranWithoutPackages = true
	}
	if trial, err := b.amend(ctx, recipe); err != nil || trial.Failure != nil {
		return trial, err
	}
	step := recipe.Steps[index]
	if step.Phase == protocol.PhaseConfigure {
		if _, err := b.Runner().Run(ctx, forgetChecks, io.Discard); err != nil {
			return b.trial, err
		}
	}
	done, err := b.runStep(ctx, step)
	if err != nil {
		return b.trial, err
	}
	if b.trial.Failure = b.failureOf(step, done); b.trial.Failure == nil {
		return b.trial, nil
	}
	b.trial.Step, b.trial.Output = index, done.Output()
	err = b.countObjects(ctx)
	return b.trial, err
}

// mayBeStale reports whether a resumed build's failure may come from a command that lacked today's packages:
// a configure that went without one, or a generator that left half of a file.
func (b *Build) mayBeStale() bool {
	cause := b.trial.Failure.Cause
	return b.ranWithoutPackages && b.trial.Step >= 0 && cause != protocol.CauseMissingDep && cause != protocol.CauseMissingTool
}

// canResume reports whether recipe differs from the failed one only in what the failed step picks up by itself.
func (b *Build) canResume(recipe protocol.Recipe) bool {
	if b == nil || b.trial.Failure == nil {
		return false
	}
	old, failed := b.Recipe, b.trial.Step
	if failed < 0 || failed >= len(old.Steps) ||
		old.Dir != recipe.Dir || !slices.Equal(old.Steps, recipe.Steps) || !maps.Equal(old.Env, recipe.Env) ||
		!slices.Equal(old.Toolchains, recipe.Toolchains) || !containsAll(recipe.Packages, b.installed) ||
		len(recipe.Patches) < len(old.Patches) || !slices.Equal(old.Patches, recipe.Patches[:len(old.Patches)]) {
		return false
	}
	// The objects of a failed link are current for make, so it would not compile them otherwise.
	if failedLink.MatchString(b.trial.Output) && !compilesAlike(old, recipe) {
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

var failedLink = regexp.MustCompile(`ld returned \d+ exit status|linker command failed`)

func compilesAlike(a, b protocol.Recipe) bool {
	a.Compiler.Link, b.Compiler.Link = nil, nil
	return len(a.Patches) == len(b.Patches) && reflect.DeepEqual(a.Compiler, b.Compiler)
}
