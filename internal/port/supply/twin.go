package supply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/portyard/portyard/internal/base/archive"
	"github.com/portyard/portyard/internal/base/fileutil"
	"github.com/portyard/portyard/internal/base/graph"
	"github.com/portyard/portyard/internal/port/contents"
	"github.com/portyard/portyard/internal/port/recipe"
	"github.com/portyard/portyard/internal/port/workbench"
	"github.com/portyard/portyard/internal/sandbox"
	"github.com/portyard/portyard/internal/ship"
	"github.com/portyard/portyard/protocol"
)

// noTwin is a sandbox.ErrNoTwin with a reason of its own.
type noTwin struct{ error }

func (noTwin) Is(target error) bool { return target == sandbox.ErrNoTwin }

// twinBundle builds every supply for amd64, as the twin must stand on the same sources as the port.
func (s *Set) twinBundle(ctx context.Context, spec sandbox.Spec) (*bundle, error) {
	depends := map[string][]string{}
	var twins []*ship.Package
	for i, supply := range s.cfg.Supplies {
		depends[supply.Name] = supply.Depends
		needed, _ := graph.Sort(supply.Depends, func(name string) []string { return depends[name] })
		below := slices.DeleteFunc(slices.Clone(twins), func(twin *ship.Package) bool { return !slices.Contains(needed, twin.Entry) })
		twin, err := s.buildTwin(ctx, spec, supply, s.Packages[i].Result, below)
		switch {
		case err == nil:
			twins = append(twins, twin)
		case ctx.Err() != nil:
			return nil, noTwin{fmt.Errorf("its dependency %s did not build for amd64 in time", supply.Name)}
		case errors.Is(err, sandbox.ErrNoTwin) || protocol.CauseOf(err, protocol.CauseInternal).Blame() == protocol.BlameInfrastructure:
			return nil, err
		default:
			return nil, noTwin{fmt.Errorf("its dependency %s does not build for amd64: %w", supply.Name, err)}
		}
	}
	return s.bundle(twins)
}

// buildTwin builds a supply without its repairs for RISC-V, or else with them. Below are the twins that it depends on.
func (s *Set) buildTwin(ctx context.Context, spec sandbox.Spec, supply protocol.Supply, ported protocol.Result, below []*ship.Package) (*ship.Package, error) {
	s.cfg.Journal.Printf("==> building the amd64 twin of %s", supply.Name)
	dir, err := os.MkdirTemp(s.cfg.Dir, "supply-twin-")
	if err != nil {
		return nil, err
	}
	boxes, err := s.bundle(below)
	if err != nil {
		return nil, err
	}
	bench := &workbench.Bench{Config: workbench.Config{
		Name: supply.Name, Pristine: filepath.Join(dir, "pristine"), Dir: dir, Epoch: ported.SourceEpoch,
		Sandboxes: boxes, Spec: spec, Journal: s.cfg.Journal, Supplies: below,
	}}
	defer bench.Close()
	ported.Source.Object = cmp.Or(supply.Source, ported.Source.Object)
	if _, err := s.cfg.Sources.Fetch(ctx, ported.Source, bench.Pristine, s.cfg.Download); err != nil {
		return nil, err
	}
	plan := recipe.ForTwin(*ported.Recipe)
	trial, err := bench.Build(ctx, plan)
	if err == nil && trial.Failure != nil && recipe.HasRISCVRepairs(*ported.Recipe) {
		plan = *ported.Recipe
		trial, err = bench.Build(ctx, plan)
	}
	if err != nil {
		return nil, err
	} else if trial.Failure != nil {
		return nil, protocol.Errorf(trial.Failure.Cause, "%s", trial.Failure.Message)
	}
	built, err := bench.Finished(ctx, plan)
	if err != nil {
		return nil, err
	}
	result, outputs := ported, filepath.Join(dir, "outputs")
	result.Recipe, result.Verification, result.Environment = &plan, trial.Verification, trial.Environment
	if result.Contents, err = s.packTwin(ctx, built, result, below, outputs); err != nil {
		return nil, err
	}
	twin, err := describe(ctx, supply, result, outputs, below)
	if err == nil {
		twin.Arch = sandbox.AMD64
	}
	return twin, err
}

// packTwin writes a twin's outputs as a port's are stored, and returns what they install.
func (s *Set) packTwin(ctx context.Context, built *workbench.Build, result protocol.Result, below []*ship.Package, to string) (*protocol.Contents, error) {
	roots, err := built.Roots()
	if err != nil {
		return nil, err
	}
	found, roots, err := contents.Record(ctx, contents.Build{
		Package: protocol.Package{Name: built.Name}, Result: result, Roots: roots, Pristine: built.Pristine,
		InstallError: built.InstallError, Run: built.Runner().Run, Sandboxes: s.cfg.Sandboxes, Supplies: below,
	}, built.Dir)
	if err != nil {
		return nil, err
	} else if found.Problem != "" {
		return nil, protocol.Errorf(protocol.CauseBuild, "%s", found.Problem)
	}
	return &found, fileutil.ReplaceUnsynced(to, 0o644, func(w io.Writer) error { return archive.Pack(ctx, w, roots...) })
}
