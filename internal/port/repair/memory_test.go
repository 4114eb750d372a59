package repair

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/portyard/portyard/internal/port/diagnose"
	"github.com/portyard/portyard/internal/port/patch"
	"github.com/portyard/portyard/internal/sandbox"
	"github.com/portyard/portyard/protocol"
)

const oneCall = "void f(void) {\n\told();\n}\n"

func storedPatch(name string, evidence protocol.Evidence, before, after string) protocol.Fix {
	return protocol.Fix{
		Summary: name, Package: name, Evidence: evidence,
		Edit: protocol.Edit{Patches: []protocol.Patch{{Title: name, Diff: patch.FileDiff("a.c", before, after)}}},
	}
}

// reuse offers fixes to a package whose build prints log until passes says otherwise.
func reuse(t *testing.T, log string, passes func(protocol.Recipe) bool, fixes ...protocol.Fix) Outcome {
	t.Helper()
	for i := range fixes {
		fixes[i].Signature = diagnose.Step(log, sandbox.Exit{Code: 2}).Signature
	}
	bench := &scriptedBench{source: t.TempDir(), log: func(recipe protocol.Recipe) string {
		if passes(recipe) {
			return ""
		}
		return log
	}}
	if err := os.WriteFile(filepath.Join(bench.source, "a.c"), []byte(oneCall), 0o644); err != nil {
		t.Fatal(err)
	}
	trial, _ := bench.Build(t.Context(), plainMake)
	cfg := Config{Name: "demo", Workbench: bench, Fixes: func(context.Context, string) ([]protocol.Fix, error) { return fixes, nil }}
	outcome, err := Run(t.Context(), cfg, protocol.Checkpoint{Recipe: plainMake}, trial)
	if err != nil {
		t.Fatal(err)
	}
	return outcome
}

func TestStoredFixesAreTriedByEvidenceAndOnlyIfTheyApply(t *testing.T) {
	calling := func(name string) string { return strings.Replace(oneCall, "old", name, 1) }
	outcome := reuse(t, needsPerson, func(r protocol.Recipe) bool { return len(r.Patches) == 1 && r.Patches[0].Title == "unproven" },
		storedPatch("runs", protocol.EvidenceRuns, oneCall, calling("b")),
		storedPatch("tested", protocol.EvidenceTests, oneCall, calling("a")),
		storedPatch("unproven", "", oneCall, calling("c")),
		storedPatch("lazy", protocol.EvidenceTests, oneCall, "void f(void) {\n}\n"),
		storedPatch("elsewhere", protocol.EvidenceTests, calling("x"), calling("y")),
		storedPatch("elsewhere too", protocol.EvidenceTests, calling("x"), calling("z")))
	var tried []string
	for _, repair := range outcome.Repairs {
		tried = append(tried, repair.Summary)
	}
	want := []string{"tested (learned from tested)", "runs (learned from runs)", "unproven (learned from unproven)"}
	if !slices.Equal(tried, want) {
		t.Fatalf("tried %q, want %q", tried, want)
	}
	if p := outcome.Recipe.Patches[0]; p.Origin != protocol.OriginLLM || !strings.Contains(p.Reason, "for the package unproven") {
		t.Errorf("the patch does not say who wrote it for what: %+v", p)
	}
}

func TestAVagueErrorTakesOnlyThePackagesThatItsBuildNames(t *testing.T) {
	outcome := reuse(t, "looking for uuid_generate... no\n"+needsPerson, func(r protocol.Recipe) bool { return len(r.Packages) > 0 },
		protocol.Fix{Package: "other", Edit: protocol.Edit{Packages: []string{"libcurl4-openssl-dev", "uuid-dev", "libgsl-dev"}}})
	if !slices.Equal(outcome.Recipe.Packages, []string{"uuid-dev"}) {
		t.Errorf("the packages are %q, want uuid-dev alone", outcome.Recipe.Packages)
	}
}

func TestOnlyAFixWithEvidenceIsLearned(t *testing.T) {
	for evidence, want := range map[protocol.Evidence]int{protocol.EvidenceLoads: 0, protocol.EvidenceRuns: 1, protocol.EvidenceTests: 1} {
		bench := &scriptedBench{source: t.TempDir(), log: stacked, evidence: evidence}
		trial, _ := bench.Build(t.Context(), plainMake)
		cfg := Config{Workbench: bench, Fixer: setting(new([]Verdict), "right"), MaxAttempts: 1}
		outcome, err := Run(t.Context(), cfg, protocol.Checkpoint{Recipe: plainMake}, trial)
		if err != nil || len(outcome.Learned) != want || want == 1 && outcome.Learned[0].Evidence != evidence {
			t.Errorf("with %s: learned %+v, %v", evidence, outcome.Learned, err)
		}
	}
}

func TestARuleThatTheFixerTookBackIsNotCredited(t *testing.T) {
	fixer := fixerFunc(func(ctx context.Context, session Session) error {
		recipe := session.Problem().Recipe
		recipe.Compiler.C, recipe.Env = nil, map[string]string{"FIX": "right"}
		_, err := session.Propose(ctx, Proposal{Name: "model", Recipe: recipe})
		return err
	})
	outcome, _, err := mend(t, Config{Fixer: fixer, MaxAttempts: 1}, protocol.Checkpoint{}, func(recipe protocol.Recipe) string {
		if recipe.Env != nil {
			return ""
		}
		return stacked(recipe)
	})
	if want := "common-symbols:false libatomic:true model:true"; err != nil || fates(outcome.Repairs) != want {
		t.Errorf("got %s, %v; want %s", fates(outcome.Repairs), err, want)
	}
}
