package atesor

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/portyard/portyard/protocol"
)

// CacheName is the recipe cache's file in a data folder.
const CacheName = "recipe_cache.json"

// Roles are the agents that Atesor keeps examples for.
var Roles = []string{"scout", "fixer", "builder", "supervisor"}

// ExamplesName is a role's file in a data folder.
func ExamplesName(role string) string { return filepath.Join("examples", role+"_examples.json") }

// Data is what Atesor's files hold.
type Data struct {
	Entries  []protocol.CacheEntry
	Examples []protocol.Fix
}

// Add reads a recipe cache or an examples file, whichever r holds. After an error d is unchanged.
func (d *Data) Add(name string, r io.Reader) error {
	document, err := readDocument(name, r)
	if err != nil {
		return err
	}
	top, err := document.members()
	if err != nil {
		return err
	}
	if err := checkVersion(top); err != nil {
		return err
	}
	_, hasPackages := top.get("packages")
	if examples, found := top.get("examples"); found && !hasPackages && !looksLikeEntry(examples) {
		read, err := readExamples(examples, top)
		d.Examples = append(d.Examples, read...)
		return err
	}
	read, err := readCache(document, top)
	d.Entries = append(d.Entries, read...)
	return err
}

// AddPath reads a file, or every data file of a folder.
func (d *Data) AddPath(path string) error {
	paths := []string{path}
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		if paths = DataFiles(path); len(paths) == 0 {
			return fmt.Errorf("%s holds no %s and no examples: name an Atesor home, its data folder, or a file", path, CacheName)
		}
	}
	for _, path := range paths {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		if err := errors.Join(d.Add(path, file), file.Close()); err != nil {
			return err
		}
	}
	return nil
}

// DataFiles returns the cache and example files of an Atesor home, or of a folder inside it.
func DataFiles(dir string) []string {
	names := []string{CacheName}
	for _, role := range Roles {
		names = append(names, ExamplesName(role), filepath.Base(ExamplesName(role)))
	}
	var paths []string
	for _, folder := range []string{filepath.Join(dir, "data"), dir} {
		for _, name := range names {
			if _, err := os.Stat(filepath.Join(folder, name)); !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) {
				paths = append(paths, filepath.Join(folder, name))
			}
		}
		if len(paths) > 0 {
			break
		}
	}
	return paths
}
