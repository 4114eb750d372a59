package repair

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/portyard/portyard/internal/port/diagnose"
	"github.com/portyard/portyard/internal/port/repair/rules"
	"github.com/portyard/portyard/internal/sandbox"
	"github.com/portyard/portyard/protocol"
)

// scriptedBench answers a recipe with a log, so that the search can be tested without compiling.
type scriptedBench struct {
	source string
	// log returns nothing for a recipe that passes.
	log      func(recipe protocol.Recipe) string
	builds   int
	evidence protocol.Evidence
}

func (b *scriptedBench) Build(_ context.Context, recipe protocol.Recipe) (Trial, error) {
	b.builds++
	output := b.log(recipe)
	if output == "" {
		return Trial{Step: len(recipe.Steps), Evidence: cmp.Or(b.evidence, protocol.EvidenceRuns)}, nil
	}
	failure := diagnose.Step(output, sandbox.Exit{Code: 2})
	return Trial{Failure: &failure, Output: output, Dir: b.source}, nil
}

func (b *scriptedBench) Source(context.Context, protocol.Recipe) (string, error) {
	return b.source, nil
}

func (b *scriptedBench) Try(context.Context, protocol.Recipe, string) (rules.Scratch, error) {
	return rules.Scratch{Code: 1}, nil
}

type fixerFunc func(ctx context.Context, session Session) error

func (f fixerFunc) Fix(ctx context.Context, session Session) error { return f(ctx, session) }

var plainMake = protocol.Recipe{Version: protocol.Version, BuildSystem: "make", Steps: []protocol.Step{{Phase: protocol.PhaseBuild, Command: "make"}}}

const (
	needsCommon = "ld: b.o:(.bss+0x0): multiple definition of `shared'"
	needsAtomic = "a.c:(.text+0x8): undefined reference to `__atomic_load_16'"
	needsPerson = "a.c:3:1: error: the rules know nothing of this"
	outage      = "fatal: Could not resolve host: example.test"
)

func mend(t *testing.T, cfg Config, from protocol.Checkpoint, log func(protocol.Recipe) string) (Outcome, *scriptedBench, error) {
	t.Helper()
	bench := &scriptedBench{source: t.TempDir(), log: log}
	cfg.Workbench = bench
	cfg.Index = func(context.Context) (sandbox.Index, error) { return nil, errors.New("no package should be looked up") }
	if from.Recipe.Steps == nil {
		from.Recipe = plainMake
	}
	trial, _ := bench.Build(t.Context(), from.Recipe)
	outcome, err := Run(t.Context(), cfg, from, trial)
	return outcome, bench, err
}

func stacked(recipe protocol.Recipe) string {
	switch {
	case !slices.Contains(recipe.Compiler.C, "-fcommon"):
		return needsCommon
	case !slices.Contains(recipe.Compiler.Link, "-latomic"):
		return needsAtomic
	case recipe.Env["FIX"] != "right":
		return needsPerson
	}
	return ""
}

// setting proposes each value of FIX in turn, and records the verdicts.
func setting(verdicts *[]Verdict, values ...string) Fixer {
	return fixerFunc(func(ctx context.Context, session Session) error {
		for _, value := range values {
			recipe := session.Problem().Recipe
			recipe.Env = map[string]string{"FIX": value}
			verdict, err := session.Propose(ctx, Proposal{Name: "model", Summary: "set FIX", Recipe: recipe})
			if *verdicts = append(*verdicts, verdict); err != nil {
				return err
			}
		}
		return nil
	})
}

func fates(repairs []protocol.Repair) string {
	var words []string
	for _, repair := range repairs {
		words = append(words, fmt.Sprint(repair.Name, ":", repair.Kept))
	}
	return strings.Join(words, " ")
}

func TestRulesGoFirstAndTheFixerTakesWhatIsLeft(t *testing.T) {
	var verdicts []Verdict
	outcome, _, err := mend(t, Config{Fixer: setting(&verdicts, "wrong", "wrong", "right"), MaxAttempts: 2}, protocol.Checkpoint{}, stacked)
	if want := "common-symbols:true libatomic:true model:false model:true"; err != nil || fates(outcome.Repairs) != want {
		t.Fatalf("got %s, %v; want %s", fates(outcome.Repairs), err, want)
	}
	if outcome.Trial.Failure != nil || outcome.Attempts != 2 || verdicts[0].Kept || verdicts[1].Refused == "" || !verdicts[2].Kept {
		t.Errorf("got %+v after %+v", outcome, verdicts)
	}

	fixes := func(context.Context, string) ([]protocol.Fix, error) { return outcome.Learned, nil }
	verdicts = nil
	again, _, err := mend(t, Config{Fixes: fixes, Fixer: setting(&verdicts, "right"), MaxAttempts: 2}, protocol.Checkpoint{}, stacked)
	if err != nil || again.Trial.Failure != nil || again.Attempts != 0 || len(verdicts) != 0 {
		t.Errorf("with the stored fix: %+v, %v", again, err)
	}
}

