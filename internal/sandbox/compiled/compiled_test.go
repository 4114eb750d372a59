package compiled

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/portyard/portyard/internal/sandbox/engine"
)

func newShelf(t *testing.T) Shelf {
	return Shelf{Host: engine.Local{}, Dir: filepath.Join(t.TempDir(), Folder), Limit: 1 << 20}
}

func put(t *testing.T, shelf Shelf, key string, kilobytes int) error {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "kept")
	if err := errors.Join(os.Mkdir(dir, 0o755), os.WriteFile(filepath.Join(dir, "object"), make([]byte, kilobytes<<10), 0o644)); err != nil {
		t.Fatal(err)
	}
	return shelf.Put(t.Context(), key, dir, "writer")
}

func took(t *testing.T, shelf Shelf, key, onlyBy string) bool {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "kept")
	if err := shelf.Take(t.Context(), key, dir, onlyBy); err != nil {
		t.Fatal(err)
	}
	_, err := os.Stat(filepath.Join(dir, "object"))
	return err == nil
}

func TestOneBoxAtATimeHasACache(t *testing.T) {
	shelf := newShelf(t)
	if err := errors.Join(put(t, shelf, "a", 1), put(t, shelf, "b", 1)); err != nil {
		t.Fatal(err)
	}
	if took(t, shelf, "c", "") || !took(t, shelf, "a", "writer") || took(t, shelf, "a", "") {
		t.Error("a cache must be found once, by its own key")
	}
	if took(t, shelf, "b", "another") || took(t, shelf, "b", "") {
		t.Error("a fresh start must drop what another wrote")
	}
}

func TestTheLeastRecentCachesGo(t *testing.T) {
	shelf := newShelf(t)
	for _, key := range []string{"a", "b", "c"} {
		entries, _ := filepath.Glob(filepath.Join(shelf.Dir, "*"))
		for _, entry := range entries {
			if info, err := os.Stat(entry); err != nil || os.Chtimes(entry, time.Time{}, info.ModTime().Add(-time.Hour)) != nil {
				t.Fatal("cannot age", entry)
			}
		}
		if err := put(t, shelf, key, 400); err != nil {
			t.Fatal(err)
		}
	}
	if err := put(t, shelf, "d", 600); err == nil || !strings.Contains(err.Error(), "PORTYARD_COMPILE_CACHE") {
		t.Errorf("a cache of over half the room: %v", err)
	}
	for key, want := range map[string]bool{"a": false, "b": true, "c": true, "d": false} {
		if got := took(t, shelf, key, ""); got != want {
			t.Errorf("%s is kept: %t, want %t", key, got, want)
		}
	}
}

func TestALinkIsNoCache(t *testing.T) {
	shelf, other := newShelf(t), t.TempDir()
	link, secret := filepath.Join(t.TempDir(), "kept"), filepath.Join(other, "object")
	if err := errors.Join(os.WriteFile(secret, nil, 0o644), os.Symlink(other, link), shelf.Put(t.Context(), "a", link, "writer")); err != nil {
		t.Fatal(err)
	}
	if _, err := os.Stat(secret); err != nil || took(t, shelf, "a", "") {
		t.Errorf("the link was followed (%v)", err)
	}
}
