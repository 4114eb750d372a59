package behaviour

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/portyard/portyard/internal/base/awake"
	"github.com/portyard/portyard/internal/base/plain"
	"github.com/portyard/portyard/internal/port/buildsys"
	"github.com/portyard/portyard/internal/port/journal"
	"github.com/portyard/portyard/internal/port/testlog"
	"github.com/portyard/portyard/internal/port/twin"
	"github.com/portyard/portyard/internal/sandbox"
	"github.com/portyard/portyard/protocol"
)

const (
	defaultTestLimit = 10 * time.Minute
	// packingReserve is the part of a job's time that tests may not take.
	packingReserve = 15 * time.Second
	testTailBytes  = 3000
	// maxTestLogBytes is how much of one run's output reaches the log. All of it is read for results.
	maxTestLogBytes = 8 << 20
	// leftToBoard is why a QEMU node skips the tests under --test-on native.
	leftToBoard = "they are left to a board"
)

func (c *Checker) testLimit() time.Duration {
	limit := cmp.Or(time.Duration(c.cfg.Job.Options.TestTimeoutSeconds)*time.Second, defaultTestLimit)
	return min(limit, cmp.Or(c.hangLimit, limit))
}

// findTests returns the package's test suite, or the record of why none will run.
func (m *machine) findTests() (buildsys.TestSuite, *protocol.Tests) {
	skipped := func(reason string) *protocol.Tests {
		return &protocol.Tests{Status: protocol.TestsSkipped, Reason: reason}
	}
	job := m.checker.cfg.Job
	if !m.checker.wantsTests() {
		return buildsys.TestSuite{}, skipped("turned off with --no-tests")
	}
	if job.BuildsForBoard() && m.build.Spec.Arch == "" {
		return buildsys.TestSuite{}, skipped(leftToBoard)
	}
	suite, found := m.suite()
	if !found {
		return suite, skipped(`no test suite was found: name one with "test" in the list or the recipe`)
	}
	return suite, nil
}

func (m *machine) suite() (buildsys.TestSuite, bool) {
	if command := cmp.Or(m.checker.cfg.Job.Package.Test, m.build.Recipe.Test); command != "" {
		return buildsys.TestSuite{Framework: "command", Command: command}, true
	}
	return buildsys.FindTests(m.build.Tree().Local, m.build.Recipe)
}

func (m *machine) test(ctx context.Context, emulate bool) (*protocol.Tests, error) {
	suite, skipped := m.findTests()
	if skipped != nil {
		return skipped, nil
	}
	tests, _, err := m.runTests(ctx, suite, m.checker.testLimit(), emulate)
	return tests, err
}

// runTests runs a suite. Its error is the sandbox's, never the suite's.
func (m *machine) runTests(
	ctx context.Context, suite buildsys.TestSuite, limit time.Duration, emulate bool,
) (*protocol.Tests, *journal.Command, error) {
	log := m.build.Journal
	log.Enter("test")
	tests := &protocol.Tests{Framework: suite.Framework, Command: suite.Command, TimeoutSeconds: int(max(limit, 0).Seconds())}
	if limit < time.Second {
		tests.Status, tests.Reason = protocol.TestsTimeout, "too little of the job's time was left: raise timeout_seconds"
		return tests, &journal.Command{}, nil
	}
	name := "test"
	if emulate {
		name = "test of the twin under qemu-x86_64"
	} else if m.build.Spec.Arch != "" {
		name = "test of the twin"
	}
	script := suite.Command
	if suite.RunCompiled != "" && m.build.HasCompiledTests() {
		name, script = "test, as the QEMU node compiled it", compiledTestsSetting(m.build)+suite.RunCompiled
	}
	limited, cancel := awake.WithTimeout(ctx, limit)
	defer cancel()
	done, err := log.RunLogging(maxTestLogBytes, name, suite.Command, func(output io.Writer) (sandbox.Exit, error) {
		reader := testlog.NewReader(suite.Framework, output)
		defer func() { tests.SetCases(reader.Cases()) }()
		command := m.build.Runner().Command(script, reader)
		command.Emulated = emulate
		return m.build.Box.Exec(limited, command)
	})
	tests.ExitCode, tests.DurationSeconds = done.Code, done.Duration.Seconds()
	tests.OutputTail = plain.TailBytes(done.Output(), testTailBytes)
	switch {
	case err != nil && (ctx.Err() != nil || limited.Err() == nil):
		return nil, nil, err
	case err != nil:
		tests.Status, tests.Reason = protocol.TestsTimeout, fmt.Sprintf("stopped after %s", limit.Round(time.Second))
	case done.Failed():
		tests.Status = protocol.TestsFailed
	case len(tests.Cases()) == 0 && suite.Empty != nil && suite.Empty(done.Output()):
		tests.Status, tests.Reason = protocol.TestsSkipped, "the suite is empty"
	default:
		tests.Status = protocol.TestsPassed
	}
	counts := protocol.CountTests(tests.Cases())
	if tests.Status == protocol.TestsFailed && counts.Failed == 0 || tests.Status == protocol.TestsPassed && len(tests.Cases()) == 0 {
		tests.AddCase(protocol.TestCase{Name: testlog.WholeSuite, Status: tests.Status, Seconds: tests.DurationSeconds})
	}
	markKnown(tests, slices.Concat(m.checker.cfg.Job.Package.KnownFailures, m.build.Recipe.KnownFailures))
	return tests, done, nil
}

// markKnown marks the failed cases that a pattern names. A pattern is a whole name or its last words,
// in which * stands for any text.
func markKnown(tests *protocol.Tests, patterns []string) {
	for _, pattern := range patterns {
		expression := strings.ReplaceAll(regexp.QuoteMeta(strings.ToValidUTF8(pattern, "")), `\*`, ".*")
		matcher, err := regexp.Compile(`(?:^| )` + expression + `$`)
		for i, c := range tests.Cases() {
			if err == nil && c.Status == protocol.TestsFailed && matcher.MatchString(c.Name) {
				tests.Cases()[i].Fails = protocol.FailsKnown
			}
		}
	}
}

// needsTwinTests reports whether the port's tests leave something that the twin's could explain.
// Those that are left to a board may, and it can build no twin.
func needsTwinTests(tests *protocol.Tests) bool {
	return tests.Reason == leftToBoard ||
		tests.Status == protocol.TestsTimeout && tests.DurationSeconds > 0 || slices.ContainsFunc(tests.Cases(), twin.Unexplained)
}

// conclusive reports whether tests ran to their end, some passed, and every failure is explained.
func conclusive(tests *protocol.Tests) bool {
	return tests.Status != protocol.TestsTimeout && !needsTwinTests(tests) && protocol.CountTests(tests.Cases()).Passed > 0
}