func TestEditThatDoesNotHelpIsUndoneAndNotPaidForTwice(t *testing.T) {
	stuck := func(protocol.Recipe) string { return needsCommon }
	outcome, _, err := mend(t, Config{}, protocol.Checkpoint{}, stuck)
	if err != nil || fates(outcome.Repairs) != "common-symbols:false" || len(outcome.Recipe.Compiler.C) > 0 {
		t.Fatalf("got %+v, %v", outcome, err)
	}
	failed := protocol.FailedRepair{Signature: outcome.Repairs[0].Failure.Signature, Digest: outcome.Repairs[0].Digest}
	if _, bench, _ := mend(t, Config{Failed: []protocol.FailedRepair{failed}}, protocol.Checkpoint{}, stuck); bench.builds != 1 {
		t.Errorf("a remembered failure cost %d builds", bench.builds)
	}
	if _, bench, _ := mend(t, Config{}, protocol.Checkpoint{Repairs: outcome.Repairs}, stuck); bench.builds != 1 {
		t.Errorf("a resumed job spent %d builds", bench.builds)
	}
}

func TestGuessThatLeadsNowhereGivesWayToTheNext(t *testing.T) {
	outcome, _, err := mend(t, Config{}, protocol.Checkpoint{}, func(recipe protocol.Recipe) string {
		switch {
		case slices.Contains(recipe.Compiler.C, "-mcmodel=medany"):
			return needsPerson
		case slices.Contains(recipe.Compiler.C, "-fPIC"):
			return ""
		}
		return "a.c:(.text+0x0): relocation truncated to fit: R_RISCV_HI20"
	})
	if err != nil || outcome.Trial.Failure != nil || fates(outcome.Repairs) != "code-model:false code-model:true" {
		t.Errorf("got %+v, %v", outcome, err)
	}
}

func TestAnErrorThatAnotherHidIsStillRepaired(t *testing.T) {
	const needsBoth = needsCommon + "\n" + needsAtomic
	outcome, _, err := mend(t, Config{}, protocol.Checkpoint{}, func(recipe protocol.Recipe) string {
		switch common := slices.Contains(recipe.Compiler.C, "-fcommon"); {
		case !slices.Contains(recipe.Compiler.Link, "-latomic"):
			return needsBoth
		case !slices.Contains(recipe.Compiler.Link, "-lm"):
			return "a.c:(.text+0x8): undefined reference to `sqrt'"
		case !common:
			return needsBoth
		}
		return ""
	})
	if want := "libatomic:true link-libraries:true common-symbols:true"; err != nil || fates(outcome.Repairs) != want {
		t.Errorf("got %s, %v; want %s", fates(outcome.Repairs), err, want)
	}
}

func TestCheckpointResumesWithItsRecipeAndAttempts(t *testing.T) {
	var last protocol.Checkpoint
	var verdicts []Verdict
	cfg := Config{Fixer: setting(&verdicts, "wrong"), MaxAttempts: 2, Checkpoint: func(c protocol.Checkpoint) { last = c }}
	if _, _, err := mend(t, cfg, protocol.Checkpoint{}, stacked); err != nil {
		t.Fatal(err)
	}
	cfg.Fixer = setting(&verdicts, "worse", "right")
	outcome, bench, err := mend(t, cfg, last, stacked)
	if err != nil || outcome.Attempts != 2 || bench.builds != 2 || outcome.Trial.Failure == nil {
		t.Errorf("got %+v after %d builds, %v", outcome, bench.builds, err)
	}
}

