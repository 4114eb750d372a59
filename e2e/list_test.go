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

	"github.com/portyard/portyard/internal/port/llm/llmtest"
	"github.com/portyard/portyard/internal/report"
	"github.com/portyard/portyard/internal/testing/testbed"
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
	u.env = append(u.env, "PORTYARD_LOCAL_UTC_OFFSET=+0800")
	const verified = "SUCCESS (riscv64 output verified)"
	var repaired, whole report.Summary

	u.step("a model repairs a package", func(u *user) {
		model := llmtest.New(u.T, llmtest.Say(addLanes).Expecting("LANES"), llmtest.Say(prose))
		u.env = append(u.env, model.Env()...)
		repaired = u.run(0, "run", "list.json", "--only", "mended,parked", "--package", "--json").summary()
		u.contains(repaired.Run, "+0800-list-")
		mended := u.row(repaired, "mended")
		if mended.Attempts != 1 || len(mended.Phases) == 0 || mended.Node == "" {
			u.Errorf("got %d attempts, the phases %v and the node %q; want one attempt, with phases and a node",
				mended.Attempts, mended.Phases, mended.Node)
		}
		checkPortFiles(u, mended, verified)
		u.contains(u.read("home/workspace/logs/agent-call_mended.log"), "AGENT: fixer", "Use one lane")
		u.contains(u.read(mended.Files.Guide), "## Executive Summary", "It needed a lane count.", "+enum { LANES = 1 };")
	})
	u.step("git applies its patches", func(u *user) { checkSeries(u, repaired.Run) })
	u.step("fetch writes the same files as the run", func(u *user) {
		u.run(0, "fetch", repaired.Run, "--output", "elsewhere")
		if diff := cmp.Diff(u.files("home/workspace"), u.files("elsewhere/workspace")); diff != "" {
			u.Errorf("-run +fetch:\n%s", diff)
		}
	})
	u.step("each package of the list gets its verdict and files", func(u *user) {
		whole = u.run(1, "run", "list.json", "--package", "--json", "--no-llm").summary()
		want := map[string]string{
			"gone": "FAIL bad-source", "corrupt": "FAIL bad-source", "swapped": "FAIL checksum-mismatch", "parked": "SKIPPED parked",
			"mended": "PASS cached", "idle": "UNVERIFIED no-output", "broken": "FAIL compile-error",
		}
		if diff := cmp.Diff(want, verdicts(whole)); diff != "" {
			u.Fatal(diff)
		}
		checkPortFiles(u, u.row(whole, "gone"), "FAILED")
		checkPortFiles(u, u.row(whole, "mended"), verified)
		checkPortFiles(u, u.row(whole, "idle"), "SUCCESS, NOT VERIFIED")
		checkPortFiles(u, u.row(whole, "broken"), "FAILED")
	})
	u.step("the run's folder has its summaries", func(u *user) {
		folder := u.files(whole.Folder)
		u.contains(strings.Join(slices.Collect(maps.Keys(folder)), " "),
			"session.json", "trace.jsonl", "trajectories/broken@debian.jsonl", "summary.md", "summary.json")
		u.contains(folder["junit.xml"], `tests="7" failures="5"`)
		u.contains(folder["engine.log"], "broken@debian: FAIL compile-error")
	})
	u.step("status, logs and runs show it", func(u *user) {
		u.contains(u.run(0, "status").stdout.String(), "bad-source (2)", "404", "1 passed (1 cached), 4 failed, 1 unverified, 1 parked")
		u.contains(u.run(0, "logs", "latest", "broken").stdout.String(), "this is not C")
		u.contains(u.run(0, "runs").stdout.String(), repaired.Run, whole.Run, " +0800")
		status := u.run(0, "status", whole.Run, "--json").summary()
		if got, want := u.row(status, "mended").Zip, u.row(whole, "mended").Zip; got != want {
			u.Errorf("status gives the zip %q, want %q", got, want)
		}
	})
	u.step("resuming an ended run builds nothing", func(u *user) {
		resumed := u.run(1, "run", "--resume", "--json")
		u.contains(resumed.stderr.String(), "Run "+whole.Run+" has ended already")
		if diff := cmp.Diff(verdicts(whole), verdicts(resumed.summary())); diff != "" {
			u.Error(diff)
		}
	})
	// There is no model now, so only the stored recipe can pass.
	for _, change := range []struct{ name, file, content string }{
		{"a new expect", "list.json", list(`"tool"`)},
		{"a changed source", "mended/NEWS", "release 2\n"},
	} {
		u.step(change.name+" is rebuilt with the stored recipe", func(u *user) {
			u.write(change.file, change.content)
			again := u.row(u.run(0, "run", "list.json", "--only", "mended", "--json").summary(), "mended")
			if again.Cached || again.Attempts != 0 {
				u.Errorf("cached = %t after %d attempts, want a new build with none", again.Cached, again.Attempts)
			}
		})
	}
	u.step("the recipe is exported", func(u *user) {
		u.contains(u.run(0, "cache", "export").stdout.String(), `"debian-riscv64"`, `"recipe_markdown"`, "/workspace/repos/mended/tool")
	})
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
