package engine

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gofrs/flock"
)

// The labels of containers.
const (
	labelHome  = "portyard.home"
	labelNode  = "portyard.node"
	labelOwner = "portyard.owner"
	labelJob   = "portyard.job"
)

const ownersFolder = "boxes"

// owner is a process's claim on its containers and scratch folders. It is a lock, which the kernel
// releases when the process dies.
type owner struct {
	id   string
	dir  string
	lock *flock.Flock
}

func newOwner(cacheDir string) (*owner, error) {
	id := strings.ToLower(rand.Text())
	dir := filepath.Join(cacheDir, ownersFolder, id)
	if err := os.MkdirAll(filepath.Dir(dir), 0o700); err != nil {
		return nil, err
	}
	// The lock comes before the folder, so that no sweep sees the folder unclaimed.
	lock := flock.New(dir + ".lock")
	if err := lock.Lock(); err != nil {
		return nil, err
	}
	return &owner{id: id, dir: dir, lock: lock}, os.Mkdir(dir, 0o700)
}

func (o *owner) release() error {
	return errors.Join(os.RemoveAll(o.dir), os.RemoveAll(o.lock.Path()), o.lock.Close())
}

func (e *Engine) ownerLives(id string) bool {
	lock := flock.New(filepath.Join(e.CacheDir, ownersFolder, filepath.Base(id)+".lock"), flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	free, err := lock.TryRLock()
	return !free && !errors.Is(err, os.ErrNotExist)
}

// InUse reports whether a living process on this machine has containers that use CacheDir.
func (e *Engine) InUse() bool {
	owners, _ := os.ReadDir(filepath.Join(e.CacheDir, ownersFolder)) // absent before the first box
	return slices.ContainsFunc(owners, func(entry os.DirEntry) bool { return entry.IsDir() && e.ownerLives(entry.Name()) })
}

// Sweep removes the containers of this home and node whose process is gone, and dead processes'
// scratch folders. With no Node it sweeps the whole home.
func (e *Engine) Sweep(ctx context.Context) (removed int, err error) {
	if err := e.Connect(ctx); err != nil {
		return 0, err
	}
	format := `{{.Names}} {{.Label "` + labelOwner + `"}}`
	if e.Name == Podman {
		format = `{{.Names}} {{index .Labels "` + labelOwner + `"}}`
	}
	args := []string{"ps", "--all", "--format", format, "--filter", "label=" + labelHome + "=" + labelValue(e.Home)}
	if e.Node != "" {
		args = append(args, "--filter", "label="+labelNode+"="+labelValue(e.Node))
	}
	listing, err := e.Output(ctx, args...)
	if err != nil {
		return 0, err
	}
	var stale []string
	for name, id := range ReadPairs(listing) {
		if !e.ownerLives(id) {
			stale = append(stale, name)
		}
	}
	if len(stale) > 0 {
		if err := e.Remove(ctx, stale...); err != nil {
			return 0, err
		}
	}
	folders, _ := os.ReadDir(filepath.Join(e.CacheDir, ownersFolder)) // absent before the first box
	for _, folder := range folders {
		if dir := filepath.Join(e.CacheDir, ownersFolder, folder.Name()); folder.IsDir() && !e.ownerLives(folder.Name()) {
			// Another sweep may be at it too, and the next one tries again.
			_ = errors.Join(os.RemoveAll(dir), os.Remove(dir+".lock"))
		}
	}
	return len(stale), nil
}

// labelValue keeps a value from reading as a list of filters, or as no filter at all.
func labelValue(value string) string {
	if value == "" {
		return "-"
	}
	return strings.NewReplacer(",", "%2C", `"`, "%22", "=", "%3D").Replace(value)
}
