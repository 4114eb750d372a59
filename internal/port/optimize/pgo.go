package optimize

import (
	"context"
	"errors"
	"fmt"

	"github.com/portyard/portyard/internal/port/optimize/timing"
	"github.com/portyard/portyard/protocol"
)

const (
	trainingRuns = 3
	profiles     = scratch + "/profiles"
)

// addPGO adds a tune that is guided by a profile of the workload, on top of the best one so far.
func (s *stage) addPGO(ctx context.Context) error {
	switch {
	case !s.uses(techniquePGO) || s.Record.Language == languageRust || s.workload == nil:
		return nil
	case s.Record.Language == languageGo && s.workload.profiling == "":
		s.note("PGO was not tried, as Go takes its profile from benchmarks")
		return nil
	case s.Record.Language == languageC && !s.canProfile("gcc"):
		s.note("PGO was not tried, as gcc cannot link its profiling library here")
		return nil
	}
	base, label := s.base, "PGO"
	if best := s.bestForPGO(); best != nil {
		base, label = best.tree, best.Variant.ID+"+PGO"
	}
	flags := map[string][]string{
		"go":    {"-pgo=" + goProfile},
		"clang": {"-fprofile-use=" + profiles + "/merged.profdata"},
		// Configure's test programs have no profile, and code that training missed must not be built for size.
		"gcc": {"-fprofile-use=" + profiles, "-fprofile-partial-training", "-fprofile-correction", "-Wno-missing-profile", "-Wno-coverage-mismatch"},
	}
	variant := with(base.variant, nil, flags[base.variant.Compiler]...)
	variant.Technique, variant.Label, variant.Title, variant.PGO = techniquePGO, label, "profile-guided optimization", true
	t := s.addTune(variant)
	train := s.trainC
	if s.Record.Language == languageGo {
		train = s.trainGo
	}
	err := train(ctx, base)
	if err == nil {
		err = s.buildAndCheck(ctx, t)
	}
	if errors.Is(err, errBudget) && s.left() > 0 {
		t.Reason = "too little of the time budget was left"
		return nil
	}
	return s.recordVerdict(ctx, t, err)
}

func (s *stage) canProfile(compiler string) bool {
	return compiler == "go" || s.Machine.Toolchains[compiler].Flags["-fprofile-generate"]
}

// bestForPGO returns the tune with the lowest ratio below 1. QEMU has no ratios, and takes the last.
func (s *stage) bestForPGO() (best *tune) {
	lowest := 1.0
	for _, t := range s.tunes {
		switch {
		case !t.passed() || !s.canProfile(t.Variant.Compiler):
		case !s.onBoard():
			best = t
		case t.Ratio != nil && *t.Ratio < lowest:
			best, lowest = t, *t.Ratio
		}
	}
	return best
}

func (s *stage) trainGo(ctx context.Context, base *buildTree) error {
	sample, err := s.runTimed(ctx, base, "", timing.Run{Command: s.workload.profiling, CPU: timing.AnyCPU, Limit: longestRun})
	if err == nil && sample.Status != 0 {
		return refusal{verdict: protocol.VerdictBuildFailed, reason: "the profiling run " + howItEnded(sample)}
	}
	return err
}

func (s *stage) trainC(ctx context.Context, base *buildTree) error {
	instrumented := &buildTree{name: "training", variant: with(base.variant, nil, "-fprofile-generate="+profiles)}
	if err := s.buildForWorkload(ctx, instrumented); err != nil {
		return err
	}
	if _, err := s.runOrStop(ctx, "forget the profiles of the build's own programs", "rm -rf "+profiles); err != nil {
		return err
	}
	if s.workload.Input == "" {
		s.note("PGO was trained on the very workload that is checked and timed, so other uses may gain less")
	}
	for range trainingRuns {
		if _, err := s.observe(ctx, instrumented, s.workload, trainingSeed); err != nil {
			return err
		}
	}
	gather := fmt.Sprintf(`find %s -name '*.gcda' | grep -q . || { echo "the workload wrote none"; exit 1; }`, profiles)
	if base.variant.Compiler == "clang" {
		gather = fmt.Sprintf(`cd %s; "$(%s -print-prog-name=llvm-profdata)" merge -o merged.profdata ./*.profraw`,
			profiles, s.Machine.Toolchains["clang"].Command)
	}
	if err := s.step(ctx, instrumented, "gathering the profile", gather); err != nil {
		return err
	}
	return s.remove(ctx, instrumented)
}
