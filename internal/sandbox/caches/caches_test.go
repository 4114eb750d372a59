package caches

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/portyard/portyard/internal/base/fileutil"
	"github.com/portyard/portyard/internal/sandbox/catalog"
	"github.com/portyard/portyard/protocol"
)

// newBox returns a box's folders, without its container.
func newBox(t *testing.T, root string) Box {
	return Box{
		Root: root, Catalog: t.TempDir(), Workspace: t.TempDir(), Scratch: t.TempDir(),
		Toolchains: []protocol.Toolchain{protocol.ToolchainGo},
	}
}

func put(t *testing.T, path, content string) string {
	t.Helper()
	if err := fileutil.ReplaceUnsynced(path, 0o644, fileutil.Bytes([]byte(content))); err != nil {
		t.Fatal(err)
	}
	return path
}

func zipOf(name, content string) string {
	var buffer bytes.Buffer
	archive := zip.NewWriter(&buffer)
	file, _ := archive.Create(name)
	_, _ = io.WriteString(file, content)
	_ = archive.Close()
	return buffer.String()
}

func TestAJobCannotChangeAnothersModules(t *testing.T) {
	const stem = "modules/example.com/!lib/@v/v1.0.0"
	cache := t.TempDir()
	genuine := map[string]string{".zip": zipOf("example.com/Lib@v1.0.0/a.go", "package a"), ".mod": "module example.com/Lib\n"}

	honest := newBox(t, cache)
	sums := ""
	for suffix, version := range map[string]string{".zip": "v1.0.0", ".mod": "v1.0.0/go.mod"} {
		hash, err := moduleHash(put(t, filepath.Join(honest.Scratch, stem+suffix), genuine[suffix]))
		if err != nil {
			t.Fatal(err)
		}
		sums += "example.com/Lib " + version + " " + hash + "\n"
	}
	Open(honest).Harvest(true)

	altering := newBox(t, cache)
	put(t, filepath.Join(altering.Scratch, stem+".zip"), zipOf("example.com/Lib@v1.0.0/a.go", "package altered"))
	// This archive would have the hash of the genuine go.mod.
	put(t, filepath.Join(altering.Scratch, "modules/other.zip"), zipOf("go.mod", genuine[".mod"]))
	Open(altering).Harvest(true)

	later := newBox(t, cache)
	put(t, filepath.Join(later.Workspace, "repos/x/go.sum"), sums+"../../escape v1.0.0 h1:short\n\n")
	Open(later).Seed()
	for suffix, want := range genuine {
		if got, err := os.ReadFile(filepath.Join(later.Scratch, stem+suffix)); string(got) != want {
			t.Errorf("the later job got %q as its %s (%v)", got, suffix, err)
		}
	}
}

func TestOnlyDownloadsThatMatchTheListsAreShared(t *testing.T) {
	box := newBox(t, t.TempDir())
	digests := "\n"
	for _, name := range []string{"good", "altered", "link", "pipe"} {
		digests += fmt.Sprintf("%s.deb %x\n", name, sha256.Sum256([]byte("genuine")))
	}
	put(t, filepath.Join(box.Catalog, "lists-1", "digests"), digests)

	downloads := filepath.Join(box.Scratch, catalog.Downloads)
	put(t, filepath.Join(downloads, "good.deb"), "genuine")
	put(t, filepath.Join(downloads, "altered.deb"), "altered")
	put(t, filepath.Join(downloads, "unlisted.deb"), "genuine")
	if err := os.Symlink(put(t, filepath.Join(t.TempDir(), "outside"), "genuine"), filepath.Join(downloads, "link.deb")); err != nil {
		t.Fatal(err)
	}
	if err := syscall.Mkfifo(filepath.Join(downloads, "pipe.deb"), 0o644); err != nil {
		t.Fatal(err)
	}
	Open(box).Harvest(false)

	if kept, _ := os.ReadDir(filepath.Join(box.Catalog, catalog.Downloads)); len(kept) != 1 || kept[0].Name() != "good.deb" {
		t.Errorf("kept %v, want only good.deb", kept)
	}
}
