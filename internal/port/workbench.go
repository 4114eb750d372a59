package port

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/portyard/portyard/internal/archive"
	"github.com/portyard/portyard/internal/port/patch"
	"github.com/portyard/portyard/internal/port/recipe"
	"github.com/portyard/portyard/internal/repair"
	"github.com/portyard/portyard/internal/repair/diagnose"
	"github.com/portyard/portyard/internal/repair/rules"
	"github.com/portyard/portyard/internal/sandbox"
	"github.com/portyard/portyard/internal/verify"
	"github.com/portyard/portyard/protocol"
)

// workbench builds recipes of one source. A trial that it reports as a success always started from
// the pristine source in a fresh container, so it is its own proof.
type workbench struct {
	job       protocol.Job
	sandboxes sandbox.Provider
	journal   *journal
	clock     *clock
	dir       string
	pristine  string
	epoch     int64

	// emulate is set once the host-speed layer is ruled out for this source.
	emulate bool
	// opened is set once a container has been asked for.
	opened bool
	// layerCleared holds the signatures of failures that happen under emulation too.
	layerCleared []string
	// refusals holds what verification found, by the signature of each failure that it reported.
	refusals map[string]*protocol.Verification
	current  *attempt
	patched  patchedCopy
	// last is the latest command, for explaining a timeout.
	last    *execution
	closing sync.WaitGroup
}

// patchedCopy is the source with some recipe's patches.
type patchedCopy struct {
	dir     string
	patches []protocol.Patch
}

var _ repair.Workbench = (*workbench)(nil)

// Build implements repair.Workbench.
func (w *workbench) Build(ctx context.Context, plan protocol.Recipe) (repair.Trial, error) {
	if err := recipe.Check(plan); err != nil {
		return repair.Trial{Step: -1, Failure: w.failure(protocol.CauseBuild, err.Error())}, nil
	}
	if w.current.canResume(plan) {
		before := w.current.trial.Failure.Signature
		trial, err := w.current.resume(ctx, plan)
		// The same error again may only mean that stale objects were kept.
		if err != nil || trial.Failure != nil && trial.Failure.Signature != before {
			return trial, err
		}
		w.journal.printf("==> replaying the recipe from the pristine source")
	}
	trial, err := w.buildAfresh(ctx, plan)
	if err != nil || !w.mayBeTheLayer(trial) {
		return trial, err
	}

	w.journal.printf("==> this may be the host-speed layer's fault: building again under emulation")
	w.emulate = true
	emulated, err := w.buildAfresh(ctx, plan)
	if err == nil && emulated.Failure != nil && emulated.Failure.Signature == trial.Failure.Signature {
		w.emulate, w.layerCleared = false, append(w.layerCleared, trial.Failure.Signature)
	} else if err == nil {
		w.journal.warn("built under full emulation, because the host-speed layer failed with: %s", trial.Failure.Message)
	}
	return emulated, err
}

func (w *workbench) mayBeTheLayer(trial repair.Trial) bool {
	failure := trial.Failure
	return failure != nil && w.current.environment.Accelerated && trial.Step >= 0 && trial.Step < len(w.current.recipe.Steps) &&
		!slices.Contains(w.layerCleared, failure.Signature) && failure.Cause != protocol.CauseForeignProgram &&
		(failure.Cause == protocol.CauseEmulator || diagnose.HostTool.MatchString(failure.Message))
}

func (w *workbench) buildAfresh(ctx context.Context, recipe protocol.Recipe) (repair.Trial, error) {
	trial, err := w.prepare(ctx, recipe)
	if err != nil || trial.Failure != nil {
		return trial, err
	}
	return w.current.run(ctx, 0)
}

// prepare replaces the current attempt by one with the recipe's patches and packages in place.
func (w *workbench) prepare(ctx context.Context, recipe protocol.Recipe) (repair.Trial, error) {
	w.discard()
	if err := w.open(ctx, recipe); err != nil {
		return repair.Trial{}, err
	}
	return w.current.amend(ctx, recipe)
}