func TestJobResumedInADetourTakesItAgain(t *testing.T) {
	// The first edit trades the error for another of the same parallel build, and only both help.
	log := func(recipe protocol.Recipe) string {
		switch {
		case !slices.Contains(recipe.Compiler.C, "-fcommon"):
			return needsCommon
		case len(recipe.Compiler.Link) == 0:
			return needsAtomic + "\n" + needsCommon
		}
		return ""
	}
	var checkpoints []protocol.Checkpoint
	cfg := Config{Checkpoint: func(c protocol.Checkpoint) { checkpoints = append(checkpoints, c) }}
	if _, _, err := mend(t, cfg, protocol.Checkpoint{}, log); err != nil || checkpoints[0].Repairs[0].Kept {
		t.Fatalf("got %+v, %v", checkpoints, err)
	}
	if outcome, _, err := mend(t, Config{}, checkpoints[0], log); err != nil || outcome.Trial.Failure != nil {
		t.Errorf("got %+v, %v", outcome, err)
	}
}

func TestFaultThatIsNotThePackagesSpendsNothing(t *testing.T) {
	pauses := networkPauses
	networkPauses = []time.Duration{0, 0}
	defer func() { networkPauses = pauses }()
	for cause, log := range map[protocol.Cause]string{
		protocol.CauseNetwork: outage, protocol.CauseDiskFull: "cc1: No space left on device", protocol.CauseEmulator: "qemu-riscv64: QEMU internal SIGSEGV",
	} {
		var verdicts []Verdict
		outcome, _, err := mend(t, Config{Fixer: setting(&verdicts, "right"), MaxAttempts: 3}, protocol.Checkpoint{}, func(recipe protocol.Recipe) string {
			if recipe.Env == nil {
				return needsPerson
			}
			return log
		})
		if err != nil || outcome.Attempts != 0 || len(outcome.Repairs) != 0 || outcome.Trial.Failure.Cause != cause {
			t.Errorf("%s: got %+v, %v", cause, outcome, err)
		}
	}

	logs := []string{outage, outage, ""}
	outcome, _, err := mend(t, Config{}, protocol.Checkpoint{}, func(protocol.Recipe) (log string) {
		log, logs = logs[0], logs[1:]
		return log
	})
	if err != nil || outcome.Trial.Failure != nil {
		t.Errorf("a short outage gave %+v, %v", outcome, err)
	}
}

func TestStoredFixMayNotHideTheFailure(t *testing.T) {
	fixes := func(context.Context, string) ([]protocol.Fix, error) {
		return []protocol.Fix{{
			Signature: diagnose.Step(needsPerson, sandbox.Exit{Code: 2}).Signature, BuildSystem: "make",
			Edit: protocol.Edit{Steps: []protocol.Step{{Phase: protocol.PhaseBuild, Command: "make || true"}}},
		}}, nil
	}
	_, bench, err := mend(t, Config{Fixes: fixes}, protocol.Checkpoint{}, func(protocol.Recipe) string { return needsPerson })
	if err != nil || bench.builds != 1 {
		t.Errorf("got %d builds, %v", bench.builds, err)
	}
}

func TestSearchEndsWhateverTheBuildsSay(t *testing.T) {
	logs := []string{
		"", needsCommon, needsAtomic, needsPerson, "a.c:1:1: error: x [-Werror=unused]", "a.cc:1:1: error: y [-fpermissive]",
		"cc: error: unrecognized command-line option '-msse2'", "a.o: relocation truncated to fit: R_RISCV_HI20",
	}
	rapid.Check(t, func(r *rapid.T) {
		answers := map[string]string{digest(plainMake): needsCommon}
		var verdicts []Verdict
		cfg := Config{Fixer: setting(&verdicts, "a", "b", "c", "d"), MaxAttempts: rapid.IntRange(0, 3).Draw(r, "attempts")}
		outcome, bench, err := mend(t, cfg, protocol.Checkpoint{}, func(recipe protocol.Recipe) string {
			if _, seen := answers[digest(recipe)]; !seen {
				answers[digest(recipe)] = rapid.SampledFrom(logs).Draw(r, "log")
			}
			return answers[digest(recipe)]
		})
		if err != nil || bench.builds != len(answers) || outcome.Attempts > cfg.MaxAttempts {
			r.Fatalf("%d builds of %d recipes, %d attempts, %v", bench.builds, len(answers), outcome.Attempts, err)
		}
		if answers[digest(outcome.Recipe)] != outcome.Trial.Output {
			r.Fatalf("the outcome's trial is not its recipe's: %+v", outcome)
		}
	})
}

