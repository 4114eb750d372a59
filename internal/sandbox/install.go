package sandbox

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/portyard/portyard/internal/platform"
	"github.com/portyard/portyard/internal/shellword"
)

// Install implements Box.
func (c *container) Install(ctx context.Context, packages []string, output io.Writer) (Exit, error) {
	for _, name := range packages {
		if err := platform.CheckPackageName(name); err != nil {
			fmt.Fprintf(orDiscard(output), "E: Unable to locate package: %v\n", err)
			return Exit{Code: 100}, nil
		}
	}
	if len(packages) == 0 {
		return Exit{}, nil
	}
	found, err := c.pool.describe(ctx, c.image)
	if err != nil {
		return Exit{}, err
	}
	missing := slices.DeleteFunc(slices.Clone(packages), func(name string) bool { return found.Installed[name] != "" })
	if len(missing) == 0 {
		return Exit{}, nil
	}
	cmd := Command{Script: "set -- " + shellword.Join(missing...) + "\n" + c.image.profile.Scripts.Install, Dir: "/", Output: output, Env: map[string]string{"LC_ALL": "C"}}
	if !c.pool.local() || c.parent != nil || c.cold() {
		return c.exec(ctx, cmd)
	}
	list, err := c.pool.catalog(ctx, c.image, orDiscard(c.spec.Progress))
	if err != nil {
		return Exit{}, err
	}
	cmd.Env["CATALOG"] = path.Join(catalogMount, filepath.Base(list.dir))
	cmd.Env["CACHED"] = path.Join(catalogMount, downloadsFolder)
	cmd.Env["DOWNLOADS"] = path.Join(scratchMount, downloadsFolder)
	if c.image.profile.NarrowLists != nil {
		cmd.Env["NARROW"], _ = c.narrowLists(list, missing, found.Installed) // the whole lists do as well
	}
	defer c.keepDownloads(list)
	return c.exec(ctx, cmd)
}

// cold reports whether the box does without the node's caches, as full emulation does.
func (c *container) cold() bool { return c.spec.NoAccel && c.pool.emulated() }

// keepDownloads shares the packages that the box fetched. A build can write anything to its own
// folder, so only copies that match the signed lists' digests are kept. The cache is best effort.
func (c *container) keepDownloads(list *catalog) {
	scratch, err := os.OpenRoot(c.scratch)
	if err != nil {
		return
	}
	defer scratch.Close()
	var digests table
	for _, name := range regularFiles(scratch, downloadsFolder) {
		target := filepath.Join(filepath.Dir(list.dir), downloadsFolder, path.Base(name))
		if _, err := os.Stat(target); err == nil || path.Base(name) == "lock" {
			continue
		}
		if digests == nil {
			digests, _ = os.ReadFile(filepath.Join(list.dir, digestsFile))
		}
		if wanted := digests.lookup(path.Base(name)); wanted != "" {
			_ = placeFile(target, func(file *os.File) error {
				digest := sha256.New()
				if err := copyFrom(scratch, name, io.MultiWriter(file, digest)); err != nil {
					return err
				}
				if fmt.Sprintf("%x", digest.Sum(nil)) != wanted {
					return errors.New("wrong digest")
				}
				return nil
			})
		}
	}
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

// dropDownloads deletes the downloads that the archive no longer lists.
func dropDownloads(dir string, packages []platform.Package) {
	listed := map[string]bool{}
	for _, pkg := range packages {
		listed[pkg.File] = true
	}
	entries, _ := os.ReadDir(dir) // absent at first
	for _, entry := range entries {
		if !listed[entry.Name()] {
			_ = os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
}
