// Package fileutil replaces files whole, resolves paths, and removes and measures folders.
package fileutil

import (
	"context"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"
	"golang.org/x/sys/unix"
)

// Replace has write fill a temporary file, syncs it and renames it to path. After a failure or a
// power cut, path is the old file or all of the new one. The mode ignores the umask.
func Replace(path string, mode fs.FileMode, write func(io.Writer) error) error {
	return replace(path, mode, write, (*renameio.PendingFile).CloseAtomicallyReplace)
}

// ReplaceUnsynced is Replace for a file that can be made again, where a sync each would be slow.
// It makes the folder if that is missing.
func ReplaceUnsynced(path string, mode fs.FileMode, write func(io.Writer) error) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return replace(path, mode, write, func(file *renameio.PendingFile) error {
		if err := file.Close(); err != nil {
			return err
		}
		return os.Rename(file.Name(), path)
	})
}

func replace(path string, mode fs.FileMode, write func(io.Writer) error, commit func(*renameio.PendingFile) error) error {
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithStaticPermissions(mode))
	if err != nil {
		return err
	}
	if err = write(file.File); err == nil {
		err = commit(file)
	}
	if err != nil {
		_ = file.Cleanup()
	}
	return err
}

// Bytes returns a write function for Replace.
func Bytes(content []byte) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := w.Write(content)
		return err
	}
}

// Exists reports whether anything, even a broken link, is at the path that the elements make.
func Exists(elements ...string) bool {
	_, err := os.Lstat(filepath.Join(elements...))
	return err == nil
}

// RemoveTree is os.RemoveAll that also removes folders that a build left read-only.
func RemoveTree(dir string) error {
	if os.RemoveAll(dir) == nil {
		return nil
	}
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700) // RemoveAll reports what stays.
		}
		return nil
	})
	return os.RemoveAll(dir)
}

// Absolute expands a leading ~/, and resolves a relative path against dir.
func Absolute(dir, path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		if home, err := os.UserHomeDir(); err == nil {
			path = filepath.Join(home, rest)
		}
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(dir, path)
	}
	if abs, err := filepath.Abs(path); err == nil {
		return abs
	}
	return path
}

// Size counts the files at or below path, and their bytes. What cannot be read is left out.
func Size(path string) (files int, bytes int64) {
	_ = filepath.Walk(path, func(_ string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			files++
			bytes += info.Size()
		}
		return nil
	})
	return files, bytes
}

// FreeSpace returns the bytes left on dir's file system, or zero and an error.
func FreeSpace(dir string) (int64, error) {
	var stat unix.Statfs_t
	err := unix.Statfs(dir, &stat)
	return int64(stat.Bavail) * stat.Bsize, err
}

// Cancellable returns a reader that fails once ctx has ended, so that a long copy can be stopped.
func Cancellable(ctx context.Context, source io.Reader) io.Reader { return contextReader{ctx, source} }

type contextReader struct {
	ctx    context.Context
	source io.Reader
}

func (r contextReader) Read(data []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	return r.source.Read(data)
}
