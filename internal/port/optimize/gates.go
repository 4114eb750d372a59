package optimize

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/portyard/portyard/internal/port/optimize/timing"
	"github.com/portyard/portyard/internal/port/verify"
	"github.com/portyard/portyard/protocol"
)

// tune is a variant on its way through the gates and timings.
type tune struct {
	protocol.VariantResult
	tree *buildTree
	code map[string]verify.Code
}

// passed reports whether the tune is through the gates, and has not been rejected since.
func (t *tune) passed() bool {
	return t.Verdict == protocol.VerdictChecked || t.Measurement.Interval() != ""
}

func (s *stage) addTune(variant protocol.Variant) *tune {
	variant.ID = fmt.Sprintf("tune%d", len(s.tunes)+1)
	added := &tune{
		VariantResult: protocol.VariantResult{Variant: variant, Verdict: protocol.VerdictSkipped, Reason: "the stage ended before it"},
		tree:          &buildTree{name: variant.ID, variant: variant},
	}
	s.tunes = append(s.tunes, added)
	return added
}

func (s *stage) buildTunes(ctx context.Context) (err error) {
	plan := planner{settings: s.settings, machine: *s.Machine}
	if s.Record.BuildFlags != nil {
		plan.own = *s.Record.BuildFlags
	}
	if !plan.knowsISA() {
		s.note("no tune for ISA extensions was built: name a CPU other than max with --emulate-cpu")
	}
	for _, variant := range plan.tunes(s.Record.Language) {
		s.addTune(variant)
	}
	if s.baseCode, err = s.checkArtifacts(ctx, s.base); err != nil {
		return err
	}
	for i, t := range s.tunes {
		// Do not build a tune that there is no time left to measure.
		if s.onBoard() && i > 0 && s.left() < s.budget/2 {
			t.Reason = "the rest of the time budget was kept for timing"
		} else if err := s.recordVerdict(ctx, t, s.buildAndCheck(ctx, t)); err != nil {
			return err
		}
	}
	return nil
}

// recordVerdict gives a tune the verdict of the gates. It returns only an error that ends the stage.
func (s *stage) recordVerdict(ctx context.Context, t *tune, err error) error {
	refused, isRefusal := errors.AsType[refusal](err)
	switch {
	case err == nil:
		t.Verdict, t.Reason = protocol.VerdictChecked, s.gatesPassed()
	case isRefusal:
		t.Verdict, t.Reason = refused.verdict, refused.reason
		err = s.remove(ctx, t.tree)
	default:
		return err
	}
	s.logf("%s (%s): %s: %s", t.Variant.ID, t.Variant.Label, t.Verdict, t.Reason)
	return err
}

func (s *stage) gatesPassed() string {
	text := "its artifacts are riscv64 and have new code"
	if s.suite != "" {
		text += "; the tests pass"
	}
	switch {
	case s.workload == nil:
	case s.workload.comparesOutput():
		text += "; its output equals the baseline's"
	default:
		text += "; the workload runs"
	}
	return text
}

// buildAndCheck builds a tune and takes it through the three gates.
func (s *stage) buildAndCheck(ctx context.Context, t *tune) (err error) {
	if err := s.buildForWorkload(ctx, t.tree); err != nil {
		return err
	}
	if t.code, err = s.checkArtifacts(ctx, t.tree); err != nil {
		return err
	}
	if maps.Equal(t.code, s.baseCode) {
		return refusal{verdict: protocol.VerdictNoEffect, reason: "its code is the baseline's"}
	}
	for _, earlier := range s.tunes {
		if earlier != t && earlier.passed() && maps.Equal(t.code, earlier.code) {
			return refusal{verdict: protocol.VerdictNoEffect, reason: "its code is that of " + earlier.Variant.ID}
		}
	}
	if err := s.checkTests(ctx, t.tree); err != nil {
		return err
	}
	return s.checkOutput(ctx, t.tree)
}

func (s *stage) buildForWorkload(ctx context.Context, t *buildTree) error {
	if err := s.build(ctx, t); err != nil || s.workload == nil {
		return err
	}
	return s.prepare(ctx, t, s.workload)
}

// checkTests is the second gate: the package's tests must pass with the tune.
func (s *stage) checkTests(ctx context.Context, t *buildTree) error {
	if s.suite == "" {
		return nil
	}
	run := timing.Run{Command: s.suite, CPU: timing.AnyCPU, Limit: time.Minute + 2*time.Duration(s.Tests.TimeoutSeconds)*time.Second}
	sample, err := s.runTimed(ctx, t, "", run)
	if err != nil || sample.Status == 0 {
		return err
	}
	if untuned, err := s.runTimed(ctx, s.base, "", run); err != nil {
		return err
	} else if untuned.Status == 0 {
		return rejected("the package's tests %s", howItEnded(sample))
	}
	s.suite = ""
	s.warn("the package's tests fail on the baseline copy too, so they are no gate")
	return nil
}

// checkOutput is the third gate: the workload must write what it does on the baseline.
func (s *stage) checkOutput(ctx context.Context, t *buildTree) error {
	if s.workload == nil {
		return nil
	}
	seen, err := s.observe(ctx, t, s.workload, timedSeed)
	if err == nil && seen.digest != s.workload.digest {
		return rejected("the workload's output differs from the baseline's")
	}
	return err
}
