package port

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/portyard/portyard/internal/archive"
	"github.com/portyard/portyard/internal/optimize"
	"github.com/portyard/portyard/internal/plain"
	"github.com/portyard/portyard/internal/port/buildsys"
	"github.com/portyard/portyard/internal/port/workbench"
	"github.com/portyard/portyard/internal/repair"
	"github.com/portyard/portyard/internal/repair/diagnose"
	"github.com/portyard/portyard/internal/sandbox"
	"github.com/portyard/portyard/protocol"
)

// conclude turns the last trial into the verdict, and tests, tunes and packs what was built.
func (p *porting) conclude(ctx context.Context, trial *repair.Trial) error {
	result, failure := &p.outcome.Result, trial.Failure
	result.Status, result.Environment, result.Verification = protocol.StatusPass, trial.Environment, trial.Verification
	if failure != nil {
		p.fail(failure)
	}
	if result.Status == protocol.StatusFail {
		return nil
	}
	built, err := p.bench.Finished(ctx, *result.Recipe)
	if err != nil || built.Outputs == nil {
		return err
	}
	result.Verification = &built.Outputs.Verification
	for _, warning := range built.Outputs.Warnings {
		p.journal.Warn("%s", warning)
	}

	roots, err := built.Roots()
	if err != nil {
		return err
	}
	suite, skipped := p.findTests(built)
	if result.Tests = skipped; skipped == nil {
		if err := setAside(ctx, roots, p.session.Dir()); err != nil {
			return err
		}
		var testFailure *protocol.Failure
		result.Tests, testFailure = p.runTests(ctx, built, suite)
		if testFailure != nil && p.job.Options.RequireTests && failure == nil {
			p.fail(testFailure)
		}
	}
	optimized, err := p.optimize(ctx, built)
	if err != nil {
		return err
	}
	roots = append(roots, optimized...)
	p.journal.Enter("pack")
	p.outcome.Outputs = filepath.Join(p.session.Dir(), "outputs.tar.zst")
	return pack(ctx, roots, p.outcome.Outputs)
}

// setAside copies the roots out of the sandbox's reach, since tests and tunes may rebuild the very
// files that were verified.
func setAside(ctx context.Context, roots []archive.Root, dir string) error {
	for i, root := range roots {
		roots[i].Dir = filepath.Join(dir, "kept-"+root.Prefix)
		if err := archive.CopyTree(ctx, root.Dir, roots[i].Dir); err != nil {
			return err
		}
	}
	return nil
}

func pack(ctx context.Context, roots []archive.Root, path string) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	return errors.Join(archive.Pack(ctx, file, roots...), file.Close())
}

// optimize runs performance mode on a passed build, if it was asked for, and returns what to pack
// of it. It has a budget of its own, and no say in the verdict.
func (p *porting) optimize(ctx context.Context, built *workbench.Build) ([]archive.Root, error) {
	result, job := &p.outcome.Result, p.job
	if result.Status != protocol.StatusPass || !job.Options.Optimize && !job.Package.Optimize {
		return nil, nil
	}
	dir, err := os.MkdirTemp(p.session.Dir(), "optimize-")
	if err != nil {
		return nil, err
	}
	defer p.journal.Clock.Pause()()
	p.journal.Enter("optimize")
	// Whatever the build or its tests left running would disturb the timings.
	_ = built.Box.Close() // the node's sweep removes what is left
	outcome := optimize.Run(ctx, optimize.Config{
		Job: job, Recipe: built.Recipe, Epoch: p.bench.Epoch, Verified: built.Outputs.Code(protocol.OutputsTree), Tests: result.Tests, Dir: dir,
		CopySource: func(ctx context.Context, dir string) error {
			return p.bench.CopyPatched(ctx, dir, built.Recipe.Patches)
		},
		Open: func(ctx context.Context, workspace string, toolchains []protocol.Toolchain) (sandbox.Box, error) {
			spec := p.bench.Spec
			spec.Toolchains, spec.Dir = toolchains, workspace
			return p.cfg.Sandboxes.Open(ctx, spec)
		},
		Board: p.cfg.Machine, EmulatedBoard: p.cfg.EmulatedBoard, Exclusive: p.cfg.Exclusive, Download: p.session.Download, LLM: p.llm,
		Settings: p.cfg.Optimize,
		Log:      func(text string) { p.journal.Printf("==> optimize: %s", text) },
	})
	result.Optimization, result.Machine = &outcome.Record, outcome.Machine
	if outcome.Accepted == "" {
		return nil, ctx.Err()
	}
	return []archive.Root{{Dir: outcome.Accepted, Prefix: protocol.OutputsOptimized}}, ctx.Err()
}

const (
	defaultTestLimit = 10 * time.Minute
	// packingReserve is the part of a job's time that tests may not take.
	packingReserve = 15 * time.Second
	testTailBytes  = 3000
)

// findTests returns the package's test suite, or the record of why none will run.
func (p *porting) findTests(built *workbench.Build) (buildsys.TestSuite, *protocol.Tests) {
	skipped := func(reason string) *protocol.Tests {
		return &protocol.Tests{Status: protocol.TestsSkipped, Reason: reason}
	}
	if options := p.job.Options; options.NoTests && !options.RequireTests {
		return buildsys.TestSuite{}, skipped("turned off with --no-tests")
	}
	suite, found := buildsys.FindTests(built.Tree().Local, built.Recipe)
	if !found {
		return suite, skipped("the package has no ctest, Meson, Go, Cargo, make check or make test suite")
	}
	return suite, nil
}

// runTests returns the suite's record, and its first error unless it passed.
func (p *porting) runTests(ctx context.Context, built *workbench.Build, suite buildsys.TestSuite) (*protocol.Tests, *protocol.Failure) {
	p.journal.Enter("test")
	limit := cmp.Or(time.Duration(p.job.Options.TestTimeoutSeconds)*time.Second, defaultTestLimit)
	limit = min(limit, p.journal.Clock.Left()-packingReserve)
	tests := &protocol.Tests{Framework: suite.Framework, Command: suite.Command, TimeoutSeconds: int(max(limit, 0).Seconds())}
	if limit < time.Second {
		tests.Status, tests.Reason = protocol.TestsSkipped, "too little of the job's time was left"
		return tests, &protocol.Failure{Cause: protocol.CauseTestsFailed, Message: "the tests did not run: " + tests.Reason}
	}

	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	done, err := p.journal.Run("test", suite.Command, func(output io.Writer) (sandbox.Exit, error) {
		return built.Runner().Run(limited, suite.Command, output)
	})
	output := done.Output()
	tests.ExitCode, tests.DurationSeconds = done.Code, done.Duration.Seconds()
	tests.OutputTail = plain.TailBytes(output, testTailBytes)
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		tests.Status, tests.Reason = protocol.TestsTimeout, fmt.Sprintf("stopped after %s", limit.Round(time.Second))
	case err != nil:
		tests.Status, tests.Reason = protocol.TestsError, err.Error()
	case done.Failed():
		tests.Status = protocol.TestsFailed
	case suite.Empty != nil && suite.Empty(output):
		tests.Status, tests.Reason = protocol.TestsSkipped, "the suite is empty"
		return tests, nil
	default:
		tests.Status = protocol.TestsPassed
		return tests, nil
	}
	failure := done.Diagnose("")
	failure.Cause, failure.Message = protocol.CauseTestsFailed, "the tests did not pass: "+cmp.Or(tests.Reason, failure.Message)
	if diagnose.EmulatorInTests.MatchString(output) && p.job.Target == protocol.TargetQEMU {
		failure.Cause = protocol.CauseEmulator
	}
	return tests, failure
}
