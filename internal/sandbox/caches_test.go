package sandbox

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

	"github.com/portyard/portyard/protocol"
)

// stoppedBox is a box's folders, without its container.
func stoppedBox(t *testing.T, cacheDir string) *container {
	return &container{
		pool: &Pool{cfg: Config{Host: Local{}, CacheDir: cacheDir}}, scratch: t.TempDir(), seeded: map[string]bool{},
		spec: Spec{Dir: t.TempDir(), Toolchains: []protocol.Toolchain{protocol.ToolchainGo}},
	}
}

func put(t *testing.T, path, content string) string {
	t.Helper()
	if err := writeWhole(path, []byte(content)); err != nil {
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

	honest := stoppedBox(t, cache)
	sums := ""
	for suffix, version := range map[string]string{".zip": "v1.0.0", ".mod": "v1.0.0/go.mod"} {
		hash, err := moduleHash(put(t, filepath.Join(honest.scratch, stem+suffix), genuine[suffix]))
		if err != nil {
			t.Fatal(err)
		}
		sums += "example.com/Lib " + version + " " + hash + "\n"
	}
	honest.keepModules()

	altering := stoppedBox(t, cache)
	put(t, filepath.Join(altering.scratch, stem+".zip"), zipOf("example.com/Lib@v1.0.0/a.go", "package altered"))
	// This archive would have the hash of the genuine go.mod.
	put(t, filepath.Join(altering.scratch, "modules/other.zip"), zipOf("go.mod", genuine[".mod"]))
	altering.keepModules()

	later := stoppedBox(t, cache)
	put(t, filepath.Join(later.spec.Dir, "repos/x/go.sum"), sums+"../../escape v1.0.0 h1:short\n\n")
	later.seedModules()
	for suffix, want := range genuine {
		if got, err := os.ReadFile(filepath.Join(later.scratch, stem+suffix)); string(got) != want {
			t.Errorf("the later job got %q as its %s (%v)", got, suffix, err)
		}
	}
}

func TestOnlyDownloadsThatMatchTheListsAreShared(t *testing.T) {
	catalogDir := t.TempDir()
	list := &catalog{dir: filepath.Join(catalogDir, "lists-1")}
	digests := "\n"
	for _, name := range []string{"good", "altered", "link", "pipe"} {
		digests += fmt.Sprintf("%s.deb %x\n", name, sha256.Sum256([]byte("genuine")))
	}
	put(t, filepath.Join(list.dir, digestsFile), digests)

	box := stoppedBox(t, t.TempDir())
	downloads := filepath.Join(box.scratch, downloadsFolder)
	put(t, filepath.Join(downloads, "good.deb"), "genuine")
	put(t, filepath.Join(downloads, "altered.deb"), "altered")
	put(t, filepath.Join(downloads, "unlisted.deb"), "genuine")
	if err := os.Symlink(put(t, filepath.Join(t.TempDir(), "outside"), "genuine"), filepath.Join(downloads, "link.deb")); err != nil {
		t.Fatal(err)
	}
	if err := syscall.Mkfifo(filepath.Join(downloads, "pipe.deb"), 0o644); err != nil {
		t.Fatal(err)
	}
	box.keepDownloads(list)

	if kept, _ := os.ReadDir(filepath.Join(catalogDir, downloadsFolder)); len(kept) != 1 || kept[0].Name() != "good.deb" {
		t.Errorf("kept %v, want only good.deb", kept)
	}
}
