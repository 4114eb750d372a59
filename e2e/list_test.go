package e2e_test

import (
	"archive/zip"
	"bytes"
	"debug/elf"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/portyard/portyard/internal/llm/llmtest"
	"github.com/portyard/portyard/internal/report"
	"github.com/portyard/portyard/internal/testbed"
)

const (
	needsLanes = "int main(void) { return LANES - 1; }\n"
	addLanes   = `{"edit": {"summary": "Use one lane", "reason": "Only x86 had a count.",
		"files": [{"path": "main.c", "search": "int main", "replace": "enum { LANES = 1 };\nint main"}]}}`
	prose = `{"summary": "It needed a lane count."}`
)

func TestListFromFirstRunToRebuild(t *testing.T) {
	testbed.NeedContainers(t)
	t.Parallel()
	missing := httptest.NewServer(http.NotFoundHandler())
	defer missing.Close()
	list := func(expect string) string {
		return fmt.Sprintf(`{"$schema_version": 1, "packages": [
			{"name": "gone", "url": "%s/gone.tar.gz"}, {"name": "corrupt", "url": "corrupt.tar.gz"},
			{"name": "swapped", "url": "corrupt.tar.gz", "sha256": "%064d"}, {"name": "parked", "url": "idle", "skip": "later"},
			{"name": "mended", "url": "mended", "expect": [%s]}, {"name": "idle", "url": "idle"},
			{"name": "broken", "url": "broken", "max_attempts": 1}]}`, missing.URL, 1, expect)
	}
	u := newUser(t, map[string]string{
		"list.json": list(""), "corrupt.tar.gz": "\x1f\x8b\x08 and no more",
		"mended/Makefile": makefile, "mended/main.c": needsLanes,
		"idle/Makefile":   "all:\n\ttrue\n",
		"broken/Makefile": makefile, "broken/main.c": "this is not C\n",
	})
	model := llmtest.New(t, llmtest.Say(addLanes).Expecting("LANES"), llmtest.Say(prose))
	u.env = append(u.env, "PORTYARD_LOCAL_UTC_OFFSET=+0800")
	plainEnv := u.env
	u.env = append(slices.Clip(u.env), model.Env()...)
	repaired := u.run(0, "run", "list.json", "--only", "mended,parked", "--package", "--json").summary()
	u.env = plainEnv
	mended := repaired.Results[1]
	if !strings.Contains(repaired.Run, "+0800-list-") || mended.Attempts != 1 || len(mended.Phases) == 0 || mended.Node == "" {
		t.Errorf("the first run is %+v", repaired)
	}
	checkPortFiles(u, mended, "SUCCESS (riscv64 output verified)")
	u.contains(u.read("home/workspace/logs/agent-call_mended.log"), "AGENT: fixer", "Use one lane")
	u.contains(u.read(mended.Files.Guide), "## Executive Summary", "It needed a lane count.", "+enum { LANES = 1 };")
	checkSeries(u, repaired.Run)

	u.run(0, "fetch", repaired.Run, "--output", "elsewhere")
	if diff := cmp.Diff(u.files("home/workspace"), u.files("elsewhere/workspace")); diff != "" {
		t.Errorf("fetch wrote other files than the run:\n%s", diff)
	}

	whole := u.run(1, "run", "list.json", "--package", "--json", "--no-llm").summary()
	want := map[string]string{
		"gone": "FAIL bad-source", "corrupt": "FAIL bad-source", "swapped": "FAIL checksum-mismatch", "parked": "SKIPPED parked",
		"mended": "PASS cached", "idle": "UNVERIFIED no-output", "broken": "FAIL compile-error",
	}
	if diff := cmp.Diff(want, verdicts(whole)); diff != "" {
		t.Fatal(diff)
	}
	checkPortFiles(u, whole.Results[0], "FAILED")
	checkPortFiles(u, whole.Results[4], "SUCCESS (riscv64 output verified)")
	checkPortFiles(u, whole.Results[5], "SUCCESS, NOT VERIFIED")
	checkPortFiles(u, whole.Results[6], "FAILED")
	folder := u.files(whole.Folder)
	u.contains(strings.Join(slices.Collect(maps.Keys(folder)), " "), "session.json", "trace.jsonl", "trajectories/broken@debian.jsonl", "summary.md", "summary.json")
	u.contains(folder["junit.xml"], `tests="7" failures="5"`)
	u.contains(folder["engine.log"], "broken@debian: FAIL compile-error")
	u.contains(u.run(0, "status").stdout.String(), "bad-source (2)", "404", "1 passed (1 cached), 4 failed, 1 unverified, 1 parked")
	u.contains(u.run(0, "logs", "latest", "broken").stdout.String(), "this is not C")
	u.contains(u.run(0, "runs").stdout.String(), repaired.Run, whole.Run, " +0800")
	if status := u.run(0, "status", whole.Run, "--json").summary(); status.Results[4].Zip != whole.Results[4].Zip {
		t.Errorf("status gives the zip %q", status.Results[4].Zip)
	}

	// There is no model now, so only the stored recipe can pass.
	for what, change := range map[string]func(){
		"a new expect":     func() { u.write("list.json", list(`"tool"`)) },
		"a changed source": func() { u.write("mended/NEWS", "release 2\n") },
	} {
		change()
		if again := u.run(0, "run", "list.json", "--only", "mended", "--json").summary().Results[0]; again.Cached || again.Attempts != 0 {
			t.Errorf("after %s: %+v", what, again)
		}
	}
	u.contains(u.run(0, "cache", "export").stdout.String(), `"debian-riscv64"`, `"recipe_markdown"`, "/workspace/repos/mended/tool")
}

