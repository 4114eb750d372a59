// Package trim keeps a node's download caches under a size and an age.
package trim

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/portyard/portyard/internal/base/fileutil"
)

// inUse is how long after its last use an entry may still be being read.
const inUse = time.Hour

type entry struct {
	path string
	size int64
	used time.Time
}

// Folders removes the entries used longest ago until all take at most limit bytes, and returns the
// bytes freed. An entry is a file or a folder directly in one of dirs, dated by its modification time.
func Folders(dirs []string, limit int64) (freed int64, err error) {
	var entries []entry
	var total int64
	for _, dir := range dirs {
		children, _ := os.ReadDir(dir) // A cache that is not there yet is empty.
		for _, child := range children {
			if info, err := child.Info(); err == nil {
				path := filepath.Join(dir, child.Name())
				_, size := fileutil.Size(path)
				entries = append(entries, entry{path, size, info.ModTime()})
				total += size
			}
		}
	}
	slices.SortFunc(entries, func(a, b entry) int { return a.used.Compare(b.used) })
	for _, oldest := range entries {
		if total-freed <= limit {
			break
		}
		// Measuring takes a while, and a job may have come for the entry since.
		if info, err := os.Lstat(oldest.path); err != nil || time.Since(info.ModTime()) < inUse {
			continue
		}
		if failed := remove(oldest.path); failed != nil {
			err = errors.Join(err, failed)
		} else {
			freed += oldest.size
		}
	}
	return freed, err
}

// remove renames first, so that nobody finds half an entry.
func remove(path string) error {
	doomed := path + ".trimmed"
	if err := errors.Join(os.RemoveAll(doomed), os.Rename(path, doomed)); err != nil {
		return err
	}
	return os.RemoveAll(doomed)
}

// Unused removes the entries of dir that were last used more than age ago, as far as it can.
func Unused(dir string, age time.Duration) {
	children, _ := os.ReadDir(dir)
	for _, child := range children {
		if info, err := child.Info(); err == nil && time.Since(info.ModTime()) > age {
			_ = os.RemoveAll(filepath.Join(dir, child.Name()))
		}
	}
}
