// Package gorelease fetches the host's builds of Go releases, with which boxes compile for riscv64.
// A release is downloaded in a container that runs no package's code, and boxes see it read-only.
package gorelease

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"go/version"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"time"

	"golang.org/x/mod/module"
	modzip "golang.org/x/mod/zip"

	"github.com/portyard/portyard/internal/base/fileutil"
	"github.com/portyard/portyard/internal/base/trim"
	"github.com/portyard/portyard/internal/sandbox/caches"
	"github.com/portyard/portyard/internal/sandbox/engine"
	"github.com/portyard/portyard/internal/sandbox/images"
	"github.com/portyard/portyard/protocol"
)

const (
	// firstModule is the first release that is published as a module.
	firstModule = "go1.21.0"
	// unusedAge is how long a release that no job wants is kept.
	unusedAge = 30 * 24 * time.Hour
)

var releaseName = regexp.MustCompile(`^go1\.\d{1,3}(?:\.\d{1,3}|rc\d{1,2})$`)

// Valid reports whether name is that of a release that can be asked for, such as go1.26.5.
func Valid(name string) bool {
	return releaseName.MatchString(name) && version.Compare(name, firstModule) >= 0
}

//go:embed go-wrapper
var wrapper string

// Get returns the folder, as boxes see it, of the go command of a Valid release. The platform's Go
// image fetches one that the node lacks.
func Get(ctx context.Context, library *images.Library, on protocol.Platform, name string, progress io.Writer) (string, error) {
	e := library.Engine
	folder := name + "-" + runtime.GOARCH + "-" + engine.ShortDigest(wrapper)[:6]
	dir, inBox := filepath.Join(caches.GoReleases(e.CacheDir), folder), path.Join(caches.GoReleasesMount, folder)
	// The folder's time is its last use, by which caches are trimmed.
	present := func() bool { return os.Chtimes(dir, time.Time{}, time.Now()) == nil }
	if present() {
		return inBox + "/bin", nil
	}
	unlock, err := e.Lock(ctx, dir, func() { e.Tell(progress, "Waiting for %s, which another job is fetching.", name) })
	if err != nil {
		return "", err
	}
	defer unlock()
	if present() {
		return inBox + "/bin", nil
	}
	return inBox + "/bin", e.UnlessJustFailed(ctx, dir, func() error {
		img, err := library.Get(ctx, images.Request{Platform: on, Toolchains: []protocol.Toolchain{protocol.ToolchainGo}, Progress: progress})
		if err != nil {
			return err
		}
		e.Tell(progress, "Fetching %s.", name)
		trim.Unused(filepath.Dir(dir), unusedAge)
		release := module.Version{Path: "golang.org/toolchain", Version: "v0.0.1-" + name + ".linux-" + runtime.GOARCH}
		return install(dir, inBox, release, func(archive io.Writer) error {
			container := img.Container("query")
			container.Flags = []string{"--rm"}
			return e.RunScript(ctx, container, fmt.Sprintf(download, release.Path, release.Version), engine.Process{Stdout: archive})
		})
	})
}

// download prints a module's zip. Go checks this module against its checksum database, whatever GONOSUMDB says.
const download = `export GOMODCACHE=/tmp/modules
cd /tmp && go mod download %[1]s@%[2]s >&2 && exec cat "$GOMODCACHE/cache/download/%[1]s/@v/%[2]s.zip"`

// install unpacks the zip that fetch writes. The folder appears whole, or not at all.
func install(dir, inBox string, release module.Version, fetch func(io.Writer) error) error {
	partial, err := os.MkdirTemp(filepath.Dir(dir), ".partial")
	if err != nil {
		return err
	}
	defer os.RemoveAll(partial)
	archive, root := filepath.Join(partial, "release.zip"), filepath.Join(partial, "go")
	if err := fileutil.ReplaceUnsynced(archive, 0o644, fetch); err != nil {
		return err
	}
	if err := modzip.Unzip(root, release, archive); err != nil {
		return err
	}
	command, host := filepath.Join(root, "bin", "go"), filepath.Join(root, "pkg", "host", "go")
	script := strings.NewReplacer("@GOROOT@", inBox, "@HOST@", runtime.GOARCH).Replace(wrapper)
	err = errors.Join(restore(root), os.MkdirAll(filepath.Dir(host), 0o755), os.Rename(command, host), os.WriteFile(command, []byte(script), 0o755))
	if err != nil {
		return err
	}
	return os.Rename(root, dir)
}

// restore puts back what a module's zip cannot hold: executable bits, and go.mod files below the top.
func restore(root string) error {
	return fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		file := filepath.Join(root, name)
		switch {
		case err != nil || entry.IsDir():
			return err
		case entry.Name() == "_go.mod":
			return os.Rename(file, filepath.Join(filepath.Dir(file), "go.mod"))
		case strings.HasPrefix(name, "bin/") || strings.HasPrefix(name, "pkg/tool/"):
			return os.Chmod(file, 0o555)
		}
		return nil
	})
}
