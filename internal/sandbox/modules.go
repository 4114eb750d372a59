package sandbox

import (
	"archive/zip"
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/mod/module"
	"golang.org/x/mod/sumdb/dirhash"

	"github.com/portyard/portyard/protocol"
)

// The node keeps the Go modules that its boxes download, each under the hash that go.sum files know
// it by, which the node computes itself. A box gets copies of just those that its own go.sum names,
// so no job can choose what another builds with.
const (
	moduleStore   = "go-modules-v1"
	modulesFolder = "modules"
	modulesMount  = "/root/go/pkg/mod/cache/download"
	// sumDepth is how far below the workspace go.sum files are looked for.
	sumDepth = 5
	// moduleAge is how long an unused module is kept.
	moduleAge = 30 * 24 * time.Hour
)

func (c *container) cachesModules() bool {
	return c.pool.local() && c.parent == nil && !c.cold() && !c.image.custom && slices.Contains(c.spec.Toolchains, protocol.ToolchainGo)
}

// seedModules lays out the modules of go.sum files that the box has not seen. Go fetches what is missing.
func (c *container) seedModules() {
	if !c.cachesModules() {
		return
	}
	workspace, err := os.OpenRoot(c.spec.Dir)
	if err != nil {
		return
	}
	defer workspace.Close()
	scratch, err := os.OpenRoot(c.scratch)
	if err != nil {
		return
	}
	defer scratch.Close()
	c.mu.Lock()
	defer c.mu.Unlock()
	_ = fs.WalkDir(workspace.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
		case entry.IsDir() && (strings.Count(name, "/") >= sumDepth-1 || slices.Contains([]string{".git", "vendor", "testdata", "node_modules"}, entry.Name())):
			return fs.SkipDir
		case entry.Name() == "go.sum" && !c.seeded[name]:
			c.seeded[name] = true
			var sums bytes.Buffer
			if info, err := entry.Info(); err == nil && info.Size() < 16<<20 && copyFrom(workspace, name, &sums) == nil {
				for line := range strings.Lines(sums.String()) {
					c.seedModule(scratch, strings.Fields(line))
				}
			}
		}
		return nil
	})
}

// seedModule lays out the file of one go.sum line: a path, a version and a hash.
func (c *container) seedModule(scratch *os.Root, sum []string) {
	if len(sum) != 3 {
		return
	}
	version, modOnly := strings.CutSuffix(sum[1], "/go.mod")
	escapedPath, errPath := module.EscapePath(sum[0])
	escapedVersion, errVersion := module.EscapeVersion(version)
	stored := c.pool.storedModule(sum[2])
	if errPath != nil || errVersion != nil || stored == "" {
		return
	}
	source, err := os.Open(stored)
	if err != nil {
		return
	}
	defer source.Close()
	_ = os.Chtimes(stored, time.Time{}, time.Now())
	stem := path.Join(modulesFolder, escapedPath, "@v", escapedVersion)
	if scratch.MkdirAll(path.Dir(stem), 0o755) != nil {
		return
	}
	create := func(suffix string, content io.Reader) bool {
		file, err := scratch.OpenFile(stem+suffix, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
		if err != nil {
			return false
		}
		_, err = io.Copy(file, content)
		if file.Close() != nil || err != nil {
			_ = scratch.Remove(stem + suffix)
			return false
		}
		c.seeded[stem+suffix] = true
		return true
	}
	if modOnly {
		create(".mod", source)
	} else if create(".zip", source) {
		create(".ziphash", strings.NewReader(sum[2]))
		create(".info", strings.NewReader(fmt.Sprintf(`{"Version":%q}`, version)))
	}
}

// storedModule returns where the file with a go.sum hash is kept, or "" for a malformed hash.
func (p *Pool) storedModule(hash string) string {
	digest, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(hash, "h1:"))
	if err != nil || len(digest) != 32 {
		return ""
	}
	return filepath.Join(p.cfg.CacheDir, moduleStore, hex.EncodeToString(digest))
}

// keepModules stores what the box downloaded. It runs once the container is gone, and is best effort.
func (c *container) keepModules() {
	scratch, err := os.OpenRoot(c.scratch)
	if err != nil {
		return
	}
	defer scratch.Close()
	kept := false
	for _, name := range regularFiles(scratch, modulesFolder) {
		if c.seeded[name] {
			continue
		}
		if hash, err := moduleHash(filepath.Join(c.scratch, name)); err == nil && hash != "" {
			kept = placeFile(c.pool.storedModule(hash), func(file *os.File) error { return copyFrom(scratch, name, file) }) == nil || kept
		}
	}
	if kept {
		dropUnused(filepath.Join(c.pool.cfg.CacheDir, moduleStore), moduleAge)
	}
}

// moduleHash returns the go.sum hash of a module's zip or go.mod, and "" for any other file.
func moduleHash(file string) (string, error) {
	switch filepath.Ext(file) {
	case ".mod":
		return dirhash.Hash1([]string{"go.mod"}, func(string) (io.ReadCloser, error) { return os.Open(file) })
	case ".zip":
		return hashModuleZip(file)
	}
	return "", nil
}

func dropUnused(dir string, age time.Duration) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > age {
			_ = os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
}

// hashModuleZip refuses what is not laid out as a module. A zip that held only "go.mod" would hash as
// that file does, and one that unpacks without end would stall the node.
func hashModuleZip(file string) (string, error) {
	archive, err := zip.OpenReader(file)
	if err != nil {
		return "", err
	}
	defer archive.Close()
	var size uint64
	for _, entry := range archive.File {
		if size += min(entry.UncompressedSize64, largestCached+1); size > largestCached || !strings.Contains(entry.Name, "@") {
			return "", fmt.Errorf("%s is not a module", file)
		}
	}
	return dirhash.HashZip(file, dirhash.Hash1)
}
