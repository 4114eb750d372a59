package caches

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"os"
	"path"
	"path/filepath"
	"sync"

	"github.com/portyard/portyard/internal/base/fileutil"
	"github.com/portyard/portyard/internal/sandbox/catalog"
)

// openDebs shares package files through the catalog folder. An install links those in the folder into
// its own, and downloads the rest there.
func openDebs(box Box) Cache {
	return Cache{
		Mounts:  []Mount{{Source: box.Catalog, Target: catalog.Mount, ReadOnly: true}},
		Harvest: func(bool) { harvestDebs(box) },
	}
}

func debFolders(root string) []string {
	catalogs, _ := os.ReadDir(filepath.Join(root, catalog.Folder)) // absent before the first box
	var folders []string
	for _, entry := range catalogs {
		if entry.IsDir() {
			folders = append(folders, filepath.Join(root, catalog.Folder, entry.Name(), catalog.Downloads))
		}
	}
	return folders
}

// harvestDebs keeps only copies that match the signed lists' digests, since a build can write anything
// to its own folder.
func harvestDebs(box Box) {
	scratch, err := os.OpenRoot(box.Scratch)
	if err != nil {
		return
	}
	defer scratch.Close()
	digests := sync.OnceValue(func() func(string) string { return catalog.Digests(box.Catalog) })
	for _, name := range regularFiles(scratch, catalog.Downloads) {
		base := path.Base(name)
		target := filepath.Join(box.Catalog, catalog.Downloads, base)
		if _, err := os.Stat(target); err == nil || base == "lock" || digests()(base) == "" {
			continue
		}
		_ = fileutil.ReplaceUnsynced(target, 0o644, func(file io.Writer) error {
			digest := sha256.New()
			if err := copyFrom(scratch, name, io.MultiWriter(file, digest)); err != nil {
				return err
			}
			if hex.EncodeToString(digest.Sum(nil)) != digests()(base) {
				return errors.New("wrong digest")
			}
			return nil
		})
	}
}
