package report_test

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/portyard/portyard/internal/report"
	"github.com/portyard/portyard/protocol"
)

// writeNight writes the fixture's job as that of a run some days later, and returns its row.
func (f *fixture) writeNight(days int) report.Row {
	run := protocol.Run{ID: started.AddDate(0, 0, days).Format("20060102-150405-0700") + "-n-ab12"}
	run.Manifest.Name = "manifest"
	f.writer.Run, f.job.Run, f.job.ID, f.job.FinishedAt = run.ID, run.ID, run.ID+".0", ended.AddDate(0, 0, days)
	row := f.write()
	must(f.T, f.writer.Checkpoint(run, []protocol.JobRecord{f.job}))
	return row
}

func TestAnUnchangedPackageIsZippedOnce(t *testing.T) {
	f := newFixture(t)
	f.job.Result = &protocol.Object{SHA256: "first"}
	first := f.writeNight(0).Zip
	f.job.Cached = true
	if again := f.writeNight(1).Zip; again != first {
		t.Errorf("a cache hit was zipped again, as %s", again)
	}
	if row, err := f.writer.Describe(t.Context(), f.job); err != nil || row.Zip != first {
		t.Errorf("the hit's zip is described as %q: %v", row.Zip, err)
	}
	f.job.Result = &protocol.Object{SHA256: "second"}
	other := f.writeNight(2).Zip
	if other == first {
		t.Error("a hit on another build got the first one's zip")
	}
	must(t, os.Remove(other))
	unzip(t, f.writeNight(3).Zip)
}

func TestPruneFilesRemovesOnlyWhatExpiredRunsWrote(t *testing.T) {
	f := newFixture(t)
	f.job.Result = &protocol.Object{SHA256: "first"}
	f.writeNight(0)
	f.job.Result = &protocol.Object{SHA256: "second"}
	f.writeNight(1)
	f.job.Cached = true
	f.writeNight(2)
	foreign := []string{"runs/atesor/session.json", "workspace/output/zlib_report_20250101_000000.md", "workspace/packages/own.zip"}
	for _, name := range foreign {
		must(t, os.MkdirAll(filepath.Dir(f.path(name)), 0o755))
		must(t, os.WriteFile(f.path(name), []byte(`{"session_id": "atesor"}`), 0o644))
	}
	removed, err := report.PruneFiles(f.writer.Home, func(run string, _ time.Time) bool { return run != f.writer.Run })
	if err != nil || removed != 2 {
		t.Fatalf("it removed %d folders, want 2: %v", removed, err)
	}
	dated := slices.DeleteFunc(slices.Sorted(maps.Keys(f.files("workspace"))), func(name string) bool {
		return !strings.Contains(name, "2026")
	})
	want := []string{
		"output/zlib_patches_20260814_073145/patch_1.patch", "output/zlib_report_20260814_073145.md",
		"output/zlib_state_20260814_073145.json", "packages/madler-zlib-20260813-073145-debian.zip",
	}
	if diff := cmp.Diff(want, dated); diff != "" {
		t.Errorf("the workspace's dated files (-want +got):\n%s", diff)
	}
	for _, name := range append(foreign, "workspace/output/zlib_recipe.md", "runs/"+f.writer.Run+"/session.json") {
		f.read(name)
	}
}

func TestOutputsWhoseNamesAreNotUTF8AreZipped(t *testing.T) {
	f := newFixture(t)
	files := slices.Clone(builtFiles)
	// A stored result is JSON, in which both names read alike.
	for _, name := range []string{"caf\xe9", "caf\xea"} {
		files = append(files, entry{name: "tree/" + name, content: program + name, mode: 0o755})
		f.result.Verification.RISCV64 = append(f.result.Verification.RISCV64,
			protocol.Artifact{Path: "tree/caf\uFFFD", SHA256: sum(program + name)})
	}
	f.objects["outputs"] = packed(t, files...)
	contents, _ := unzip(t, f.write().Zip)
	for _, name := range []string{"caf\xe9", "caf\xea"} {
		if contents["zlib/"+name] != program+name {
			t.Errorf("the zip lacks %q", name)
		}
	}
}
