package port

import (
	"context"
	"os"

	"github.com/portyard/portyard/internal/archive"
	"github.com/portyard/portyard/internal/optimize"
	"github.com/portyard/portyard/internal/sandbox"
	"github.com/portyard/portyard/protocol"
)

// optimize runs performance mode on a passed build, if it was asked for, and returns what to pack
// of it. It has a budget of its own, and no say in the verdict.
func (p *port) optimize(ctx context.Context, built *attempt) ([]archive.Root, error) {
	result, job := &p.outcome.Result, p.job
	if result.Status != protocol.StatusPass || !job.Options.Optimize && !job.Package.Optimize {
		return nil, nil
	}
	dir, err := os.MkdirTemp(p.session.Dir(), "optimize-")
	if err != nil {
		return nil, err
	}
	defer p.bench.clock.pause()()
	p.journal.enter("optimize")
	// Whatever the build or its tests left running would disturb the timings.
	_ = built.box.Close() // the node's sweep removes what is left
	outcome := optimize.Run(ctx, optimize.Config{
		Job: job, Recipe: built.recipe, Epoch: p.bench.epoch, Verified: built.outputs.Code(protocol.OutputsTree), Tests: result.Tests, Dir: dir,
		CopySource: func(ctx context.Context, dir string) error {
			return p.bench.copyPatched(ctx, dir, built.recipe.Patches)
		},
		Open: func(ctx context.Context, workspace string, toolchains []protocol.Toolchain) (sandbox.Box, error) {
			return p.cfg.Sandboxes.Open(ctx, sandbox.Spec{
				Job: job.ID, Platform: job.Platform, Image: job.Options.Image, Toolchains: toolchains, Dir: workspace,
				NoAccel: p.bench.emulate, CPU: job.Options.EmulateCPU, Progress: p.journal,
			})
		},
		Board: p.cfg.Machine, EmulatedBoard: p.cfg.EmulatedBoard, Exclusive: p.cfg.Exclusive, Download: p.session.Download, LLM: p.llm,
		Settings: p.cfg.Optimize,
		Log:      func(text string) { p.journal.printf("==> optimize: %s", text) },
	})
	result.Optimization, result.Machine = &outcome.Record, outcome.Machine
	if outcome.Accepted == "" {
		return nil, ctx.Err()
	}
	return []archive.Root{{Dir: outcome.Accepted, Prefix: protocol.OutputsOptimized}}, ctx.Err()
}
