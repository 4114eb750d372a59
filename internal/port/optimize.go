package port

import (
	"context"
	"os"

	"github.com/portyard/portyard/internal/base/archive"
	"github.com/portyard/portyard/internal/port/optimize"
	"github.com/portyard/portyard/internal/port/workbench"
	"github.com/portyard/portyard/internal/sandbox"
	"github.com/portyard/portyard/protocol"
)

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
	built.KeepCompiled()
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
