// Package home finds the state home and names the places in it.
package home

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/portyard/portyard/protocol"
)

// containerRoot is the state home inside a container.
const containerRoot = "/workspace"

// maxSocketPath is under the kernel's limit of 108 bytes for a Unix socket's address.
const maxSocketPath = 100

// Home is the folder that holds all of Portyard's state but sandbox images.
type Home struct {
	// Root is an absolute path.
	Root string
}

// Store is JetStream's folder. Only one process may open it.
func (h Home) Store() string { return filepath.Join(h.Root, "store") }

// Credentials is the folder of keys and certificates.
func (h Home) Credentials() string { return filepath.Join(h.Root, "credentials") }

// Runs is the folder that holds each run's folder.
func (h Home) Runs() string { return filepath.Join(h.Root, "runs") }

// Run is the folder of one run.
func (h Home) Run(id string) string { return filepath.Join(h.Runs(), id) }

// Runtime holds what can be deleted whenever no Portyard process uses the home.
func (h Home) Runtime() string { return filepath.Join(h.Root, "runtime") }

// Cache is the folder of downloads and other things that can be had again.
func (h Home) Cache() string { return filepath.Join(h.Runtime(), "cache") }

// Temp is the folder for scratch files, on the same disk as the rest.
func (h Home) Temp() string { return filepath.Join(h.Runtime(), "tmp") }

// Workspace is where a target's per-package files go.
func (h Home) Workspace(target protocol.Target) string {
	switch {
	case target == protocol.TargetNative:
		return filepath.Join(h.Root, "workspace-native")
	case h.Root == containerRoot:
		return h.Root
	default:
		return filepath.Join(h.Root, "workspace")
	}
}

// Socket is where the process that owns the store listens. Create makes its folder, which is private.
func (h Home) Socket() string {
	path := filepath.Join(h.Runtime(), "socket", "nats")
	if len(path) <= maxSocketPath {
		return path
	}
	// Not $TMPDIR: every process of this home must arrive at the same path.
	sum := sha256.Sum256([]byte(h.Root))
	return fmt.Sprintf("/tmp/portyard-%d/%x", os.Getuid(), sum[:8])
}

// Create makes the folders that every command counts on.
func (h Home) Create() error {
	for _, dir := range []string{h.Runs(), h.Cache(), h.Temp()} {
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return fmt.Errorf("cannot use %s as the state home (choose another with --home or PORTYARD_HOME): %w", h.Root, err)
		}
	}
	return makePrivate(filepath.Dir(h.Socket()))
}

func makePrivate(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	info, err := os.Lstat(dir)
	if err != nil {
		return err
	}
	if !info.IsDir() || (owner(info) != os.Getuid() && os.Getuid() != 0) {
		return fmt.Errorf("%s is not a folder of your own: remove it, or run as its owner", dir)
	}
	if info.Mode().Perm() == 0o700 {
		return nil
	}
	return os.Chmod(dir, 0o700)
}

func owner(info fs.FileInfo) int { return int(info.Sys().(*syscall.Stat_t).Uid) }

// ShownRun is a run's folder as its user sees it, which differs from Run inside a container.
func (h Home) ShownRun(id string) string {
	if root := os.Getenv("PORTYARD_HOST_RUNS_ROOT"); root != "" {
		return filepath.Join(root, id)
	}
	return h.Run(id)
}
