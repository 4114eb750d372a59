package port

import (
	"context"
	"io"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/portyard/portyard/internal/archive"
	"github.com/portyard/portyard/internal/port/buildsys"
	"github.com/portyard/portyard/internal/port/patch"
	"github.com/portyard/portyard/internal/port/recipe"
	"github.com/portyard/portyard/internal/port/steps"
	"github.com/portyard/portyard/internal/repair"
	"github.com/portyard/portyard/internal/repair/rules"
	"github.com/portyard/portyard/internal/sandbox"
	"github.com/portyard/portyard/internal/verify"
	"github.com/portyard/portyard/protocol"
)

// attempt is one container, and the tree that is built in it.
type attempt struct {
	bench     *workbench
	box       sandbox.Box
	workspace string
	baseline  *verify.Baseline

	// recipe is the one whose patches are in the tree, and installed the packages in the box.
	recipe      protocol.Recipe
	installed   []string
	environment protocol.Environment
	// building is set once the first build step has begun, and spent is the time since.
	building bool
	spent    time.Duration
	trial    repair.Trial
	outputs  *verify.Outputs
}

func (a *attempt) folder(name, relative string) verify.Folder {
	return verify.Folder{Name: name, Local: filepath.Join(a.workspace, relative), InBox: path.Join(sandbox.Workspace, relative)}
}

func (a *attempt) tree() verify.Folder {
	return a.folder(protocol.OutputsTree, recipe.SourceDir(a.bench.job.Package.Name))
}

func (a *attempt) stage() verify.Folder { return a.folder(protocol.OutputsStage, recipe.StageDir) }

func (a *attempt) system() verify.Folder { return a.folder(protocol.OutputsSystem, ".system") }

func (a *attempt) runner() steps.Runner {
	return steps.Runner{
		Box: a.box, Recipe: a.recipe, Source: recipe.SourceDir(a.bench.job.Package.Name), Stage: recipe.StageDir, Epoch: a.bench.epoch,
	}
}

func (a *attempt) layOutSource(ctx context.Context) (err error) {
	if err := archive.CopyTree(ctx, a.bench.pristine, a.tree().Local); err != nil {
		return err
	}
	a.baseline, err = verify.NewBaseline(ctx, a.tree())
	return err
}

// amend adds the patches and packages that recipe has beyond the attempt's.
func (a *attempt) amend(ctx context.Context, recipe protocol.Recipe) (repair.Trial, error) {
	patches := recipe.Patches[len(a.recipe.Patches):]
	a.recipe, a.outputs = recipe.Clone(), nil
	a.trial = repair.Trial{Step: -1, Dir: a.tree().Local}
	for _, change := range patches {
		a.bench.journal.printf("==> patch: %s", change.Title)
		if err := patch.Apply(a.tree().Local, change); err != nil {
			a.trial.Failure = a.bench.failure(protocol.CausePatch, err.Error())
			return a.trial, nil
		}
	}
	if len(patches) > 0 {
		if err := a.box.Push(ctx); err != nil {
			return a.trial, err
		}
	}
	installing, err := a.install(ctx, recipe.Packages)
	if err != nil {
		return a.trial, err
	}
	if installing.failed() {
		a.trial.Output, a.trial.Failure = installing.output.String(), installing.diagnose("")
		return a.trial, nil
	}
	a.environment, err = a.box.Environment(ctx, recipe.Packages)
	return a.trial, err
}

func (a *attempt) install(ctx context.Context, packages []string) (*execution, error) {
	missing := slices.DeleteFunc(slices.Clone(packages), func(name string) bool { return slices.Contains(a.installed, name) })
	if len(missing) == 0 {
		return &execution{}, nil
	}
	a.bench.journal.enter("packages")
	done, err := a.bench.execute("packages", strings.Join(missing, " "), func(output io.Writer) (sandbox.Exit, error) {
		return a.box.Install(ctx, missing, output)
	})
	if err == nil && !done.failed() {
		a.installed = append(a.installed, missing...)
	}
	return done, err
}

// run runs the recipe's steps from the given one on, and verifies the outputs.
func (a *attempt) run(ctx context.Context, from int) (repair.Trial, error) {
	for index := from; index < len(a.recipe.Steps); index++ {
		step := a.recipe.Steps[index]
		done, err := a.runStep(ctx, step)
		if err != nil {
			return a.trial, err
		}
		failure := a.failureOf(step, done)
		if failure == nil {
			continue
		}
		if step.Phase == protocol.PhaseInstall && done.exit.Limit == "" && failure.Cause.Blame() != protocol.BlameInfrastructure {
			a.bench.journal.warn("the install step failed, so the staged install may be incomplete: %s", failure.Message)
			continue
		}
		a.trial.Step, a.trial.Output, a.trial.Failure = index, done.output.String(), failure
		return a.trial, a.countObjects(ctx)
	}
	a.trial.Step = len(a.recipe.Steps)
	err := a.verify(ctx)
	return a.trial, err
}

// buildMark dates the start of the build, so that what it writes elsewhere can be found.
const buildMark = "/tmp/.portyard-build-start"

