// Package behaviour takes a verified build through its tests and, where they leave doubt, a
// comparison with its amd64 twin. A difference becomes the build's failure, so that repairs answer it.
package behaviour

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/portyard/portyard/internal/port/journal"
	"github.com/portyard/portyard/internal/port/recipe"
	"github.com/portyard/portyard/internal/port/repair"
	"github.com/portyard/portyard/internal/port/twin"
	"github.com/portyard/portyard/internal/port/workbench"
	"github.com/portyard/portyard/protocol"
)

// Config describes the job whose builds are checked.
type Config struct {
	Job protocol.Job
	// TwinLimit bounds the build of a twin, during which the job's clock is stopped.
	TwinLimit time.Duration
}

// Checker is a repair.Workbench whose trials pass only if they behave like the twin.
type Checker struct {
	*workbench.Bench
	cfg      Config
	original *original
	// differed holds the differences of earlier trials, by subject.
	differed map[string]protocol.Difference
	// hangLimit, once a twin has run its tests, is how long the port's may take before they count as hanging.
	hangLimit time.Duration
}

// New returns a Checker of the bench's builds.
func New(bench *workbench.Bench, cfg Config) *Checker {
	return &Checker{Bench: bench, cfg: cfg, differed: map[string]protocol.Difference{}}
}

// Discard keeps the compile caches of the port and of its twin, and starts to remove their containers.
func (c *Checker) Discard() {
	var keeping sync.WaitGroup
	keeping.Go(c.original.discard)
	c.Bench.Discard()
	keeping.Wait()
}

// Close removes the containers of the port and of its twin.
func (c *Checker) Close() {
	var closing sync.WaitGroup
	closing.Go(c.original.close)
	c.Bench.Close()
	closing.Wait()
}

// Build implements repair.Workbench.
func (c *Checker) Build(ctx context.Context, recipe protocol.Recipe) (repair.Trial, error) {
	trial, err := c.Bench.Build(ctx, recipe)
	if err != nil || trial.Failure != nil {
		return trial, err
	}
	built, err := c.Finished(ctx, recipe)
	if err != nil {
		return trial, err
	}
	port := &machine{checker: c, build: built}
	defer port.close()
	return trial, c.check(ctx, port, &trial)
}

func (c *Checker) check(ctx context.Context, port *machine, trial *repair.Trial) (err error) {
	starts := c.startsOf(port.build)
	suite, skipped := port.findTests()
	trial.Tests = skipped
	reason := c.whyCompare(port.build, skipped)
	// Tests may rebuild or remove programs, so those are started first when that is known to be needed.
	ported := sync.OnceValues(func() (map[string]protocol.Ending, error) {
		if err := port.build.PutBack(); err != nil {
			return nil, err
		}
		return port.startAll(ctx, starts)
	})
	if reason != "" || skipped == nil {
		if err := port.build.SetAside(ctx); err != nil {
			return err
		}
	}
	if reason != "" {
		if _, err := ported(); err != nil {
			return err
		}
	}
	var tested *journal.Command
	if skipped == nil {
		if trial.Tests, tested, err = port.runTests(ctx, suite, min(c.testLimit(), c.Journal.Clock.Left()-packingReserve), false); err != nil {
			return err
		}
		reason = c.whyCompare(port.build, trial.Tests)
	}
	if reason != "" && (len(starts) > 0 || needsTwinTests(trial.Tests) || len(c.differed) > 0) {
		endings, err := ported()
		if err != nil {
			return err
		}
		if trial.Twin, err = c.compare(ctx, port, starts, endings, trial.Tests); err != nil {
			return err
		}
		trial.Twin.Reason = reason
	}
	c.judge(trial, tested)
	return nil
}

// whyCompare says why a build must be compared with its twin, or nothing. Tests are nil if they are still to run.
func (c *Checker) whyCompare(built *workbench.Build, tests *protocol.Tests) string {
	options := c.cfg.Job.Options
	switch {
	case len(built.Outputs.Crashes) > 0:
		return "a program crashes at its start"
	case options.Compare == protocol.CompareNever:
		return ""
	case c.whyCompareAnyway(built) != "":
		return c.whyCompareAnyway(built)
	case !c.wantsTests():
		return ""
	case recipe.HasRISCVRepairs(built.Recipe):
		return "a repair was made for RISC-V"
	case tests == nil:
		return ""
	case tests.Status == protocol.TestsSkipped:
		return "no tests ran"
	case !conclusive(tests):
		return "the tests did not all pass"
	default:
		return ""
	}
}

// whyCompareAnyway gives the reasons for a whole comparison that hold under --no-tests too.
func (c *Checker) whyCompareAnyway(built *workbench.Build) string {
	switch {
	case c.cfg.Job.Options.Compare == protocol.CompareAlways:
		return "--compare always"
	case len(c.differed) > 0:
		return "an earlier build behaved differently"
	case hasModelPatch(built.Recipe):
		return "a model patched the source"
	default:
		return ""
	}
}

func (c *Checker) wantsTests() bool {
	return !c.cfg.Job.Options.NoTests || c.cfg.Job.Options.RequireTests
}

func hasModelPatch(r protocol.Recipe) bool {
	return slices.ContainsFunc(r.Patches, func(p protocol.Patch) bool { return p.Origin == protocol.OriginLLM })
}

// maxSidePrograms bounds the tests and examples that are started, as a tree can hold hundreds.
const maxSidePrograms = 12

// startsOf lists what to run: whatever has crashed, the import of modules, the workload, and then the programs.
func (c *Checker) startsOf(built *workbench.Build) []twin.Start {
	var starts []twin.Start
	for _, crash := range built.Outputs.Crashes {
		starts = append(starts, twin.Start{Program: crash.Path, Argument: crash.Argument})
	}
	if command := built.ImportCommand(); command != "" {
		starts = append(starts, twin.Start{Workload: command})
	}
	// Under --no-tests, a crash alone starts no test or example.
	withSide := c.wantsTests() || c.whyCompareAnyway(built) != ""
	var main, side []string
	for _, program := range built.Outputs.Programs() {
		if program.Primary {
			main = append(main, program.Path)
		} else if len(side) < maxSidePrograms && withSide {
			side = append(side, program.Path)
		}
	}
	for _, start := range twin.StartsOf(c.cfg.Job.Package.Workload, main, side) {
		if !slices.Contains(starts, start) {
			starts = append(starts, start)
		}
	}
	return starts
}
