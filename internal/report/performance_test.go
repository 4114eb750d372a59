package report_test

import (
	"slices"
	"testing"

	"github.com/portyard/portyard/protocol"
)

func TestPerformanceModeOutputs(t *testing.T) {
	f := newFixture(t)
	f.job.Target = protocol.TargetNative
	f.objects["outputs"] = packed(t, append(slices.Clone(builtFiles), entry{name: "optimized/_build/minizip", content: "tuned", mode: 0o755})...)
	f.result.Machine = &protocol.Machine{Kind: protocol.TargetNative, Label: "rv64gc+zba", CoreName: "sifive-u74", Misaligned: protocol.MisalignedSlow}
	f.result.Optimization = &protocol.Optimization{
		Status: protocol.OptimizationAccepted, Headline: "YES: 9% faster", Reason: "confirmed twice", Kind: protocol.TargetNative,
		Language: "c", DurationSeconds: 90, BudgetSeconds: 3600, Warnings: []string{"the governor is ondemand"}, Notes: []string{"no clang"},
		Package:  &protocol.PackageProfile{Kind: "program", BuildSystem: "cmake", Programs: []string{"minizip"}},
		Baseline: &protocol.BaselineBuild{BuildSeconds: 12, SameCode: 2, Artifacts: 3},
		Workload: &protocol.Workload{Mode: "harness", Description: "compress text", Origin: "optimizer agent", Files: map[string]string{"h.c": "int main;"}},
		Variants: []protocol.VariantResult{{
			Variant: protocol.Variant{ID: "tune1", Label: "isa", Technique: "extensions", Compiler: "gcc", Flags: []string{"-march=rv64gc_zba"}},
			Verdict: protocol.VerdictAccepted, Ratio: new(0.91), Measurement: &protocol.Measurement{Ratio: 0.91, Low: 0.9, High: 0.92},
		}},
		Accepted: new("tune1"), AcceptedLabel: "isa", AcceptedRatio: 0.91, AcceptedArtifacts: []string{"_build/minizip"},
	}
	contents, _ := unzip(t, f.write().Zip)

	inOrder(t, f.read("workspace-native/output/zlib_report_"+stamp+".md"),
		"## Package Tests", "## Machine Profile\n\n```", "rv64gc+zba", "## Performance Mode (--optimize)", "**Optimized**: YES: 9% faster",
		"**Result**: accepted; confirmed twice", "**Machine**: native; rv64gc+zba; core sifive-u74; misaligned access slow", "**Package**: program; c; cmake",
		"**Baseline**: built in 12s; 2 of 3", "**Workload**: compress text", "**Duration**", "**Optimized artifacts**: _build/minizip",
		"| Tune | Technique | Settings | Result | Time ratio (95% CI) | Details |", "`gcc -march=rv64gc_zba` | accepted | 0.910 (0.900 to 0.920)",
		"### Warnings", "### Notes", "### Workload source: h.c", "int main;", "below 1 is faster", "## Build System Analysis")
	if f.read("workspace-native/repos/zlib.opt/accepted/_build/minizip") != "tuned" || contents["optimized/_build/minizip"] != "tuned" {
		t.Error("the tuned program is missing")
	}
	state := decode(t, f.read("workspace-native/output/zlib_state_"+stamp+".json"))
	hasKeys(t, state["optimization"], "status headline variants accepted")
	hasKeys(t, state["machine_profile"], "kind extensions core_name")

	manifest := decode(t, contents["manifest.json"])
	hasKeys(t, manifest["machine"], "kind emulated_cpu label extensions vlen core_name misaligned kernel libc")
	hasKeys(t, manifest["optimization"], "status kind reason workload workload_mode workload_origin accepted accepted_label accepted_ratio")
	record := manifest["optimization"].(map[string]any)
	hasKeys(t, record["accepted_variant"], "compiler flags")
	hasKeys(t, record["variants"].([]any)[0], "vid label technique verdict ratio")
	if artifact := record["artifacts"].([]any)[0].(map[string]any); manifest["schema_version"] != 3.0 ||
		state["optimize_requested"] != true || artifact["sha256"] != sum("tuned") {
		t.Errorf("the manifest is %v", manifest)
	}
}
