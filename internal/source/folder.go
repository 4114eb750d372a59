package source

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/portyard/portyard/internal/base/archive"
	"github.com/portyard/portyard/internal/base/fileutil"
)

// Version control's own files change when the source does not, and may hold credentials.
var versionControlNames = []string{".git", ".hg", ".svn"}

// folderRoot selects what belongs to a local folder's source.
func (c Config) folderRoot(dir string) archive.Root {
	return archive.Root{Dir: dir, Skip: func(name string, entry fs.DirEntry) bool {
		return slices.Contains(versionControlNames, entry.Name()) || slices.Contains(c.Exclude, filepath.Join(dir, name))
	}}
}

// hashFolder hashes names, content, link targets and execute bits. It reads every file each
// time, because content can change while size and time stay the same.
func hashFolder(ctx context.Context, root archive.Root, maxBytes int64) (string, error) {
	hash := sha256.New()
	var size int64
	var entries int
	err := root.Walk(ctx, func(name string, info fs.FileInfo) (err error) {
		kind, content := "folder", ""
		entries++
		switch at := filepath.Join(root.Dir, name); {
		case entries > archive.DefaultMaxEntries:
			return badSource("%s holds more than %d files", root.Dir, archive.DefaultMaxEntries)
		case info.Mode()&fs.ModeSymlink != 0:
			kind = "link"
			content, err = os.Readlink(at)
		case !info.IsDir():
			if size += info.Size(); size > maxBytes {
				return badSource("%s is larger than %d MiB: raise PORTYARD_SOURCE_MAX_MB if that is right", root.Dir, maxBytes>>20)
			}
			if kind = "file"; info.Mode()&0o100 != 0 {
				kind = "program"
			}
			content, err = hashFile(at)
		}
		fmt.Fprintf(hash, "%s\x00%s\x00%s\x00", kind, name, content)
		return err
	})
	if err == nil && entries == 1 {
		return "", badSource("the folder %s is empty", root.Dir)
	}
	return hex.EncodeToString(hash.Sum(nil)), err
}

func isBareRepository(dir string) bool {
	return fileutil.Exists(dir, "HEAD") && fileutil.Exists(dir, "objects") && fileutil.Exists(dir, "refs")
}
