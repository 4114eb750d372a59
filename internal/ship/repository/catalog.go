package repository

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/portyard/portyard/internal/base/fileutil"
	"github.com/portyard/portyard/internal/base/usage"
	"github.com/portyard/portyard/internal/ship"
	"github.com/portyard/portyard/protocol"
)

const (
	catalogFile = "portyard.json"
	poolFolder  = "pool"
)

// catalog is the truth about a repository. Every index is rendered from it.
type catalog struct {
	Version int `json:"version"`
	// Key is the fingerprint of the key that signs it.
	Key string `json:"key"`
	// Releases are in the order of their publishing, which for one package is that of its versions.
	Releases []release `json:"releases"`
}

// release is one version of a package on one platform.
type release struct {
	ship.Identity
	Platform protocol.Platform `json:"platform"`
	Summary  string            `json:"summary"`
	Licence  string            `json:"license,omitempty"`
	Evidence protocol.Evidence `json:"evidence,omitempty"`
	// Digest is that of its protocol.Contents.
	Digest string `json:"digest,omitempty"`
	// Inputs digests all that it was rendered from, and PassedAt is when the last job that gave it ended.
	Inputs   string            `json:"inputs"`
	PassedAt time.Time         `json:"passed_at"`
	Objects  []protocol.Object `json:"objects"`
	Files    []file            `json:"files"`
}

// file is a file of the pool.
type file struct {
	Path   string `json:"path"`
	Format string `json:"format"`
	SHA256 string `json:"sha256"`
	Size   int64  `json:"size"`
	// Control is a .deb's control paragraph.
	Control string `json:"control,omitempty"`
}

type packageKey struct {
	platform protocol.Platform
	name     string
}

func (r release) key() packageKey { return packageKey{r.Platform, r.Name} }

// readCatalog returns an empty catalog for an empty folder, and refuses a folder that holds anything else.
func readCatalog(dir string) (*catalog, error) {
	content, err := os.ReadFile(filepath.Join(dir, catalogFile))
	if errors.Is(err, fs.ErrNotExist) {
		entries, err := os.ReadDir(dir)
		for _, entry := range entries {
			if name := entry.Name(); !strings.HasPrefix(name, ".") && name != "lost+found" {
				return nil, usage.Errorf("%s holds %s and is not a repository of Portyard's: name an empty or a new folder", dir, name)
			}
		}
		return &catalog{Version: protocol.Version}, err
	} else if err != nil {
		return nil, err
	}
	var c catalog
	if err := json.Unmarshal(content, &c); err != nil {
		return nil, fmt.Errorf("%s is damaged: restore it, or publish to a new folder: %w", filepath.Join(dir, catalogFile), err)
	}
	return &c, protocol.CheckVersion("the repository", c.Version)
}

func (c *catalog) write(dir string) error {
	content, err := json.MarshalIndent(c, "", " ")
	if err != nil {
		return err
	}
	return writeFile(dir, catalogFile, content)
}

// writeFile replaces a file whole.
func writeFile(dir, name string, content []byte) error {
	if err := makeFolder(dir, path.Dir(name)); err != nil {
		return err
	}
	return fileutil.Replace(filepath.Join(dir, name), 0o644, fileutil.Bytes(content))
}

// makeFolder makes folders that a web server and apt's own user can read, whatever the umask.
func makeFolder(dir, name string) error {
	if name == "." || fileutil.Exists(dir, name) {
		return nil
	}
	if err := makeFolder(dir, path.Dir(name)); err != nil {
		return err
	}
	return errors.Join(os.Mkdir(filepath.Join(dir, name), 0o755), os.Chmod(filepath.Join(dir, name), 0o755))
}

// newest returns the place of each package's latest release.
func (c *catalog) newest() map[packageKey]int {
	places := map[packageKey]int{}
	for i, r := range c.Releases {
		places[r.key()] = i
	}
	return places
}

// trim drops all but the latest release of each package, and keep older ones.
func (c *catalog) trim(keep int) {
	later := map[packageKey]int{}
	for _, r := range c.Releases {
		later[r.key()]++
	}
	c.Releases = slices.DeleteFunc(c.Releases, func(r release) bool {
		later[r.key()]--
		return later[r.key()] > keep
	})
}

// sweep removes from the pool what no release names: older versions, and what a killed publish left.
func (c *catalog) sweep(dir string) error {
	named := map[string]bool{}
	for _, r := range c.Releases {
		for _, f := range r.Files {
			for name := f.Path; name != "." && !named[name]; name = path.Dir(name) {
				named[name] = true
			}
		}
	}
	return removeUnnamed(dir, poolFolder, named)
}

func removeUnnamed(dir, top string, named map[string]bool) error {
	if !fileutil.Exists(dir, top) {
		return nil
	}
	return fs.WalkDir(os.DirFS(dir), top, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || named[name] || name == top {
			return err
		}
		if err = os.RemoveAll(filepath.Join(dir, name)); err == nil && entry.IsDir() {
			return fs.SkipDir
		}
		return err
	})
}
