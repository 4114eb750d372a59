package boardnode

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/portyard/portyard/internal/testing/testbed/sshd"
)

// snapshot describes a tree with its content.
func snapshot(t *testing.T, dir string) map[string]string {
	entries, err := listLocal(dir)
	check(t, err)
	described := map[string]string{}
	for name, e := range entries {
		described[name] = fmt.Sprintf("%v %d %s", e.mode, e.modified, e.target)
		if e.mode.IsRegular() {
			described[name] += read(t, filepath.Join(dir, name))
		}
	}
	return described
}

func TestMirrorFollowsAnyEdits(t *testing.T) {
	t.Parallel()
	host, outside := hostOf(t, sshd.Start(t)), t.TempDir()
	local := t.TempDir()
	check(t, host.Push(t.Context(), local))
	names := rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b c", "-é\n\xff"}), 1, 3)
	rapid.Check(t, func(r *rapid.T) {
		from, sync := local, host.Push
		if rapid.Bool().Draw(r, "pull") {
			from, sync = host.Path(local), host.Pull
		}
		for _, dir := range []string{local, host.Path(local)} {
			for range rapid.IntRange(0, 3).Draw(r, "edits") {
				edit(t, r, dir, names.Draw(r, "path"), outside)
			}
		}
		want := snapshot(t, from)
		check(t, sync(t.Context(), local))
		for _, dir := range []string{local, host.Path(local)} {
			if diff := cmp.Diff(want, snapshot(t, dir)); diff != "" {
				r.Fatal(diff)
			}
		}
		if escaped := snapshot(t, outside); len(escaped) > 0 {
			r.Fatalf("a link was followed: %v", escaped)
		}
	})
}

func edit(t *testing.T, r *rapid.T, dir string, names []string, outside string) {
	for _, parent := range names[:len(names)-1] {
		dir = filepath.Join(dir, parent)
		if info, err := os.Lstat(dir); err != nil || !info.IsDir() {
			check(t, os.RemoveAll(dir))
			check(t, os.Mkdir(dir, 0o755))
		}
	}
	file := filepath.Join(dir, names[len(names)-1])
	check(t, os.RemoveAll(file))
	switch rapid.SampledFrom([]string{"file", "file", "folder", "link", "nothing"}).Draw(r, "kind") {
	case "file":
		content := strings.Repeat(rapid.SampledFrom([]string{"x", "y"}).Draw(r, "byte"), rapid.SampledFrom([]int{0, 1, 70_000}).Draw(r, "size"))
		check(t, os.WriteFile(file, []byte(content), rapid.SampledFrom([]fs.FileMode{0o644, 0o755, 0o400}).Draw(r, "mode")))
	case "folder":
		check(t, os.Mkdir(file, 0o750))
	case "link":
		check(t, os.Symlink(outside, file))
	}
}

func TestMirrorLeavesUnchangedFilesAlone(t *testing.T) {
	t.Parallel()
	host, local := hostOf(t, sshd.Start(t)), t.TempDir()
	past := time.Unix(1e9, 0)
	for _, name := range []string{"kept", "edited"} {
		write(t, filepath.Join(local, name), "old")
		check(t, os.Chtimes(filepath.Join(local, name), past, past))
	}
	check(t, syscall.Mkfifo(filepath.Join(local, "pipe"), 0o600))
	check(t, host.Push(t.Context(), local))
	// A second name for the file shows whether it is replaced.
	witness := filepath.Join(host.dir, "witness")
	check(t, os.Link(filepath.Join(host.Path(local), "kept"), witness))
	write(t, filepath.Join(local, "edited"), "new")
	check(t, os.Chtimes(filepath.Join(local, "edited"), past, past))
	check(t, host.Push(t.Context(), local))

	if got := read(t, filepath.Join(host.Path(local), "edited")); got != "new" {
		t.Errorf("an edit that kept the size and date was missed: %q", got)
	}
	if info, err := os.Stat(witness); err != nil || info.Sys().(*syscall.Stat_t).Nlink != 2 {
		t.Errorf("an unchanged file was sent again (%v)", err)
	}
	check(t, host.Remove(t.Context(), local))
	if exists(host.Path(local)) || !exists(filepath.Join(local, "kept")) {
		t.Error("Remove must take the mirror, and only that")
	}
	wantError(t, host.Pull(t.Context(), local), "does not exist")
}
