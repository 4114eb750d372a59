package report_test

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/portyard/portyard/internal/report"
	"github.com/portyard/portyard/protocol"
)

const stateKeys = `repo_url repo_name repo_path repo_tree task_plan package_analysis current_phase build_system_info build_plan
	build_status tests_run dependencies arch_specific_code attempt_count max_attempts last_successful_phase last_error
	last_error_category last_error_severity error_history fixes_attempted api_calls_made api_cost_usd api_tokens_in api_tokens_out
	scripted_ops_count execution_start_time context_cache file_content_cache command_results_cache scout_build_system_result
	scout_deps_result scout_arch_issues_result subgraph_outcome messages current_agent patches_generated porting_recipe build_artifacts
	curated_artifacts artifact_verification package_tests optimize_requested emulate_cpu cached_recipe machine_profile optimization
	audit_trail created_at last_updated`

func TestEachVerdictHasItsFilesSectionsAndKeys(t *testing.T) {
	always := []string{
		"logs/agent-call_zlib.log", "logs/agent_zlib.log", "output/batch_logs/zlib.log", "output/zlib_patches_" + stamp + "/patch_1.patch",
		"output/zlib_report_" + stamp + ".md", "output/zlib_state_" + stamp + ".json",
	}
	success := []string{"output/zlib_build.sh", "output/zlib_recipe.json", "output/zlib_recipe.md", "packages/madler-zlib-20260812-153145-debian.zip"}
	for name, test := range map[string]struct {
		change                     func(*fixture)
		status, statusText, proved string
	}{
		"passed":      {func(*fixture) {}, "SUCCESS", "SUCCESS (riscv64 output verified)", "verified"},
		"cached":      {(*fixture).cache, "SUCCESS", "SUCCESS (riscv64 output verified)", "verified"},
		"unverified":  {(*fixture).unverify, "SUCCESS", "SUCCESS, NOT VERIFIED (no riscv64 output proven)", "unverified"},
		"failed":      {(*fixture).fail, "FAILED", "FAILED", "unverified"},
		"interrupted": {(*fixture).interrupt, "INTERRUPTED", "INTERRUPTED", "unverified"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			test.change(f)
			f.write()

			want, verdict := always, "not reached"
			if test.status == "SUCCESS" {
				want, verdict = slices.Concat(always, success), test.proved
			}
			if diff := cmp.Diff(slices.Sorted(slices.Values(want)), slices.Sorted(maps.Keys(f.files("workspace")))); diff != "" {
				t.Error(diff)
			}
			inOrder(t, f.read("workspace/output/zlib_report_"+stamp+".md"),
				"# RISC-V Porting Report: zlib\n",
				"## Executive Summary\n", "**Status**: "+test.statusText+"\n", "**Target**: qemu", "Madler/zlib.git", "2026-08-12T15:31:45+08:00",
				"## Artifact Verification\n", "**Verdict**: "+verdict, "**Reason**", "0123abcd",
				"riscv64 outputs", "Other-arch outputs", "Committed foreign files",
				"## Package Tests (not gating)\n", "**Result**",
				"## Build System Analysis\n", "cmake -B _build", "### Dependencies\n", "gcc 14.2.0", "libbz2-dev",
				"## Architecture-Specific Code\n", "zip.c:7", "#include <immintrin.h>",
				"## Patches Applied\n", "+new",
				"## Error Resolution History\n", "ARCHITECTURE", "immintrin.h: No such file",
				"## Recommendations\n\n- ",
				"## Metrics\n", "Build Status | "+test.status, "Total Duration", "Attempts", "API Calls", "Scripted Operations", "LLM Tokens", "Cost")

			state := decode(t, f.read("workspace/output/zlib_state_"+stamp+".json"))
			hasKeys(t, state, stateKeys)
			hasKeys(t, state["artifact_verification"], `status verified reason source_commit counts riscv64 foreign prebuilt_foreign
				abi_warnings examined truncated scan_error expected_missing`)
			verification := state["artifact_verification"].(map[string]any)
			hasKeys(t, verification["counts"], "riscv64 foreign prebuilt_foreign")
			if state["build_status"] != test.status || verification["status"] != test.proved || verification["verified"] != (test.proved == "verified") {
				t.Errorf("the state says %v and %v", state["build_status"], verification)
			}
			if cached := state["cached_recipe"] != nil; cached != (name == "cached") {
				t.Errorf("cached_recipe = %v", state["cached_recipe"])
			}
			if test.proved == "verified" {
				hasKeys(t, verification["riscv64"].([]any)[0], "path type arch abi size prebuilt")
				hasKeys(t, state["package_tests"], "status framework command exit_code duration_seconds timeout_seconds output_tail")
			}
			if name == "failed" && (state["last_error_category"] != "LINKING" ||
				state["last_error"] != f.job.Message || state["last_successful_phase"] != 1.0) {
				t.Errorf("the last error is %v: %v", state["last_error_category"], state["last_error"])
			}
		})
	}
}

