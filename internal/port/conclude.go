package port

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/portyard/portyard/internal/base/archive"
	"github.com/portyard/portyard/internal/port/repair"
	"github.com/portyard/portyard/protocol"
)

// conclude turns the last trial into the verdict, and tunes and packs what was built.
func (p *porting) conclude(ctx context.Context, trial *repair.Trial) error {
	result, failure := &p.outcome.Result, trial.Failure
	result.Status, result.Environment, result.Verification = protocol.StatusPass, trial.Environment, trial.Verification
	result.Tests, result.Twin, result.Evidence = trial.Tests, trial.Twin, trial.Evidence
	p.warnOfTests(trial.Tests)
	if failure != nil {
		p.fail(failure)
		p.noteMissing(ctx, trial)
	}
	// A build whose required tests fail is packed all the same.
	if result.Status == protocol.StatusFail && trial.Tests == nil {
		if p.job.Options.Compare != protocol.CompareAlways || result.Cause.Blame() != protocol.BlamePackage {
			return nil
		}
		// The verdict stands, whatever becomes of the twin.
		var err error
		if result.Twin, err = p.bench.CompareFailure(ctx, *result.Recipe, *failure); err != nil {
			p.journal.Warn("%v", err)
		}
		return nil
	}
	built, err := p.bench.Finished(ctx, *result.Recipe)
	if err != nil || built.Outputs == nil {
		return err
	}
	if err := p.concedeLostFeatures(ctx, trial); err != nil {
		return err
	}
	result.Verification = &built.Outputs.Verification
	for _, warning := range built.Outputs.Warnings {
		p.journal.Warn("%s", warning)
	}
	p.warnOfLeftOut()

	roots, err := built.Roots()
	if err != nil {
		return err
	}
	if roots, err = p.takeInventory(ctx, built, roots); err != nil {
		return err
	}
	optimized, err := p.optimize(ctx, built)
	if err != nil {
		return err
	}
	tests, err := p.bench.CompileTests(ctx, built)
	if err != nil {
		return err
	}
	roots = slices.Concat(roots, optimized, tests)
	p.journal.Enter("pack")
	p.bench.CloseBox()
	p.outcome.Outputs = filepath.Join(p.session.Dir(), "outputs.tar.zst")
	return pack(ctx, roots, p.outcome.Outputs)
}

func pack(ctx context.Context, roots []archive.Root, path string) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	return errors.Join(archive.Pack(ctx, file, roots...), file.Close())
}

func (p *porting) warnOfTests(tests *protocol.Tests) {
	if tests != nil && tests.Status == protocol.TestsSkipped && p.job.Options.RequireTests && !p.job.BuildsForBoard() {
		p.journal.Warn("--require-tests had no test to run: %s", tests.Reason)
	}
}
