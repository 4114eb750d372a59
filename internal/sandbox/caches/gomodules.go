package caches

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
	"sync"
	"time"

	"golang.org/x/mod/module"
	"golang.org/x/mod/sumdb/dirhash"

	"github.com/portyard/portyard/internal/base/fileutil"
	"github.com/portyard/portyard/internal/base/trim"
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

type goModules struct {
	Box
	mu sync.Mutex
	// seeded holds the go.sum files that were read, and the module files laid out for them.
	seeded map[string]bool
}

func openGoModules(box Box) Cache {
	if !slices.Contains(box.Toolchains, protocol.ToolchainGo) {
		return Cache{}
	}
	m := &goModules{Box: box, seeded: map[string]bool{}}
	mount := Mount{Source: filepath.Join(box.Scratch, modulesFolder), Target: modulesMount}
	return Cache{Mounts: []Mount{mount}, Seed: m.seed, Harvest: m.harvest}
}

func goModuleFolders(root string) []string { return []string{filepath.Join(root, moduleStore)} }

// skippedFolders hold no go.sum that a build reads.
var skippedFolders = []string{".git", "vendor", "testdata", "node_modules"}

// seed lays out the modules of go.sum files that the box has not seen. Go fetches what is missing.
func (m *goModules) seed() {
	workspace, err := os.OpenRoot(m.Workspace)
	if err != nil {
		return
	}
	defer workspace.Close()
	scratch, err := os.OpenRoot(m.Scratch)
	if err != nil {
		return
	}
	defer scratch.Close()
	m.mu.Lock()
	defer m.mu.Unlock()
	_ = fs.WalkDir(workspace.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
		case entry.IsDir() && (strings.Count(name, "/") >= sumDepth-1 || slices.Contains(skippedFolders, entry.Name())):
			return fs.SkipDir
		case entry.Name() == "go.sum" && !m.seeded[name]:
			m.seeded[name] = true
			var sums bytes.Buffer
			if info, err := entry.Info(); err == nil && info.Size() < 16<<20 && copyFrom(workspace, name, &sums) == nil {
				for line := range strings.Lines(sums.String()) {
					m.seedFileLocked(scratch, strings.Fields(line))
				}
			}
		}
		return nil
	})
}

// seedFileLocked lays out the file of one go.sum line: a path, a version and a hash.
func (m *goModules) seedFileLocked(scratch *os.Root, sum []string) {
	if len(sum) != 3 {
		return
	}
	version, modOnly := strings.CutSuffix(sum[1], "/go.mod")
	escapedPath, errPath := module.EscapePath(sum[0])
	escapedVersion, errVersion := module.EscapeVersion(version)
	stored := m.storedModule(sum[2])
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
		m.seeded[stem+suffix] = true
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
func (m *goModules) storedModule(hash string) string {
	digest, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(hash, "h1:"))
	if err != nil || len(digest) != 32 {
		return ""
	}
	return filepath.Join(m.Root, moduleStore, hex.EncodeToString(digest))
}

// harvest waits for the container to end, so that no file changes between its hashing and its copying.
func (m *goModules) harvest(ended bool) {
	if !ended {
		return
	}
	scratch, err := os.OpenRoot(m.Scratch)
	if err != nil {
		return
	}
	defer scratch.Close()
	kept := false
	for _, name := range regularFiles(scratch, modulesFolder) {
		if m.seeded[name] {
			continue
		}
		if hash, err := moduleHash(filepath.Join(m.Scratch, name)); err == nil && hash != "" {
			write := func(file io.Writer) error { return copyFrom(scratch, name, file) }
			kept = fileutil.ReplaceUnsynced(m.storedModule(hash), 0o644, write) == nil || kept
		}
	}
	if kept {
		trim.Unused(filepath.Join(m.Root, moduleStore), moduleAge)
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
