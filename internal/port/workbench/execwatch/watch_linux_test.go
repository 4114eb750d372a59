package execwatch

import (
	"os"
	"path/filepath"
	"testing"
)

func TestANodeWithoutRootSeesAProgramBeingWritten(t *testing.T) {
	program, err := os.ReadFile("/bin/true")
	if err != nil || len(hostMachines) == 0 {
		t.Skip("needs /bin/true on a machine that emulates")
	}
	dir := t.TempDir()
	w := watchWrites(nil, dir, "/workspace")
	defer w.Close()
	write := func(name string, content []byte, mode os.FileMode) {
		name = filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(name, content, mode); err != nil {
			t.Fatal(err)
		}
	}
	write("data", program, 0o644)
	write("script", []byte("#!/bin/sh\n"), 0o755)
	if got := w.First(); got != "" {
		t.Fatalf("after a script and a file that is only data, it saw %q", got)
	}
	write("new/folder/tool", program, 0o755)
	if got, want := w.First(), "/workspace/new/folder/tool"; got != want {
		t.Errorf("it saw %q, want %q", got, want)
	}
}
