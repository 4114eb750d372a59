package behaviour

import (
	"context"
	"errors"
	"fmt"
	"path"
	"reflect"
	"slices"
	"time"

	"github.com/portyard/portyard/internal/base/awake"
	"github.com/portyard/portyard/internal/port/journal"
	"github.com/portyard/portyard/internal/port/recipe"
	"github.com/portyard/portyard/internal/port/twin"
	"github.com/portyard/portyard/internal/port/workbench"
	"github.com/portyard/portyard/internal/sandbox"
	"github.com/portyard/portyard/protocol"
)

// original is a job's twin: a build for amd64, or on a board what a QEMU node saw of one.
type original struct {
	// Twin is nil if there is none, and note then says why.
	Twin     *remembered
	Emulated twin.Machine
	note     string
	seconds  float64
	// patchedByModel is set if the source built only with a model's patch.
	patchedByModel bool

	wanted  protocol.Recipe
	bench   *workbench.Bench
	machine *machine
}

// remembered runs a twin's tests once, however many trials are compared with it.
type remembered struct {
	twin.Machine
	run *protocol.Tests
}

// Test implements twin.Machine.
func (r *remembered) Test(ctx context.Context) (_ *protocol.Tests, err error) {
	if r.run == nil {
		r.run, err = r.Machine.Test(ctx)
	}
	return r.run, err
}

// twinOf returns the twin of a recipe. One that has been built stays the reference while the same
// commands are run, so that no repair can pass by changing or breaking the twin.
func (c *Checker) twinOf(ctx context.Context, port protocol.Recipe) (*original, error) {
	wanted := recipe.ForTwin(port)
	if old := c.original; old != nil && (reflect.DeepEqual(old.wanted, wanted) ||
		old.Twin != nil && old.wanted.Dir == wanted.Dir && slices.Equal(old.wanted.Steps, wanted.Steps)) {
		return old, nil
	}
	next := &original{wanted: wanted}
	var err error
	switch job := c.cfg.Job; {
	case job.Options.Compare == protocol.CompareNever:
		next.note = "turned off with --compare never"
	case job.Target == protocol.TargetNative && job.Twin != nil:
		next.Twin = &remembered{Machine: &twin.Stored{Observed: *job.Twin}}
	case job.Target == protocol.TargetNative:
		next.note = "a board builds no twin, and no QEMU node has compared this revision: port it with --target qemu --compare always"
	default:
		err = next.build(ctx, c, port)
	}
	if err != nil || next.Twin == nil && c.original != nil && c.original.Twin != nil {
		next.close()
		return c.original, err
	}
	c.original.close()
	c.original = next
	return next, nil
}

// build builds the twin without the repairs for RISC-V. If that fails it tries with them, since one
// may be needed on any machine.
func (o *original) build(ctx context.Context, c *Checker, port protocol.Recipe) error {
	defer c.Journal.Within(journal.PhaseTwin)()
	c.Journal.Printf("==> building the amd64 twin")
	began := time.Now()
	defer func() { o.seconds = time.Since(began).Seconds() }()
	o.bench = &workbench.Bench{Config: c.Config}
	o.bench.Spec.Arch, o.bench.Spec.NoAccel, o.bench.Expect = sandbox.AMD64, false, nil
	limited, cancel := awake.WithTimeout(ctx, c.cfg.TwinLimit)
	defer cancel()

	chosen := o.wanted
	trial, err := o.bench.Build(limited, chosen)
	if err == nil && trial.Failure != nil && trial.Failure.Cause.Blame() == protocol.BlamePackage && recipe.HasRISCVRepairs(port) {
		chosen, o.patchedByModel = port, hasModelPatch(port)
		o.note = "the twin has all of the port's repairs, since it does not build without them: " + trial.Failure.Message
		trial, err = o.bench.Build(limited, chosen)
	}
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case errors.Is(err, sandbox.ErrNoTwin):
		o.note = err.Error()
	case limited.Err() != nil:
		o.note = fmt.Sprintf("the twin did not build within %s", c.cfg.TwinLimit)
	case err != nil:
		return fmt.Errorf("build the amd64 twin: %w", err)
	case trial.Failure != nil && trial.Failure.Cause.Blame() == protocol.BlameInfrastructure:
		return protocol.Errorf(trial.Failure.Cause, "build the amd64 twin: %s", trial.Failure.Message)
	case trial.Failure != nil:
		o.note = "the twin does not build: " + trial.Failure.Message
	default:
		built, err := o.bench.Finished(ctx, chosen)
		o.machine = &machine{checker: c, build: built}
		o.Twin, o.Emulated = &remembered{Machine: o.machine}, emulated{o.machine}
		return err
	}
	return nil
}

// programsBeyond returns the names of the twin's main programs that a port lacks.
func (o *original) programsBeyond(port *workbench.Build) []string {
	if o.machine == nil {
		return nil
	}
	var missing []string
	ported := port.Outputs.Programs()
	for _, program := range o.machine.build.Outputs.Programs() {
		if _, found := counterpart(ported, program.Path); !found && program.Primary {
			missing = append(missing, path.Base(program.Path))
		}
	}
	return missing
}

func (o *original) discard() {
	if o != nil && o.bench != nil {
		o.machine.close()
		o.bench.Discard()
	}
}

func (o *original) close() {
	if o.discard(); o != nil && o.bench != nil {
		o.bench.Close()
	}
}
