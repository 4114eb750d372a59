// Package workbench builds recipes of one source in sandboxes, and verifies what they make.
package workbench

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"sync"

	"github.com/portyard/portyard/internal/base/archive"
	"github.com/portyard/portyard/internal/port/diagnose"
	"github.com/portyard/portyard/internal/port/journal"
	"github.com/portyard/portyard/internal/port/patch"
	"github.com/portyard/portyard/internal/port/recipe"
	"github.com/portyard/portyard/internal/port/repair"
	"github.com/portyard/portyard/internal/port/repair/rules"
	"github.com/portyard/portyard/internal/port/workbench/execwatch"
	"github.com/portyard/portyard/internal/sandbox"
	"github.com/portyard/portyard/internal/ship"
	"github.com/portyard/portyard/protocol"
)

// Config describes the source and its sandboxes.
type Config struct {
	Name   string
	Expect []string
	// Supplies are the packages that Sandboxes installs in every box. Their libraries are no outputs of this source.
	Supplies []*ship.Package
	// ISA is the oldest CPU that the outputs must load on.
	ISA string
	// Pristine is the fetched source, Epoch its SOURCE_DATE_EPOCH, and Dir a scratch folder.
	Pristine, Dir string
	Epoch         int64
	Sandboxes     sandbox.Provider
	// Spec describes every box. Its NoAccel is set once the host-speed layer is ruled out for this source.
	Spec    sandbox.Spec
	Journal *journal.Journal
	// Prebuilt, if set, holds the unpacked outputs of another node, which take the place of a build.
	Prebuilt string
	// Cache is the compile cache of the builds, which other boxes of Spec do not get.
	Cache sandbox.CompileCache
}

// Bench holds one Build at a time. A trial that it reports as a success always started from the
// pristine source in a fresh container, so it needs no further proof.
type Bench struct {
	Config
	current *Build
	// opened is set once a container has been asked for.
	opened bool
	// lackedPackages is set if the last edit only added packages.
	lackedPackages bool
	// layerCleared holds the signatures of failures that happen under emulation too.
	layerCleared []string
	patched      patchedCopy
	closing      sync.WaitGroup
}

// patchedCopy is the source with some recipe's patches.
type patchedCopy struct {
	dir     string
	patches []protocol.Patch
}

var _ repair.Workbench = (*Bench)(nil)

// Build implements repair.Workbench.
func (w *Bench) Build(ctx context.Context, plan protocol.Recipe) (repair.Trial, error) {
	if w.Prebuilt != "" {
		return w.adopt(ctx, plan)
	}
	if err := recipe.Check(plan); err != nil {
		return repair.Trial{Step: -1, Failure: w.Journal.Failure(protocol.CauseBuild, err.Error())}, nil
	}
	if w.resumes(plan) {
		before := w.current.trial.Failure.Signature
		w.Journal.Printf("==> resuming at the failed step")
		trial, err := w.current.resume(ctx, plan)
		// The same error again may only mean that stale objects were kept.
		if err != nil || trial.Failure != nil && trial.Failure.Signature != before && !w.current.mayBeStale() {
			return trial, err
		}
		w.Journal.Printf("==> replaying the recipe from the pristine source")
	}
	trial, err := w.buildAfresh(ctx, plan)
	if err != nil || !w.mayBeTheLayer(trial) {
		return trial, err
	}

	w.Journal.Printf("==> this may be the host-speed layer's fault: building again under emulation")
	w.Spec.NoAccel = true
	emulated, err := w.buildAfresh(ctx, plan)
	if err == nil && emulated.Failure != nil && emulated.Failure.Signature == trial.Failure.Signature {
		w.Spec.NoAccel, w.layerCleared = false, append(w.layerCleared, trial.Failure.Signature)
	} else if err == nil {
		w.Journal.Warn("built under full emulation, because the host-speed layer failed with: %s", trial.Failure.Message)
	}
	return emulated, err
}

func (w *Bench) mayBeTheLayer(trial repair.Trial) bool {
	failure := trial.Failure
	return failure != nil && trial.Environment.Accelerated && trial.Step >= 0 && trial.Step < len(w.current.Recipe.Steps) &&
		!slices.Contains(w.layerCleared, failure.Signature) && failure.Cause != protocol.CauseForeignProgram &&
		(failure.Cause == protocol.CauseEmulator || diagnose.HostTool.MatchString(failure.Message))
}

// Finished returns the build of a recipe that has been tried, building it again if another has followed it.
func (w *Bench) Finished(ctx context.Context, recipe protocol.Recipe) (*Build, error) {
	if w.current != nil && reflect.DeepEqual(w.current.Recipe, recipe) {
		return w.current, nil
	}
	_, err := w.buildAfresh(ctx, recipe)
	return w.current, err
}

