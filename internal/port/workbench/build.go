package workbench

import (
	"context"
	"io"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/portyard/portyard/internal/base/archive"
	"github.com/portyard/portyard/internal/base/awake"
	"github.com/portyard/portyard/internal/base/plain"
	"github.com/portyard/portyard/internal/port/buildsys"
	"github.com/portyard/portyard/internal/port/diagnose"
	"github.com/portyard/portyard/internal/port/journal"
	"github.com/portyard/portyard/internal/port/patch"
	"github.com/portyard/portyard/internal/port/recipe"
	"github.com/portyard/portyard/internal/port/repair"
	"github.com/portyard/portyard/internal/port/repair/rules"
	"github.com/portyard/portyard/internal/port/steps"
	"github.com/portyard/portyard/internal/port/verify"
	"github.com/portyard/portyard/internal/port/workbench/execwatch"
	"github.com/portyard/portyard/internal/sandbox"
	"github.com/portyard/portyard/internal/sandbox/gorelease"
	"github.com/portyard/portyard/protocol"
)

// Build is one container, and the tree that is built in it.
type Build struct {
	*Config
	Box sandbox.Box
	// Recipe is the one whose patches are in the tree.
	Recipe protocol.Recipe
	// Outputs is set once all steps have succeeded.
	Outputs *verify.Outputs
	// InstallError is why an install step failed, if one did.
	InstallError string

	workspace string
	baseline  *verify.Baseline
	installed []string
	// installing is the time that those packages took.
	installing time.Duration
	// foreign watches a riscv64 box for programs that a board could not run.
	foreign *execwatch.Watch
	// kept holds the outputs once they have been set aside.
	kept []archive.Root
	// building is set once the first build step has begun, and spent is the time of all steps.
	building bool
	spent    time.Duration
	trial    repair.Trial
	// ranWithoutPackages is set if packages were installed after the build was configured.
	ranWithoutPackages bool
}

func (b *Build) folder(name, relative string) verify.Folder {
	return verify.Folder{Name: name, Local: filepath.Join(b.workspace, relative), InBox: path.Join(sandbox.Workspace, relative)}
}

// Tree is the source as the build leaves it.
func (b *Build) Tree() verify.Folder {
	return b.folder(protocol.OutputsTree, recipe.SourceDir(b.Name))
}

func (b *Build) stage() verify.Folder { return b.folder(protocol.OutputsStage, recipe.StageDir) }

func (b *Build) system() verify.Folder { return b.folder(protocol.OutputsSystem, ".system") }

// Runner runs commands as steps of the recipe.
func (b *Build) Runner() steps.Runner {
	return steps.Runner{
		Box: b.Box, Recipe: b.Recipe, Source: recipe.SourceDir(b.Name), Stage: recipe.StageDir, Epoch: b.Epoch,
	}
}

// closeBox removes the container and leaves the tree.
func (b *Build) closeBox() {
	b.foreign.Close()
	_ = b.Box.Close() // the node's sweep removes what is left
}

func (b *Build) layOutSource(ctx context.Context) (err error) {
	if err := archive.CopyTree(ctx, b.Pristine, b.Tree().Local); err != nil {
		return err
	}
	if b.baseline, err = verify.NewBaseline(ctx, b.Tree()); err != nil || b.Spec.Arch == "" {
		return err
	}
	return b.baseline.Restore() // a twin may run the x86 programs that came with the source
}

// amend adds the patches and packages that recipe has beyond the build's.
func (b *Build) amend(ctx context.Context, recipe protocol.Recipe) (repair.Trial, error) {
	patches := recipe.Patches[len(b.Recipe.Patches):]
	b.Recipe, b.Outputs = recipe.Clone(), nil
	b.trial = repair.Trial{Step: -1, Dir: b.Tree().Local}
	for _, change := range patches {
		b.Journal.Printf("==> patch: %s", change.Title)
		if err := patch.Apply(b.Tree().Local, change); err != nil {
			b.trial.Failure = b.Journal.Failure(protocol.CausePatch, err.Error())
			return b.trial, nil
		}
	}
	if len(patches) > 0 {
		if err := b.Box.Push(ctx); err != nil {
			return b.trial, err
		}
	}
	installing, err := b.install(ctx, recipe.Packages)
	if err != nil {
		return b.trial, err
	}
	if installing.Failed() {
		b.trial.Output, b.trial.Failure = installing.Output(), installing.Diagnose("")
		return b.trial, nil
	}
	b.trial.Environment, err = b.Box.Environment(ctx, recipe.Packages)
	if release := recipe.Env["GOTOOLCHAIN"]; err == nil && gorelease.Valid(release) && b.trial.Environment.Tools != nil {
		b.trial.Environment.Tools["go"] = strings.TrimPrefix(release, "go")
	}
	return b.trial, err
}

