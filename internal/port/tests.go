package port

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/portyard/portyard/internal/base/plain"
	"github.com/portyard/portyard/internal/port/buildsys"
	"github.com/portyard/portyard/internal/port/diagnose"
	"github.com/portyard/portyard/internal/port/workbench"
	"github.com/portyard/portyard/internal/sandbox"
	"github.com/portyard/portyard/protocol"
)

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