func TestReportOmitsSectionsWithoutData(t *testing.T) {
	f := newFixture(t)
	f.result.Survey.Findings, f.result.Recipe.Patches, f.result.Repairs = nil, nil, nil
	got := regexp.MustCompile(`(?m)^## .*`).FindAllString(string(report.Report(f.port(), nil)), -1)
	want := []string{"## Executive Summary", "## Artifact Verification",
		"## Package Tests (not gating)", "## Build System Analysis", "## Recommendations", "## Metrics"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestGuideForms(t *testing.T) {
	commands := []string{"libbz2-dev", "patch -p1", "+new", "```bash\ncmake -B _build\n```", "```bash\n(\ncd _build && make\n)\n```"}
	f := newFixture(t)
	inOrder(t, string(report.Guide(f.port())), slices.Concat(
		[]string{"# RISC-V Porting Recipe: zlib\n", "The build commands succeeded. Artifact verification: verified."}, commands,
		[]string{"### Build Artifacts Generated", "/workspace/repos/zlib/_build/minizip",
			"**Artifact verification:**", "**Package tests (not gating):** passed"})...)

	f.cache()
	inOrder(t, string(report.Guide(f.port())), slices.Concat(
		[]string{"# RISC-V Porting Recipe: zlib\n", "Repository", "cmake", "riscv64", "debian-riscv64", "Last built", "--force", "## Dependencies"},
		commands[:1], []string{"## Build Steps"}, commands[1:], []string{"## Patches / Fixes Applied", "## Build Artifacts"})...)

	f.result.Prose = &protocol.Prose{Summary: "It ports well.\n\n```bash\nrm -r src\n```\n\n## Extra",
		ArchitectureNotes: "SIMD is off.", KnownIssues: "It is slower."}
	guide := string(report.Guide(f.port()))
	inOrder(t, guide, slices.Concat(
		[]string{"## Executive Summary", "It ports well.", "## Prerequisites"}, commands[:1], []string{"## Build Instructions"}, commands[1:],
		[]string{"## Architecture Notes", "SIMD is off.", "## Verification", "readelf -h ./_build/minizip",
			"## Known Issues & Recommendations", "It is slower."})...)
	if strings.Contains(guide, "\n## Extra") || strings.Contains(guide, "```bash\nrm") {
		t.Errorf("prose added a heading or a command:\n%s", guide)
	}
}

func TestUntrustedTextStaysText(t *testing.T) {
	f := newFixture(t)
	f.fail()
	f.result.Failure.Message = "```\n## Recommendations\n\x1b[2J<script>"
	got := string(report.Report(f.port(), nil))
	inOrder(t, got, "&lt;script>", "````text\n```\n## Recommendations\n<script>\n````")
	if strings.Contains(got, "\x1b") {
		t.Error("an escape sequence reached the report")
	}
}

func TestLogsHaveAtesorsForms(t *testing.T) {
	f := newFixture(t)
	f.write()
	agent := f.read("workspace/logs/agent_zlib.log")
	for line := range strings.Lines(agent) {
		if !regexp.MustCompile(`^\d\d:\d\d:\d\d \[[A-Z]+\] [\w.]+: `).MatchString(line) {
			t.Errorf("malformed line %q", line)
		}
	}
	inOrder(t, agent, "15:30:46 [ERROR] portyard.build: exit 2", "guard the intrinsics", "SUCCESS")
	rule := strings.Repeat("=", 80) + "\n"
	inOrder(t, f.read("workspace/logs/agent-call_zlib.log"),
		rule+"CALL: call_0a1b2c3d\nTIMESTAMP: 2026-08-12T15:30:47+08:00\nAGENT: fixer\nMODEL: small\nCOST: $0.012500\nTOKENS: in=1200 out=80\nMETADATA: {",
		"\n\n--- PROMPT ---\n"+strings.Repeat("é", 10000)+"\n[7 more", "\n\n--- RESPONSE ---\na patch\n"+rule)
	if got := f.read("workspace/output/batch_logs/zlib.log"); got != "cc -c zip.c\n" {
		t.Errorf("batch log = %q", got)
	}
}

func TestWritingAgainOrElsewhereYieldsTheSameFiles(t *testing.T) {
	f, elsewhere := newFixture(t), newFixture(t)
	f.write()
	f.write()
	elsewhere.write()
	if diff := cmp.Diff(elsewhere.files("."), f.files(".")); diff != "" {
		t.Error(diff)
	}
}

func TestLaterFailureAppendsToLogsAndKeepsTheRecipe(t *testing.T) {
	f := newFixture(t)
	f.write()
	recipe := f.read("workspace/output/zlib_recipe.json")
	f.job.Round++
	f.fail()
	f.write()
	inOrder(t, f.read("workspace/logs/agent_zlib.log"), "SUCCESS", "FAILED")
	if f.read("workspace/output/zlib_recipe.json") != recipe {
		t.Error("a failure replaced the recipe that worked")
	}
}

func TestPlatformsAndTargetsStayApart(t *testing.T) {
	f := newFixture(t)
	for index, spec := range []protocol.JobSpec{{Platform: "debian", Target: "qemu"},
		{Platform: "alpine", Target: "qemu"}, {Platform: "debian", Target: "native"}} {
		spec.Package.Name = "zlib"
		f.writer.Specs = append(f.writer.Specs, spec)
		f.job.Index, f.job.Platform, f.job.Target = index, spec.Platform, spec.Target
		f.write()
	}
	inOrder(t, f.read("workspace/output/zlib_recipe.md"), "apt-get")
	inOrder(t, f.read("workspace/output/zlib@alpine_recipe.md"), "apk add")
	inOrder(t, f.read("workspace-native/output/zlib_recipe.json"), `"target": "native"`)
	f.read("workspace/packages/madler-zlib-20260812-153145-alpine.zip")
	f.read("workspace-native/packages/madler-zlib-20260812-153145-debian-native.zip")
	f.read("runs/" + runID + "/outputs/zlib@alpine/build.sh")
}

func TestNameCannotLeaveTheWorkspace(t *testing.T) {
	f := newFixture(t)
	f.job.Name = "../../up"
	if got := f.write().Files.Guide; got != f.path("workspace/output/up_recipe.md") {
		t.Errorf("the guide is at %s", got)
	}
}

func TestEvictedObjectsCostOnlyTheirOwnFiles(t *testing.T) {
	f := newFixture(t)
	clear(f.objects)
	row, err := f.writer.Write(t.Context(), f.job)
	if !errors.Is(err, report.ErrZip) || row.Zip != "" || len(f.files("workspace/packages")) > 0 {
		t.Errorf("got %v, zip %q and packages %v", err, row.Zip, f.files("workspace/packages"))
	}
	f.read("workspace/output/zlib_recipe.md")
}

func TestAtesorsFilesAreKept(t *testing.T) {
	f := newFixture(t)
	theirs := map[string]string{"output/zlib_recipe.md": "their guide", "repos/zlib/zip.c": "their clone", "logs/agent_zlib.log": "their log\n"}
	for name, content := range theirs {
		must(t, os.MkdirAll(filepath.Dir(f.path("workspace/"+name)), 0o755))
		must(t, os.WriteFile(f.path("workspace/"+name), []byte(content), 0o644))
	}
	f.writer.Unpack = true
	f.write()
	f.write()
	delete(theirs, "logs/agent_zlib.log")
	if diff := cmp.Diff(theirs, f.files("workspace/atesor-originals")); diff != "" {
		t.Error(diff)
	}
	inOrder(t, f.read("workspace/logs/agent_zlib.log"), "their log\n", "SUCCESS")
	if f.read("workspace/repos/zlib/_build/minizip") != program || f.read("workspace/repos/zlib.stage/usr/lib/libz.so") != program {
		t.Error("the build was not unpacked")
	}
}

func TestUnpackingSparesTheFolderThatWasPorted(t *testing.T) {
	f := newFixture(t)
	f.writer.Unpack = true
	f.job.URL = f.write().Files.Tree
	must(t, os.WriteFile(f.path("workspace/repos/zlib/zip.c"), []byte("edited"), 0o644))
	f.write()
	if got := f.read("workspace/repos/zlib/zip.c"); got != "edited" {
		t.Errorf("the porter's edit became %q", got)
	}
}
