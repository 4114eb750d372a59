package port

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/portyard/portyard/internal/plain"
	"github.com/portyard/portyard/internal/port/buildsys"
	"github.com/portyard/portyard/internal/repair/diagnose"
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
func (a *attempt) findTests() (buildsys.TestSuite, *protocol.Tests) {
	skipped := func(reason string) *protocol.Tests {
		return &protocol.Tests{Status: protocol.TestsSkipped, Reason: reason}
	}
	if options := a.bench.job.Options; options.NoTests && !options.RequireTests {
		return buildsys.TestSuite{}, skipped("turned off with --no-tests")
	}
	suite, found := buildsys.FindTests(a.tree().Local, a.recipe)
	if !found {
		return suite, skipped("the package has no ctest, Meson, Go, Cargo, make check or make test suite")
	}
	return suite, nil
}

// runTests returns the suite's record, and its first error unless it passed.
func (a *attempt) runTests(ctx context.Context, suite buildsys.TestSuite) (*protocol.Tests, *protocol.Failure) {
	w := a.bench
	w.journal.enter("test")
	limit := cmp.Or(time.Duration(w.job.Options.TestTimeoutSeconds)*time.Second, defaultTestLimit)
	limit = min(limit, w.clock.left()-packingReserve)
	tests := &protocol.Tests{Framework: suite.Framework, Command: suite.Command, TimeoutSeconds: int(max(limit, 0).Seconds())}
	if limit < time.Second {
		tests.Status, tests.Reason = protocol.TestsSkipped, "too little of the job's time was left"
		return tests, &protocol.Failure{Cause: protocol.CauseTestsFailed, Message: "the tests did not run: " + tests.Reason}
	}

	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	done, err := w.execute("test", suite.Command, func(output io.Writer) (sandbox.Exit, error) {
		return a.runner().Run(limited, suite.Command, output)
	})
	output := done.output.String()
	tests.ExitCode, tests.DurationSeconds = done.exit.Code, done.duration.Seconds()
	tests.OutputTail = plain.TailBytes(output, testTailBytes)
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		tests.Status, tests.Reason = protocol.TestsTimeout, fmt.Sprintf("stopped after %s", limit.Round(time.Second))
	case err != nil:
		tests.Status, tests.Reason = protocol.TestsError, err.Error()
	case done.failed():
		tests.Status = protocol.TestsFailed
	case suite.Empty != nil && suite.Empty(output):
		tests.Status, tests.Reason = protocol.TestsSkipped, "the suite is empty"
		return tests, nil
	default:
		tests.Status = protocol.TestsPassed
		return tests, nil
	}
	failure := done.diagnose("")
	failure.Cause, failure.Message = protocol.CauseTestsFailed, "the tests did not pass: "+cmp.Or(tests.Reason, failure.Message)
	if diagnose.EmulatorInTests.MatchString(output) && w.job.Target == protocol.TargetQEMU {
		failure.Cause = protocol.CauseEmulator
	}
	return tests, failure
}
