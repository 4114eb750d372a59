// Package testbed gives tests real sandboxes, source trees and ports.
package testbed

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	agentnode "github.com/portyard/portyard/agent-node"
	"github.com/portyard/portyard/internal/sandbox"
)

// NeedContainers skips the test under -short.
func NeedContainers(t testing.TB) {
	t.Helper()
	if testing.Short() {
		t.Skip("needs real containers")
	}
}

// Sandboxes returns riscv64 sandboxes with the host-speed layer, in a state home of the test's own.
func Sandboxes(t testing.TB) *sandbox.Pool {
	t.Helper()
	NeedContainers(t)
	pool, err := agentnode.Sandboxes(context.WithoutCancel(t.Context()), agentnode.Config{Home: t.TempDir(), Name: "test", Slots: 1})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { pool.Close() })
	return pool
}

// Tree writes files into a new folder. Those that start with #! are executable.
func Tree(t testing.TB, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range files {
		path, mode := filepath.Join(dir, name), os.FileMode(0o644)
		if strings.HasPrefix(text, "#!") {
			mode = 0o755
		}
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), mode); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}