// installLimit stands in for the job's own limit, as the mirror's speed is not the package's.
const installLimit = time.Hour

func (b *Build) install(ctx context.Context, packages []string) (*journal.Command, error) {
	missing := slices.DeleteFunc(slices.Clone(packages), func(name string) bool { return slices.Contains(b.installed, name) })
	if len(missing) == 0 {
		return &journal.Command{}, nil
	}
	b.Journal.Enter("packages")
	defer b.Journal.Clock.Pause()()
	limited, cancel := awake.WithTimeout(ctx, installLimit)
	defer cancel()
	done, err := b.Journal.Run("packages", strings.Join(missing, " "), func(output io.Writer) (sandbox.Exit, error) {
		return b.Box.Install(limited, missing, output)
	})
	if err != nil && ctx.Err() == nil && limited.Err() != nil {
		err = protocol.Errorf(protocol.CauseNetwork, "installing the system packages took over %s: check the node's link to its mirror", installLimit)
	}
	if err == nil && !done.Failed() {
		b.installed, b.installing = append(b.installed, missing...), b.installing+done.Duration
	}
	return done, err
}

// run amends the build, runs the recipe's steps, and verifies the outputs.
func (b *Build) run(ctx context.Context, recipe protocol.Recipe) (repair.Trial, error) {
	if trial, err := b.amend(ctx, recipe); err != nil || trial.Failure != nil {
		return trial, err
	}
	b.recallCompiled(ctx)
	first, err := b.recallConfigured(ctx)
	if err != nil {
		return b.trial, err
	}
	// doubtful is the step before, if it was a configure that ended on a complaint.
	var doubtful *journal.Command
	for index := first; index < len(b.Recipe.Steps); index++ {
		if index > first && index == b.configuringSteps() && doubtful == nil {
			b.Box.KeepConfigured(ctx, b.trial.Printed)
		}
		step := b.Recipe.Steps[index]
		done, err := b.runStep(ctx, step)
		if err != nil {
			return b.trial, err
		}
		b.trial.Printed += done.Output()
		failure := b.failureOf(step, done)
		if failure == nil {
			if doubtful = nil; step.Phase == protocol.PhaseConfigure && diagnose.EndsInComplaint(done.Output()) {
				doubtful = done
			}
			continue
		}
		if doubtful != nil && lacksMakefile.MatchString(failure.Message) {
			b.Journal.Printf("==> configure exited 0, but gave up before it wrote make's files")
			index, done, failure = index-1, doubtful, doubtful.Diagnose(protocol.PhaseConfigure)
		}
		if step.Phase == protocol.PhaseInstall && done.Limit == "" && b.foreign.First() == "" && failure.Cause.Blame() != protocol.BlameInfrastructure {
			b.InstallError = failure.Message
			b.Journal.Warn("the install step failed, so the staged install may be incomplete: %s", failure.Message)
			continue
		}
		b.trial.Step, b.trial.Output, b.trial.Failure = index, done.Output(), failure
		return b.trial, b.countObjects(ctx)
	}
	b.trial.Step = len(b.Recipe.Steps)
	err = b.verify(ctx)
	return b.trial, err
}

// lacksMakefile is make's error for a makefile, or one that it includes, which no step has written.
var lacksMakefile = regexp.MustCompile(`no makefile found|No rule to make target '[^']*'\.  Stop`)

// buildMark dates the start of the build, so that what it writes elsewhere can be found.
const buildMark = "/tmp/.portyard-build-start"