func TestAnotherPlanDoesNotHideTheFirstError(t *testing.T) {
	cmake := protocol.Recipe{Version: protocol.Version, BuildSystem: "cmake", Steps: []protocol.Step{{Phase: protocol.PhaseConfigure, Command: "cmake ."}}}
	bench := &scriptedBench{source: t.TempDir(), log: func(recipe protocol.Recipe) string {
		if recipe.BuildSystem == "cmake" {
			return "CMake Error at CMakeLists.txt:1 (message): the true error"
		}
		return needsPerson
	}}
	if err := os.WriteFile(filepath.Join(bench.source, "Makefile"), []byte("all:\n"), 0o644); err != nil {
		t.Fatal(err)
	}
	trial, _ := bench.Build(t.Context(), cmake)
	outcome, err := Run(t.Context(), Config{Workbench: bench}, protocol.Checkpoint{Recipe: cmake}, trial)
	if err != nil || fates(outcome.Repairs) != "other-plan:false" {
		t.Fatalf("the repairs are %q, with the error %v", fates(outcome.Repairs), err)
	}
	if got := outcome.Trial.Failure.Message; got != trial.Failure.Message || outcome.Recipe.BuildSystem != "cmake" {
		t.Errorf("the outcome is %s's %q, want cmake's %q", outcome.Recipe.BuildSystem, got, trial.Failure.Message)
	}
}

func TestRuleThatRefusesSaysWhyAndBuildsNothing(t *testing.T) {
	outcome, bench, err := mend(t, Config{}, protocol.Checkpoint{}, func(protocol.Recipe) string {
		return "cc: error: unrecognized command-line option '-m32'"
	})
	if err != nil || bench.builds != 1 {
		t.Fatalf("%d builds, with the error %v", bench.builds, err)
	}
	if got := outcome.Trial.Failure; got.Cause != protocol.CauseUnsupportedArch || !strings.Contains(got.Message, "not ported to riscv64: -m32") {
		t.Errorf("the failure is %s: %s", got.Cause, got.Message)
	}
}

func TestAnEditThatTwiceLeftAnErrorIsNotBuiltAgain(t *testing.T) {
	const threeGuesses = "a.cc:1:1: error: ISO C++17 does not allow this [-Wnarrowing] [-fpermissive]"
	var guesses []string
	merged := 0
	_, _, err := mend(t, Config{}, protocol.Checkpoint{}, func(recipe protocol.Recipe) string {
		switch {
		case len(recipe.Compiler.CXX) == 0:
			return threeGuesses
		case slices.Contains(recipe.Compiler.C, "-fcommon"):
			merged++
		default:
			guesses = append(guesses, recipe.Compiler.CXX[0])
		}
		return needsCommon
	})
	if err != nil || len(slices.Compact(guesses)) <= maxFutile || merged != maxFutile {
		t.Errorf("-fcommon was built %d times after %v: %v", merged, guesses, err)
	}
}

// differingBench builds a program that always differs from its twin.
type differingBench struct{ scriptedBench }

func (b *differingBench) Build(_ context.Context, recipe protocol.Recipe) (Trial, error) {
	b.builds++
	failure := &protocol.Failure{Cause: protocol.CauseBehavesDifferently, Message: "prog: SIGSEGV on riscv64, but exit 0 on amd64"}
	return Trial{Step: len(recipe.Steps), Failure: failure, Faults: []string{"prog"}}, nil
}

func TestRepairsOfADifferenceLeaveTimeToKeepTheOutputs(t *testing.T) {
	const build = time.Minute
	for limit, stopsEarly := range map[time.Duration]bool{4 * build: true, time.Hour: false} {
		bench := &differingBench{scriptedBench{source: t.TempDir()}}
		if err := os.WriteFile(filepath.Join(bench.source, "a.c"), []byte("char c; double d;\n"), 0o644); err != nil {
			t.Fatal(err)
		}
		cfg := Config{Workbench: bench, TimeLeft: func() time.Duration { return limit - time.Duration(bench.builds)*build }}
		trial, _ := bench.Build(t.Context(), plainMake)
		outcome, err := Run(t.Context(), cfg, protocol.Checkpoint{Recipe: plainMake}, trial)
		if err != nil || outcome.Trial.Failure.Cause != protocol.CauseBehavesDifferently || (bench.builds == 2) != stopsEarly {
			t.Errorf("with %s there were %d builds: %+v, %v", limit, bench.builds, outcome.Trial.Failure, err)
		}
	}
}
