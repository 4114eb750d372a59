package port

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/portyard/portyard/internal/base/archive"
	"github.com/portyard/portyard/internal/port/repair"
	"github.com/portyard/portyard/protocol"
)

// conclude turns the last trial into the verdict, and tests, tunes and packs what was built.
func (p *porting) conclude(ctx context.Context, trial *repair.Trial) error {
	result, failure := &p.outcome.Result, trial.Failure
	result.Status, result.Environment, result.Verification = protocol.StatusPass, trial.Environment, trial.Verification
	if failure != nil {
		p.fail(failure)
	}
	if result.Status == protocol.StatusFail {
		return nil
	}
	built, err := p.bench.Finished(ctx, *result.Recipe)
	if err != nil || built.Outputs == nil {
		return err
	}
	result.Verification = &built.Outputs.Verification
	for _, warning := range built.Outputs.Warnings {
		p.journal.Warn("%s", warning)
	}

	roots, err := built.Roots()
	if err != nil {
		return err
	}
	suite, skipped := p.findTests(built)
	if result.Tests = skipped; skipped == nil {
		if err := setAside(ctx, roots, p.session.Dir()); err != nil {
			return err
		}
		var testFailure *protocol.Failure
		result.Tests, testFailure = p.runTests(ctx, built, suite)
		if testFailure != nil && p.job.Options.RequireTests && failure == nil {
			p.fail(testFailure)
		}
	}
	optimized, err := p.optimize(ctx, built)
	if err != nil {
		return err
	}
	roots = append(roots, optimized...)
	p.journal.Enter("pack")
	p.outcome.Outputs = filepath.Join(p.session.Dir(), "outputs.tar.zst")
	return pack(ctx, roots, p.outcome.Outputs)
}

// setAside copies the roots out of the sandbox's reach, since tests and tunes may rebuild the very
// files that were verified.
func setAside(ctx context.Context, roots []archive.Root, dir string) error {
	for i, root := range roots {
		roots[i].Dir = filepath.Join(dir, "kept-"+root.Prefix)
		if err := archive.CopyTree(ctx, root.Dir, roots[i].Dir); err != nil {
			return err
		}
	}
	return nil
}

func pack(ctx context.Context, roots []archive.Root, path string) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	return errors.Join(archive.Pack(ctx, file, roots...), file.Close())
}
