package behaviour

import (
	"context"

	"github.com/portyard/portyard/protocol"
)

// CompareFailure builds the twin of a recipe that does not build for riscv64, to tell whether it builds at all.
func (c *Checker) CompareFailure(ctx context.Context, recipe protocol.Recipe, failure protocol.Failure) (*protocol.Twin, error) {
	original, err := c.twinOf(ctx, recipe)
	if err != nil {
		return nil, err
	}
	twin := &protocol.Twin{
		Status: protocol.TwinUnavailable, Reason: "--compare always", Note: original.note, BuildSeconds: original.seconds,
	}
	if original.Twin != nil {
		twin.Status, twin.Differences = protocol.TwinDifferent, []protocol.Difference{{
			Kind: protocol.DifferenceExit, Subject: "the build",
			RISCV64: protocol.Behaviour{Outcome: "failed", Output: failure.Message}, AMD64: protocol.Behaviour{Outcome: "passed"},
		}}
	}
	return twin, nil
}
