package atesor_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/portyard/portyard/coordinator"
	"github.com/portyard/portyard/internal/atesor"
	"github.com/portyard/portyard/internal/testing/fleettest"
)

func TestAFileIsImportedOnceAndExportedAgain(t *testing.T) {
	f := fleettest.Start(t, coordinator.Config{})
	path, stamps := filepath.Join(t.TempDir(), atesor.CacheName), t.TempDir()
	const cache = `{"version": "2.0", "packages": {"tool": {"debian-riscv64": {"build_system": "make", "note": "kept"}}}}`
	f.Must(os.WriteFile(path, []byte(cache), 0o644))

	counts, err := atesor.ImportIfChanged(t.Context(), f.Client, path, stamps)
	if want := (atesor.Counts{Packages: 1, Entries: 1, Added: 1}); err != nil || counts == nil || *counts != want {
		t.Fatalf("got %v and %v, want %v", counts, err, want)
	}
	if counts, err := atesor.ImportIfChanged(t.Context(), f.Client, path, stamps); counts != nil || err != nil {
		t.Errorf("an unchanged file was imported again: %v, %v", counts, err)
	}
	exported, err := atesor.Export(t.Context(), f.Client, "")
	if err != nil || !strings.Contains(string(exported), `"note": "kept"`) {
		t.Errorf("the export lacks the imported field (%v):\n%s", err, exported)
	}
}
