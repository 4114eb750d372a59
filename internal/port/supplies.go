package port

import (
	"context"

	"github.com/portyard/portyard/internal/port/repair"
	"github.com/portyard/portyard/internal/port/repair/rules"
	"github.com/portyard/portyard/internal/port/supply"
	"github.com/portyard/portyard/protocol"
)

// loadSupplies has every box of the job, from here on, start with the packages of the entries that it depends on.
func (p *porting) loadSupplies(ctx context.Context) error {
	if len(p.job.Supplies) == 0 {
		return nil
	}
	defer p.journal.Clock.Pause()()
	for _, one := range p.job.Supplies {
		p.outcome.Result.Supplied = append(p.outcome.Result.Supplied, one.Supplied())
	}
	set, err := supply.Load(ctx, supply.Config{
		Supplies: p.job.Supplies, Sandboxes: p.cfg.Sandboxes, Sources: p.sources, Download: p.session.Download,
		Dir: p.session.Dir(), Journal: p.journal,
	})
	if err != nil {
		return err
	}
	own := *p.Porter
	own.cfg.Sandboxes = set
	p.Porter, p.bench.Sandboxes, p.bench.Supplies = &own, set, set.Packages
	return nil
}

// noteMissing records what a failed build lacks, so that the coordinator can name the entry that has it.
func (p *porting) noteMissing(ctx context.Context, trial *repair.Trial) {
	result := &p.outcome.Result
	if trial.Failure.Phase == "" || trial.Failure.Cause.Blame() != protocol.BlamePackage {
		return
	}
	source, err := p.bench.Source(ctx, *result.Recipe)
	if err != nil {
		return
	}
	result.Missing = rules.Missing(ctx, rules.Case{
		Name: p.job.Package.Name, Platform: p.job.Platform, Recipe: *result.Recipe, Source: source, Index: p.index,
		Failure: *trial.Failure, Output: trial.Output, Log: rules.ConfigureLog(trial.Dir, *result.Recipe),
	})
}