func checkPortFiles(u *user, row report.Row, status string) {
	u.Helper()
	u.contains(u.read(row.Files.Report), "# RISC-V Porting Report: "+row.Name, "**Status**: "+status, "## Recommendations")
	u.contains(u.read(row.Files.State), `"artifact_verification"`)
	u.contains(u.read("home/workspace/logs/agent_"+row.Name+".log"), status)
	u.read("home/workspace/output/batch_logs/" + row.Name + ".log")
	if built := status != "FAILED"; built != filepath.IsAbs(row.Zip) || built != (row.Files.Guide != "") {
		u.Fatalf("%s has the zip %q and the guide %q", row.Name, row.Zip, row.Files.Guide)
	}
	if row.Status != "PASS" {
		return
	}
	packaged, err := zip.OpenReader(row.Zip)
	u.must(err)
	defer func() { u.must(packaged.Close()) }()
	index := slices.IndexFunc(packaged.File, func(file *zip.File) bool { return file.Name == row.Name+"/tool" })
	if index < 0 || packaged.File[index].Mode()&0o100 == 0 {
		u.Fatalf("%s lacks an executable tool", row.Zip)
	}
	content, err := fs.ReadFile(packaged, row.Name+"/tool")
	u.must(err)
	if program, err := elf.NewFile(bytes.NewReader(content)); err != nil || program.Machine != elf.EM_RISCV {
		u.Errorf("the zipped tool is no RISC-V program: %v", err)
	}
}

func checkSeries(u *user, run string) {
	u.Helper()
	u.write("upstream/main.c", needsLanes)
	git := exec.Command("sh", "-ec", `git() { command git -c user.name=T -c user.email=t@example.org -c commit.gpgsign=false "$@"; }
		git init -q; git add .; git commit -qm start; git am; git log -1`)
	git.Dir, git.Stdin = u.path("upstream"), strings.NewReader(u.run(0, "patches", run, "mended").stdout.String())
	log, err := git.CombinedOutput()
	if err != nil {
		u.Fatalf("%v\n%s", err, log)
	}
	u.contains(string(log), "Use one lane", "Only x86 had a count.", "undeclared", "Origin: LLM")
	u.contains(u.read("upstream/main.c"), "enum { LANES = 1 };")
}
