package workbench

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/portyard/portyard/internal/port/patch"
	"github.com/portyard/portyard/protocol"
)

func TestAPatchedSourceSharesItsUnchangedFiles(t *testing.T) {
	bench := &Bench{Config: Config{Pristine: t.TempDir(), Dir: t.TempDir()}}
	for _, name := range []string{"big", "edited"} {
		if err := os.WriteFile(filepath.Join(bench.Pristine, name), []byte("old\n"), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	dir, err := bench.Source(t.Context(), protocol.Recipe{Patches: []protocol.Patch{{Diff: patch.FileDiff("edited", "old\n", "new\n")}}})
	if err != nil {
		t.Fatal(err)
	}
	original, _ := os.Stat(filepath.Join(bench.Pristine, "big"))
	if shared, _ := os.Stat(filepath.Join(dir, "big")); !os.SameFile(original, shared) {
		t.Error("an unchanged file was copied")
	}
	if text, _ := os.ReadFile(filepath.Join(bench.Pristine, "edited")); string(text) != "old\n" {
		t.Errorf("the pristine file became %q", text)
	}
}
