package agents

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/portyard/portyard/internal/llm"
	"github.com/portyard/portyard/protocol"
)

const maxCurated = 60

type curatorReply struct {
	Primary []int `json:"primary"`
}

// curate sets the roles of the first artifacts. It can neither add one nor drop one.
func (t *Team) curate(ctx context.Context, result *protocol.Result) error {
	if result.Verification == nil || len(result.Verification.RISCV64) < 2 || !t.cfg.LLM.Has(llm.Curator) {
		return nil
	}
	artifacts := result.Verification.RISCV64
	artifacts = artifacts[:min(len(artifacts), maxCurated)]
	var lines []string
	for i, artifact := range artifacts {
		lines = append(lines, fmt.Sprintf("%d. %s (%s, %d bytes)", i+1, oneLine(artifact.Path, 90), artifact.Type, artifact.Size))
	}
	var b brief
	b.section("Package", t.cfg.Name+"\n"+result.Survey.Purpose)
	b.section("Outputs", strings.Join(lines, "\n"))
	reply, err := llm.Ask(ctx, t.cfg.LLM.Chat(llm.Curator, curatorInstructions), b.String(), func(reply curatorReply) error {
		if len(reply.Primary) == 0 {
			return errors.New("it names no primary output")
		}
		if slices.Min(reply.Primary) < 1 || slices.Max(reply.Primary) > len(artifacts) {
			return fmt.Errorf("the outputs are numbered from 1 to %d", len(artifacts))
		}
		return nil
	})
	if err != nil {
		return err
	}
	for i := range artifacts {
		artifacts[i].Role = "secondary"
	}
	for _, number := range reply.Primary {
		artifacts[number-1].Role = "primary"
	}
	return nil
}
