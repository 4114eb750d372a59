package behaviour

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/portyard/portyard/internal/base/plain"
	"github.com/portyard/portyard/internal/port/twin"
	"github.com/portyard/portyard/internal/port/verify"
	"github.com/portyard/portyard/internal/port/workbench"
	"github.com/portyard/portyard/protocol"
)

// compare runs the twin beside the port, and sorts the port's failed tests.
func (c *Checker) compare(
	ctx context.Context, port *machine, starts []twin.Start, ported map[string]protocol.Ending, tests *protocol.Tests,
) (*protocol.Twin, error) {
	defer c.Journal.Clock.Pause()()
	original, err := c.twinOf(ctx, port.build.Recipe)
	if err != nil {
		return nil, err
	}
	result := &protocol.Twin{Status: protocol.TwinUnavailable, Note: original.note, BuildSeconds: original.seconds}
	if original.Twin == nil {
		result.Differences = unexplainedCrashes(port.build, starts, ported)
		c.Journal.Printf("==> no twin to compare with: %s", original.note)
		return result, nil
	}
	defer c.Journal.Within("compare")()
	sides := twin.Sides{Port: port, Twin: original.Twin, Emulated: original.Emulated}
	programs, err := twin.ComparePrograms(ctx, sides, starts, ported)
	if err != nil {
		return nil, err
	}
	result.Status, result.Stored = protocol.TwinAlike, original.bench == nil
	result.Differences, result.Emulated = programs.Differences, programs.Emulated
	// A twin with a model's patch can show a difference, but its likeness says nothing of the patch.
	if !original.patchedByModel {
		result.Compared = programs.Compared
	}
	if needsTwinTests(tests) {
		differences, err := twin.CompareTests(ctx, sides, tests)
		if err != nil {
			return nil, err
		}
		result.Differences = append(result.Differences, differences...)
	}
	if twinTests := original.Twin.run; twinTests != nil && twinTests.Status == protocol.TestsPassed {
		c.hangLimit = twin.HangLimit(twinTests)
	}
	result.Differences = append(result.Differences, c.avoided(ported, tests, original.Twin.run)...)
	if len(result.Differences) > 0 {
		result.Status = protocol.TwinDifferent
	}
	if !result.Stored && !original.patchedByModel {
		result.Observed = twin.Observe(starts, programs.Observed, original.Twin.run)
	}
	if missing := original.programsBeyond(port.build); len(missing) > 0 {
		c.Journal.Warn("the amd64 build also makes %s, which this port lacks", plain.Cut(strings.Join(missing, ", "), 300))
	}
	c.Journal.Printf("==> compared with the twin: %s", result.Status)
	return result, nil
}

// unexplainedCrashes returns the crashes that no twin can excuse. Test programs are left out, since
// many crash on any machine when started by hand.
func unexplainedCrashes(built *workbench.Build, starts []twin.Start, ported map[string]protocol.Ending) []protocol.Difference {
	programs := built.Outputs.Programs()
	var crashes []protocol.Difference
	for _, start := range starts {
		isSide := slices.ContainsFunc(programs, func(p verify.Program) bool { return p.Path == start.Program && !p.Primary })
		if ending := ported[start.String()]; twin.Crashed(ending) && (!isSide || !programs[0].Primary) {
			crashes = append(crashes, twin.Crash(start.String(), ending, "unknown"))
		}
	}
	return crashes
}

// avoided returns the earlier differences whose program or test is gone, which is no way to remove one.
func (c *Checker) avoided(ported map[string]protocol.Ending, tests, twinTests *protocol.Tests) []protocol.Difference {
	ran := func(tests *protocol.Tests, name string) bool {
		return tests != nil && slices.ContainsFunc(tests.Cases(), func(c protocol.TestCase) bool {
			return c.Name == name && c.Status != protocol.TestsSkipped
		})
	}
	var avoided []protocol.Difference
	for _, subject := range slices.Sorted(maps.Keys(c.differed)) {
		difference := c.differed[subject]
		_, present := ported[subject]
		if difference.Kind == protocol.DifferenceTest {
			present = tests.Status != protocol.TestsSkipped && (ran(tests, subject) || !ran(twinTests, subject))
		}
		if !present {
			difference.RISCV64 = protocol.Behaviour{Outcome: "no longer run"}
			avoided = append(avoided, difference)
		}
	}
	return avoided
}
