package port

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/portyard/portyard/internal/port/repair"
)

// improve builds a port that passed once more, if rules can give it an essential library, its programs
// or a whole install. The port that passed stands unless that build passes too.
func (p *porting) improve(ctx context.Context, passed *repair.Trial, spent time.Duration) (*repair.Trial, error) {
	result := &p.outcome.Result
	// There must be time for that build, and for the first one again.
	if p.journal.Clock.Left() < 4*spent {
		return passed, nil
	}
	cfg := p.repairConfig(ctx, nil)
	better, err := repair.Improve(ctx, cfg, *result.Recipe, *passed)
	if err != nil || len(better.Repairs) == 0 {
		return passed, err
	}
	built, err := p.bench.Finished(ctx, *result.Recipe)
	if err != nil {
		return nil, err
	}
	p.journal.Warnings = slices.DeleteFunc(p.journal.Warnings, func(warning string) bool {
		return built.InstallError != "" && strings.HasSuffix(warning, built.InstallError)
	})
	trial, err := p.bench.Build(ctx, better.Recipe)
	if err != nil {
		return nil, err
	}
	for _, edit := range better.Repairs {
		edit.Kept = trial.Failure == nil
		result.Repairs = append(result.Repairs, edit)
		cfg.Observe(edit)
	}
	if trial.Failure == nil {
		result.Recipe = &better.Recipe
		return &trial, nil
	}
	trial, err = p.bench.Build(ctx, *result.Recipe)
	return &trial, err
}

// concedeLostFeatures records the optional libraries that the last build went without.
func (p *porting) concedeLostFeatures(ctx context.Context, trial *repair.Trial) error {
	// Outputs that another node built come with its concessions, and without a log.
	if p.bench.Prebuilt != "" {
		return nil
	}
	recipe := p.outcome.Result.Recipe.Clone()
	var err error
	recipe.Concessions, err = repair.LostFeatures(ctx, p.repairConfig(ctx, nil), recipe, *trial)
	p.outcome.Result.Recipe = &recipe
	return err
}
