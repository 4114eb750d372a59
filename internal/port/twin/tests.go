package twin

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/portyard/portyard/internal/port/testlog"
	"github.com/portyard/portyard/protocol"
)

// Unexplained reports whether a case failed, and nothing says yet what kind of failure that is.
func Unexplained(c protocol.TestCase) bool { return c.Status == protocol.TestsFailed && c.Fails == "" }

// CompareTests sorts the port's failed cases by setting their Fails, and returns the differences
// among them.
func CompareTests(ctx context.Context, sides Sides, port *protocol.Tests) ([]protocol.Difference, error) {
	twin, err := sides.Twin.Test(ctx)
	if err != nil || twin == nil || twin.Status == protocol.TestsSkipped {
		return nil, err
	}
	if port.Status == protocol.TestsTimeout && twin.Status == protocol.TestsPassed && HangLimit(twin).Seconds() <= port.DurationSeconds {
		port.AddCase(protocol.TestCase{Name: hang, Status: protocol.TestsFailed, Output: port.OutputTail})
	}
	var suspects []*protocol.TestCase
	onTwin := statusesOf(twin)
	for i := range port.Cases() {
		if c := &port.Cases()[i]; Unexplained(*c) {
			switch onTwin.of(c.Name) {
			case protocol.TestsPassed:
				suspects = append(suspects, c)
			case protocol.TestsFailed:
				c.Fails = protocol.FailsEverywhere
			}
		}
	}
	if suspects, err = excuse(ctx, suspects, sides.Port, protocol.TestsPassed, protocol.FailsSometimes); err != nil {
		return nil, err
	}
	if suspects, err = excuse(ctx, suspects, sides.Emulated, protocol.TestsFailed, protocol.FailsEmulated); err != nil {
		return nil, err
	}
	var differences []protocol.Difference
	for _, c := range suspects {
		c.Fails = protocol.FailsOnRISCV
		differences = append(differences, protocol.Difference{
			Kind: protocol.DifferenceTest, Subject: c.Name,
			RISCV64: protocol.Behaviour{Outcome: "failed", Output: cmp.Or(c.Output, port.OutputTail)},
			AMD64:   protocol.Behaviour{Outcome: "passed"},
		})
	}
	return differences, nil
}

// HangLimit is how long the port's tests may run before they count as hanging, given the twin's.
func HangLimit(twin *protocol.Tests) time.Duration {
	return max(time.Duration(slowdown*twin.DurationSeconds*float64(time.Second)), time.Minute)
}

// hang names the case that stands for a suite that ran far longer than the twin's.
const hang = "(the suite does not end)"

// excuse runs the tests on a machine, marks the suspects that have the given status there, and returns the others.
func excuse(ctx context.Context, suspects []*protocol.TestCase, m Machine, status, fails string) ([]*protocol.TestCase, error) {
	if len(suspects) == 0 || m == nil {
		return suspects, nil
	}
	tests, err := m.Test(ctx)
	if err != nil || tests == nil {
		return suspects, err
	}
	statuses := statusesOf(tests)
	return slices.DeleteFunc(suspects, func(c *protocol.TestCase) bool {
		if statuses.of(c.Name) == status {
			c.Fails = fails
		}
		return c.Fails != ""
	}), nil
}

// statuses tells how each case of one run ended.
type statuses struct {
	byName map[string]string
	suite  string
}

func statusesOf(tests *protocol.Tests) statuses {
	s := statuses{byName: map[string]string{}, suite: tests.Status}
	for _, c := range tests.Cases() {
		s.byName[c.Name] = c.Status
	}
	return s
}

// of returns a case's status, or nothing if the run does not tell. A case can be absent from a run
// that passed, since some runners name a case by what went wrong in it.
func (s statuses) of(name string) string {
	status, listed := s.byName[name]
	switch {
	case listed:
		return status
	case name == hang && s.suite == protocol.TestsTimeout:
		return protocol.TestsFailed
	case s.suite == protocol.TestsPassed, name == testlog.WholeSuite && s.suite == protocol.TestsFailed:
		return protocol.TestsPassed
	default:
		return ""
	}
}
