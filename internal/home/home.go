// Package home finds the state home and names the places in it.
package home

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/portyard/portyard/internal/base/fileutil"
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

// Find returns the state home without creating it. The first of these wins: chosen (the --home
// flag), PORTYARD_HOME, ATESOR_HOME, a .portyard folder in the working directory, /workspace inside
// a container, and the XDG data folder.
func Find(chosen string) (Home, error) {
	root := cmp.Or(chosen, os.Getenv("PORTYARD_HOME"), os.Getenv("ATESOR_HOME"))
	switch {
	case root != "":
	case isFolder(".portyard"):
		root = ".portyard"
	case inContainer() && isFolder(containerRoot):
		root = containerRoot
	default:
		if root = dataFolder("portyard"); root == "" {
			return Home{}, errors.New("there is no home folder to keep state in: pass --home or set PORTYARD_HOME")
		}
	}
	root, err := absolute(root)
	return Home{Root: root}, err
}

// AtesorHomes returns the homes of Atesor whose cache and examples belong in h.
func (h Home) AtesorHomes() []string {
	candidates := []string{h.Root}
	if root := os.Getenv("ATESOR_HOME"); root != "" {
		candidates = append(candidates, root)
	}
	// Only the default home adopts Atesor's default home.
	if usual, err := absolute(dataFolder("portyard")); err == nil && usual == h.Root {
		candidates = append(candidates, dataFolder("atesor-ai"))
	}
	var found []string
	for _, candidate := range candidates {
		root, err := absolute(candidate)
		if err == nil && isFolder(filepath.Join(root, "data")) && !slices.Contains(found, root) {
			found = append(found, root)
		}
	}
	return found
}

// absolute expands the "~" that a .env file leaves in place, and resolves links so that one home has
// one name.
func absolute(path string) (string, error) {
	if path == "~" || strings.HasPrefix(path, "~/") {
		user, err := os.UserHomeDir()
		if err != nil {
			return "", err
		}
		path = user + path[1:]
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return resolveLinks(path), nil
}

func resolveLinks(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	if parent := filepath.Dir(path); parent != path {
		return filepath.Join(resolveLinks(parent), filepath.Base(path))
	}
	return path
}

func dataFolder(program string) string { return xdgFolder("XDG_DATA_HOME", ".local/share", program) }

func configFolder(program string) string { return xdgFolder("XDG_CONFIG_HOME", ".config", program) }

func xdgFolder(variable, fallback, program string) string {
	if base := os.Getenv(variable); filepath.IsAbs(base) {
		return filepath.Join(base, program)
	}
	user, err := os.UserHomeDir()
	if err != nil {
		return ""
	}
	return filepath.Join(user, fallback, program)
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func inContainer() bool {
	return fileutil.Exists("/.dockerenv") || fileutil.Exists("/run/.containerenv")
}