func (w *Bench) buildAfresh(ctx context.Context, recipe protocol.Recipe) (repair.Trial, error) {
	w.Discard()
	if err := w.open(ctx, recipe); err != nil {
		return repair.Trial{}, err
	}
	return w.current.run(ctx, recipe)
}

// open starts a container on a copy of the pristine source.
func (w *Bench) open(ctx context.Context, recipe protocol.Recipe) error {
	w.Journal.Enter("sandbox")
	workspace, err := os.MkdirTemp(w.Dir, "workspace-")
	if err != nil {
		return err
	}
	next := &Build{Config: &w.Config, workspace: workspace, Recipe: protocol.Recipe{Toolchains: recipe.Toolchains}}
	if err := errors.Join(os.Chmod(workspace, 0o755), os.MkdirAll(filepath.Dir(next.Tree().Local), 0o755), os.Mkdir(next.stage().Local, 0o755)); err != nil {
		return err
	}
	if err := next.layOutSource(ctx); err != nil {
		return err
	}
	if w.Prebuilt != "" {
		if err := next.layOutPrebuilt(ctx); err != nil {
			return err
		}
	}
	spec := w.Spec
	spec.Toolchains, spec.Dir, spec.Cache = recipe.Toolchains, workspace, w.Cache
	// Most first builds pass, so theirs is the one load check that is worth starting early.
	if !w.opened {
		w.opened, spec.BareISA = true, w.ISA
	}
	defer w.Journal.Clock.Pause()()
	if next.Box, err = w.Sandboxes.Open(ctx, spec); err != nil {
		return err
	}
	if spec.Arch == "" {
		next.foreign = execwatch.Start(workspace, sandbox.Workspace)
	}
	w.current = next
	return nil
}

// CloseBox keeps the current build's compile cache, and removes its container while the port goes on.
// Its files stay.
func (w *Bench) CloseBox() {
	if old := w.current; old != nil {
		old.KeepCompiled()
		w.closing.Go(old.closeBox)
	}
}

// Discard removes the build's files too.
func (w *Bench) Discard() {
	if old := w.current; old != nil {
		w.current = nil
		old.KeepCompiled()
		w.closing.Go(func() {
			old.closeBox()
			_ = os.RemoveAll(old.workspace)
			_ = os.RemoveAll(old.workspace + keptSuffix)
		})
	}
}

// Close removes all containers.
func (w *Bench) Close() {
	w.Discard()
	w.closing.Wait()
}

// Source implements repair.Workbench.
func (w *Bench) Source(ctx context.Context, recipe protocol.Recipe) (string, error) {
	if len(recipe.Patches) == 0 {
		return w.Pristine, nil
	}
	if slices.Equal(w.patched.patches, recipe.Patches) {
		return w.patched.dir, nil
	}
	// Earlier copies stay until the job ends, as a caller may still be reading one. They share
	// the pristine files, which is safe because they are only read and a patch replaces a file.
	parent, err := os.MkdirTemp(w.Dir, "patched-")
	if err != nil {
		return "", err
	}
	dir := filepath.Join(parent, "source")
	if err := archive.LinkTree(ctx, w.Pristine, dir); err != nil {
		return "", err
	}
	if err := applyAll(dir, recipe.Patches); err != nil {
		return "", err
	}
	w.patched = patchedCopy{dir, slices.Clone(recipe.Patches)}
	return dir, nil
}

// CopyPatched copies the source to dir, and applies patches to the copy.
func (w *Config) CopyPatched(ctx context.Context, dir string, patches []protocol.Patch) error {
	if err := archive.CopyTree(ctx, w.Pristine, dir); err != nil {
		return err
	}
	return applyAll(dir, patches)
}

func applyAll(dir string, patches []protocol.Patch) error {
	for _, change := range patches {
		if err := patch.Apply(dir, change); err != nil {
			return err
		}
	}
	return nil
}

// Try implements repair.Workbench.
func (w *Bench) Try(ctx context.Context, plan protocol.Recipe, script string) (rules.Scratch, error) {
	if err := recipe.Check(plan); err != nil {
		return rules.Scratch{Code: 1, Output: err.Error()}, nil
	}
	if w.current == nil || !containsAll(w.current.Recipe.Toolchains, plan.Toolchains) {
		// The failed build's tree must stay readable, so only its container goes.
		w.CloseBox()
		w.current = nil
		if err := w.open(ctx, plan); err != nil {
			return rules.Scratch{}, err
		}
	}
	defer w.Journal.Enter("repair")
	return w.current.try(ctx, plan, script)
}

func containsAll[T comparable](set, items []T) bool {
	return !slices.ContainsFunc(items, func(item T) bool { return !slices.Contains(set, item) })
}
