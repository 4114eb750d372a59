package fileutil

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
)

func TestReplaceIsWholeOrNothing(t *testing.T) {
	for name, replace := range map[string]func(string, fs.FileMode, func(io.Writer) error) error{"synced": Replace, "unsynced": ReplaceUnsynced} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			path := filepath.Join(dir, "file")
			if err := replace(path, 0o600, Bytes([]byte("old"))); err != nil {
				t.Fatal(err)
			}
			err := replace(path, 0o644, func(w io.Writer) error { return errors.Join(Bytes([]byte("half"))(w), io.ErrUnexpectedEOF) })
			if !errors.Is(err, io.ErrUnexpectedEOF) {
				t.Errorf("got %v, want the writer's error", err)
			}
			if content, err := os.ReadFile(path); string(content) != "old" {
				t.Errorf("the file holds %q (%v), want old", content, err)
			}
			if info, err := os.Stat(path); err != nil || info.Mode() != 0o600 {
				t.Errorf("got %v (%v), want mode 0600", info, err)
			}
			if files, bytes := Size(dir); files != 1 || bytes != 3 {
				t.Errorf("the folder holds %d files of %d bytes, want 1 of 3", files, bytes)
			}
		})
	}
}

func TestRemoveTreeRemovesReadOnlyFolders(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "tree")
	if err := errors.Join(ReplaceUnsynced(dir+"/a/file", 0o444, Bytes(nil)), os.Chmod(dir+"/a", 0o500), RemoveTree(dir)); err != nil {
		t.Fatal(err)
	}
	if Exists(dir) {
		t.Error("the tree is still there")
	}
}