func (a *attempt) runStep(ctx context.Context, step protocol.Step) (*execution, error) {
	a.bench.journal.enter(string(step.Phase))
	script := step.Command
	if step.Phase == protocol.PhaseBuild && !a.building {
		a.building, script = true, ": > "+buildMark+"\n"+script
		if a.recipe.Steps[0].Phase != protocol.PhaseBuild {
			if err := a.box.Pull(ctx); err != nil {
				return nil, err
			}
			if err := a.baseline.MarkProbes(ctx, a.tree()); err != nil {
				return nil, err
			}
		}
	}
	done, err := a.bench.execute(string(step.Phase), step.Command, func(output io.Writer) (sandbox.Exit, error) {
		return a.runner().Run(ctx, script, output)
	})
	a.spent += done.duration
	return done, err
}

// swallowedError is make's report of a failed rule, without the mark of one that may fail.
var swallowedError = regexp.MustCompile(`(?m)^g?make(?:\[\d+\])?: \*\*\* \[.*\] Error \d+$`)

func (a *attempt) failureOf(step protocol.Step, done *execution) *protocol.Failure {
	if !done.failed() {
		// A loop over subfolders can exit 0 after one of them has failed.
		if step.Phase != protocol.PhaseBuild || !swallowedError.MatchString(done.output.String()) {
			return nil
		}
		a.bench.journal.printf("==> the step exited 0, but a part of it failed")
		done.exit.Code = 2
	}
	failure := done.diagnose(step.Phase)
	for _, name := range a.baseline.ForeignPrograms() {
		if strings.Contains(done.output.String(), path.Base(name)+": Permission denied") {
			foreign := a.bench.failure(protocol.CauseForeignProgram, "the build runs "+name+", a program for another machine that came with the source")
			failure.Cause, failure.Message, failure.Signature = foreign.Cause, foreign.Message, foreign.Signature
			break
		}
	}
	return failure
}

func (a *attempt) countObjects(ctx context.Context) error {
	a.bench.journal.enter("repair")
	if err := a.box.Pull(ctx); err != nil {
		return err
	}
	outputs, err := verify.Inspect(ctx, a.baseline, nil, a.tree())
	if err == nil {
		a.trial.Objects = outputs.Objects
	}
	return err
}

// worthResuming is the build time past which going on is cheaper than a fresh container, given that
// a success must then be replayed.
const worthResuming = 10 * time.Second

var sourceFile = regexp.MustCompile(`\.(?:[ch](?:c|h|pp|xx)?|inl|[sS]|go|rs)$`)

// canResume reports whether recipe differs from the failed one only in what make picks up by itself.
func (a *attempt) canResume(recipe protocol.Recipe) bool {
	if a == nil || a.trial.Failure == nil || a.spent < worthResuming {
		return false
	}
	old, failed := a.recipe, a.trial.Step
	if failed < 0 || failed >= len(old.Steps) || old.Steps[failed].Phase != protocol.PhaseBuild ||
		old.Dir != recipe.Dir || !slices.Equal(old.Steps, recipe.Steps) || !maps.Equal(old.Env, recipe.Env) ||
		!slices.Equal(old.Toolchains, recipe.Toolchains) || !containsAll(recipe.Packages, a.installed) ||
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

func (a *attempt) resume(ctx context.Context, recipe protocol.Recipe) (repair.Trial, error) {
	from := a.trial.Step
	a.bench.journal.printf("==> resuming at the failed step")
	trial, err := a.amend(ctx, recipe)
	if err != nil || trial.Failure != nil {
		return trial, err
	}
	return a.run(ctx, from)
}

// try runs a script on a copy of the patched source, beside the attempt's tree.
func (a *attempt) try(ctx context.Context, recipe protocol.Recipe, script string) (rules.Scratch, error) {
	// A new name each time, as the box may have put anything at an old one.
	parent, err := os.MkdirTemp(a.workspace, "scratch-")
	if err != nil {
		return rules.Scratch{}, err
	}
	runner := a.runner()
	runner.Recipe, runner.Source = recipe, path.Join(filepath.Base(parent), a.bench.job.Package.Name)
	scratch := rules.Scratch{Dir: filepath.Join(a.workspace, runner.Source)}
	if err := a.bench.copyPatched(ctx, scratch.Dir, recipe.Patches); err != nil {
		if protocol.CauseOf(err, "") == protocol.CausePatch {
			scratch.Code, scratch.Output, err = 1, err.Error(), nil
		}
		return scratch, err
	}
	if err := a.box.Push(ctx); err != nil {
		return scratch, err
	}
	done, err := a.install(ctx, recipe.Packages)
	if err == nil && !done.failed() {
		a.bench.journal.enter("repair")
		done, err = a.bench.execute("try", script, func(output io.Writer) (sandbox.Exit, error) { return runner.Run(ctx, script, output) })
	}
	if err != nil {
		return scratch, err
	}
	scratch.Code, scratch.Output = done.exit.Code, done.output.String()
	if err := a.box.Pull(ctx); err != nil {
		return scratch, err
	}
	return scratch, a.checkFolder(scratch.Dir)
}
