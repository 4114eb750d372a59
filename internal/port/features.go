package port

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/portyard/portyard/internal/port/buildsys"
	"github.com/portyard/portyard/internal/port/repair"
	"github.com/portyard/portyard/protocol"
)

// maxSpareBuilds bounds the repairs of a build that only adds to a pass.
const maxSpareBuilds = 6

// improve builds a port that passed once more, if rules can give it an essential library, its programs
// or a whole install. The port that passed stands unless that build passes too, with repairs that concede nothing.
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
	outcome := repair.Outcome{Recipe: better.Recipe, Trial: trial}
	if spare := min(maxSpareBuilds, int(p.journal.Clock.Left()/max(spent, 1))-3); trial.Failure != nil && spare > 0 {
		p.journal.Enter("repair")
		quiet := cfg
		quiet.SpareBuilds, quiet.Checkpoint, quiet.Observe = spare, nil, nil
		if outcome, err = repair.Run(ctx, quiet, protocol.Checkpoint{Recipe: better.Recipe}, trial); err != nil {
			return nil, err
		}
	}
	improved := outcome.Trial.Failure == nil
	for _, edit := range slices.Concat(better.Repairs, outcome.Repairs) {
		edit.Kept = edit.Kept && improved
		result.Repairs = append(result.Repairs, edit)
		cfg.Observe(edit)
	}
	if improved {
		result.Recipe = &outcome.Recipe
		return &outcome.Trial, nil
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

// warnOfLeftOut names the parts of the project that a pass does not cover.
func (p *porting) warnOfLeftOut() {
	if p.bench.Prebuilt != "" {
		return
	}
	const most = 8
	result := p.outcome.Result
	var outputs []string
	for _, output := range result.Verification.RISCV64 {
		outputs = append(outputs, strings.TrimPrefix(output.Path, protocol.OutputsTree+"/"))
	}
	if folders := buildsys.LeftOut(p.bench.Pristine, p.job.Package.Name, *result.Recipe, outputs); len(folders) > 0 {
		p.journal.Warn("the recipe does not run the builds in %q: add steps for those that you need", folders[:min(len(folders), most)])
	}
}
