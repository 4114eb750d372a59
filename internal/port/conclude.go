package port

import (
	"context"
	"path/filepath"

	"github.com/portyard/portyard/protocol"
)

// conclude turns the last trial into the verdict, and tests, tunes and packs what was built.
func (p *port) conclude(ctx context.Context, failure *protocol.Failure) error {
	result := &p.outcome.Result
	result.Status = protocol.StatusPass
	if failure != nil {
		p.fail(failure)
		result.Verification = p.bench.refusals[failure.Signature]
	}
	if result.Status == protocol.StatusUnverified && !p.bench.current.endedWith(failure) {
		// Repairs came to nothing, and an unverified build is still packed.
		if _, err := p.bench.buildAfresh(ctx, *result.Recipe); err != nil {
			return err
		}
	}
	built := p.bench.current
	if built == nil {
		return nil
	}
	result.Environment = built.environment
	if result.Status == protocol.StatusFail || built.outputs == nil {
		return nil
	}
	result.Verification = &built.outputs.Verification
	for _, warning := range built.outputs.Warnings {
		p.journal.warn("%s", warning)
	}

	roots, err := built.outputRoots()
	if err != nil {
		return err
	}
	suite, skipped := built.findTests()
	if result.Tests = skipped; skipped == nil {
		if err := setAside(ctx, roots, p.session.Dir()); err != nil {
			return err
		}
		var testFailure *protocol.Failure
		result.Tests, testFailure = built.runTests(ctx, suite)
		if testFailure != nil && p.job.Options.RequireTests && failure == nil {
			p.fail(testFailure)
		}
	}
	optimized, err := p.optimize(ctx, built)
	if err != nil {
		return err
	}
	roots = append(roots, optimized...)
	p.journal.enter("pack")
	p.outcome.Outputs = filepath.Join(p.session.Dir(), "outputs.tar.zst")
	return pack(ctx, roots, p.outcome.Outputs)
}

func (a *attempt) endedWith(failure *protocol.Failure) bool {
	return a != nil && a.trial.Failure != nil && a.trial.Failure.Signature == failure.Signature
}
