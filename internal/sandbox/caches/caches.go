// Package caches keeps what boxes download, for later boxes. No box writes to a cache: the node copies
// files out of a box's scratch folder, and checks each against a hash. Caches are best effort, so they
// report no errors.
package caches

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"syscall"

	"github.com/portyard/portyard/protocol"
)

// kinds is the table of caches. Each has a file.
var kinds = []struct {
	// open returns a box's use of the cache, which is the zero Cache if it has none.
	open func(Box) Cache
	// folders returns the folders under the node's cache folder whose entries can be fetched again.
	folders func(root string) []string
}{
	{openDebs, debFolders},
	{openGoModules, goModuleFolders},
	{openGoReleases, goReleaseFolders},
}

// Cache is one box's use of one cache. Any field may be nil.
type Cache struct {
	// Mounts are folders for the box to see, which the caller makes.
	Mounts []Mount
	// Seed runs before each command, and lays out the cached files that the box will want.
	Seed func()
	// Harvest stores what the box downloaded. It runs after each install, and once the container has ended.
	Harvest func(ended bool)
}

// Mount is a local folder, and where a box sees it.
type Mount struct {
	Source, Target string
	ReadOnly       bool
}

// Box is what caches know of a box.
type Box struct {
	// Root is the node's cache folder, and Catalog the catalog folder of the box's image.
	Root, Catalog string
	// Workspace and Scratch are local folders that the box can write to.
	Workspace, Scratch string
	// Toolchains are the layers of its image.
	Toolchains []protocol.Toolchain
}

// Set is all the caches of one box.
type Set []Cache

// Open returns the caches of a box.
func Open(box Box) Set {
	var set Set
	for _, kind := range kinds {
		set = append(set, kind.open(box))
	}
	return set
}

// Seed calls each cache's Seed.
func (s Set) Seed() {
	for _, cache := range s {
		if cache.Seed != nil {
			cache.Seed()
		}
	}
}

// Harvest calls each cache's Harvest.
func (s Set) Harvest(ended bool) {
	for _, cache := range s {
		if cache.Harvest != nil {
			cache.Harvest(ended)
		}
	}
}

// Folders returns the folders under root whose entries can be fetched again.
func Folders(root string) []string {
	var folders []string
	for _, kind := range kinds {
		folders = append(folders, kind.folders(root)...)
	}
	return folders
}

// regularFiles lists the files under a folder that a box can write to.
func regularFiles(root *os.Root, dir string) []string {
	if info, err := root.Lstat(dir); err != nil || !info.IsDir() {
		return nil
	}
	var names []string
	_ = fs.WalkDir(root.FS(), dir, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			names = append(names, name)
		}
		return nil
	})
	return names
}

// largestCached is the size past which a file is not worth a place in a cache.
const largestCached = 1 << 30

// copyFrom reads a file that a box can write to, and so may have swapped for a link or a pipe.
func copyFrom(root *os.Root, name string, w io.Writer) error {
	file, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() || info.Size() > largestCached {
		return fmt.Errorf("%s is not a file to keep", name)
	}
	_, err = io.Copy(w, io.LimitReader(file, largestCached))
	return err
}