// open starts a container on a copy of the pristine source.
func (w *workbench) open(ctx context.Context, recipe protocol.Recipe) error {
	w.journal.enter("sandbox")
	workspace, err := os.MkdirTemp(w.dir, "workspace-")
	if err != nil {
		return err
	}
	next := &attempt{bench: w, workspace: workspace, recipe: protocol.Recipe{Toolchains: recipe.Toolchains}}
	if err := errors.Join(os.Chmod(workspace, 0o755), os.MkdirAll(filepath.Dir(next.tree().Local), 0o755), os.Mkdir(next.stage().Local, 0o755)); err != nil {
		return err
	}
	if err := next.layOutSource(ctx); err != nil {
		return err
	}
	var freshAfter time.Time
	if w.job.Options.RefreshImage {
		freshAfter = w.job.CreatedAt
	}
	// Most first builds pass, and most later ones are trials that may not.
	var bareISA string
	if !w.opened {
		w.opened, bareISA = true, w.isa()
	}
	resume := w.clock.pause()
	next.box, err = w.sandboxes.Open(ctx, sandbox.Spec{
		Job: w.job.ID, Platform: w.job.Platform, Image: w.job.Options.Image, Toolchains: recipe.Toolchains, Dir: workspace,
		NoAccel: w.emulate, CPU: w.job.Options.EmulateCPU, BareISA: bareISA, FreshAfter: freshAfter, Progress: w.journal,
	})
	resume()
	if err != nil {
		return err
	}
	w.current = next
	return nil
}

// isa is the oldest CPU that the outputs must load on.
func (w *workbench) isa() string { return cmp.Or(w.job.Options.ISA, verify.DefaultISA) }

// discard removes the current attempt while the port goes on.
func (w *workbench) discard() {
	if old := w.current; old != nil {
		w.current = nil
		w.closing.Go(func() {
			_ = old.box.Close() // the node's sweep removes what is left
			_ = os.RemoveAll(old.workspace)
		})
	}
}

func (w *workbench) close() {
	w.discard()
	w.closing.Wait()
}

// Source implements repair.Workbench.
func (w *workbench) Source(ctx context.Context, recipe protocol.Recipe) (string, error) {
	if len(recipe.Patches) == 0 {
		return w.pristine, nil
	}
	if slices.Equal(w.patched.patches, recipe.Patches) {
		return w.patched.dir, nil
	}
	// Earlier copies stay until the job ends, as a caller may still be reading one.
	parent, err := os.MkdirTemp(w.dir, "patched-")
	if err != nil {
		return "", err
	}
	dir := filepath.Join(parent, "source")
	if err := w.copyPatched(ctx, dir, recipe.Patches); err != nil {
		return "", err
	}
	w.patched = patchedCopy{dir, slices.Clone(recipe.Patches)}
	return dir, nil
}

func (w *workbench) copyPatched(ctx context.Context, dir string, patches []protocol.Patch) error {
	if err := archive.CopyTree(ctx, w.pristine, dir); err != nil {
		return err
	}
	for _, change := range patches {
		if err := patch.Apply(dir, change); err != nil {
			return err
		}
	}
	return nil
}

// Try implements repair.Workbench.
func (w *workbench) Try(ctx context.Context, plan protocol.Recipe, script string) (rules.Scratch, error) {
	if err := recipe.Check(plan); err != nil {
		return rules.Scratch{Code: 1, Output: err.Error()}, nil
	}
	if w.current == nil || !containsAll(w.current.recipe.Toolchains, plan.Toolchains) {
		// The failed build's tree must stay readable, so only its container goes.
		if old := w.current; old != nil {
			w.closing.Go(func() { _ = old.box.Close() })
		}
		w.current = nil
		if err := w.open(ctx, plan); err != nil {
			return rules.Scratch{}, err
		}
	}
	defer w.journal.enter("repair")
	return w.current.try(ctx, plan, script)
}

func containsAll[T comparable](set, items []T) bool {
	return !slices.ContainsFunc(items, func(item T) bool { return !slices.Contains(set, item) })
}