func (b *Build) runStep(ctx context.Context, step protocol.Step) (*journal.Command, error) {
	b.Journal.Enter(string(step.Phase))
	script := step.Command
	if b.spent == 0 {
		script = ": > " + stepsMark + "\n" + script
	}
	if step.Phase == protocol.PhaseBuild && !b.building {
		b.building, script = true, ": > "+buildMark+"\n"+script
		if b.Recipe.Steps[0].Phase != protocol.PhaseBuild {
			if err := b.Box.Pull(ctx); err != nil {
				return nil, err
			}
			if err := b.baseline.MarkProbes(ctx, b.Tree()); err != nil {
				return nil, err
			}
		}
	}
	done, err := b.Journal.Run(string(step.Phase), step.Command, func(output io.Writer) (sandbox.Exit, error) {
		return b.Runner().Run(ctx, script, output)
	})
	b.spent += done.Duration
	return done, err
}

// swallowedError is make's report of a failed rule, without the mark of one that may fail.
var swallowedError = regexp.MustCompile(`(?m)^g?make(?:\[\d+\])?: \*\*\* \[.*\] Error \d+$`)

func (b *Build) swallowsError(output string) bool {
	own := buildsys.Of(b.Recipe).Swallowed
	return swallowedError.MatchString(output) || own != nil && own.MatchString(output)
}

func (b *Build) failureOf(step protocol.Step, done *journal.Command) *protocol.Failure {
	if name := b.foreign.First(); name != "" {
		name = plain.Line(strings.TrimPrefix(name, b.Tree().InBox+"/"))
		failure := b.Journal.Failure(protocol.CauseForeignProgram, "the build uses "+name+
			", a program for this node's CPU that no board can run: build that tool from source, or install it as a package")
		failure.Phase, failure.Command = step.Phase, step.Command
		return failure
	}
	if !done.Failed() {
		// A loop over subfolders can exit 0 after one of them has failed.
		if step.Phase != protocol.PhaseBuild || !b.swallowsError(done.Output()) {
			return nil
		}
		b.Journal.Printf("==> the step exited 0, but a part of it failed")
		done.Code = 2
	}
	failure := done.Diagnose(step.Phase)
	for _, name := range b.baseline.ForeignPrograms() {
		if strings.Contains(done.Output(), path.Base(name)+": Permission denied") {
			foreign := b.Journal.Failure(protocol.CauseForeignProgram, "the build runs "+name+", a program for another machine that came with the source")
			failure.Cause, failure.Message, failure.Signature = foreign.Cause, foreign.Message, foreign.Signature
			break
		}
	}
	return failure
}

func (b *Build) countObjects(ctx context.Context) error {
	b.Journal.Enter("repair")
	if err := b.Box.Pull(ctx); err != nil {
		return err
	}
	outputs, err := verify.Inspect(ctx, b.baseline, nil, b.Tree())
	if err == nil {
		b.trial.Objects = outputs.Objects
	}
	return err
}

// try runs a script on a copy of the patched source, beside the build's tree.
func (b *Build) try(ctx context.Context, recipe protocol.Recipe, script string) (rules.Scratch, error) {
	// A new name each time, as the box may have put anything at an old one.
	parent, err := os.MkdirTemp(b.workspace, "scratch-")
	if err != nil {
		return rules.Scratch{}, err
	}
	runner := b.Runner()
	runner.Recipe, runner.Source = recipe, path.Join(filepath.Base(parent), b.Name)
	scratch := rules.Scratch{Dir: filepath.Join(b.workspace, runner.Source)}
	if err := b.CopyPatched(ctx, scratch.Dir, recipe.Patches); err != nil {
		if protocol.CauseOf(err, "") == protocol.CausePatch {
			scratch.Code, scratch.Output, err = 1, err.Error(), nil
		}
		return scratch, err
	}
	if err := b.Box.Push(ctx); err != nil {
		return scratch, err
	}
	done, err := b.install(ctx, recipe.Packages)
	if err == nil && !done.Failed() {
		b.Journal.Enter("repair")
		done, err = b.Journal.Run("try", script, func(output io.Writer) (sandbox.Exit, error) { return runner.Run(ctx, script, output) })
	}
	if err != nil {
		return scratch, err
	}
	scratch.Code, scratch.Output = done.Code, done.Output()
	if err := b.Box.Pull(ctx); err != nil {
		return scratch, err
	}
	return scratch, b.checkFolder(scratch.Dir)
}
