package sandbox

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/portyard/portyard/internal/base/shellword"
	"github.com/portyard/portyard/internal/sandbox/catalog"
	"github.com/portyard/portyard/internal/sandbox/platform"
)

// Install implements Box.
func (c *container) Install(ctx context.Context, packages []string, output io.Writer) (Exit, error) {
	for _, name := range packages {
		if err := platform.CheckPackageName(name); err != nil {
			fmt.Fprintf(cmp.Or(output, io.Discard), "E: Unable to locate package: %v\n", err)
			return Exit{Code: 100}, nil
		}
	}
	if len(packages) == 0 {
		return Exit{}, nil
	}
	found, err := c.pool.images.Contents(ctx, c.image)
	if err != nil {
		return Exit{}, err
	}
	missing := slices.DeleteFunc(slices.Clone(packages), func(name string) bool { return found.Installed[name] != "" })
	if len(missing) == 0 {
		return Exit{}, nil
	}
	// Python compiles the modules of each package that is installed, which is slow once it is emulated.
	if early := slices.DeleteFunc(slices.Clone(missing), endsHostPython); c.image.Accelerated && len(early) > 0 && len(early) < len(missing) {
		if exit, err := c.Install(ctx, early, output); err != nil || exit.Code != 0 || exit.Limit != "" {
			return exit, err
		}
	}
	script := "set -- " + shellword.Join(missing...) + "\n" + c.image.Profile.Scripts.Install
	cmd := Command{Script: script, Dir: "/", Output: output, Downloads: true, Env: map[string]string{"LC_ALL": "C"}}
	if !c.usesCaches() {
		return c.exec(ctx, cmd)
	}
	list, err := c.pool.catalogs.Lists(ctx, c.image, c.spec.Progress)
	if err != nil {
		return Exit{}, err
	}
	cmd.Env["CATALOG"] = path.Join(catalog.Mount, filepath.Base(list.Dir))
	cmd.Env["CACHED"] = path.Join(catalog.Mount, catalog.Downloads)
	cmd.Env["DOWNLOADS"] = path.Join(scratchMount, catalog.Downloads)
	if c.image.Profile.NarrowLists != nil {
		cmd.Env["NARROW"], _ = c.narrowLists(list, missing, found.Installed) // on an error, the install reads the whole lists
	}
	defer c.caches.Harvest(false)
	return c.exec(ctx, cmd)
}

// endsHostPython reports whether a package is a common one that takes Python out of the host-speed layer.
func endsHostPython(name string) bool {
	return name == "python3-dev" || name == "cython3" || name == "python3-numpy"
}

// narrowLists writes, in the box's scratch folder, the part of the package lists that an install can
// need, and returns where the box sees it. Reading whole lists takes longer than most installs.
func (c *container) narrowLists(list *catalog.Lists, packages []string, installed map[string]string) (string, error) {
	lists, err := list.Narrow(c.image.Profile, packages, installed)
	if err != nil {
		return "", err
	}
	scratch, err := os.OpenRoot(c.scratch)
	if err != nil {
		return "", err
	}
	defer scratch.Close()
	dir := "lists-" + rand.Text()
	if err := scratch.Mkdir(dir, 0o755); err != nil {
		return "", err
	}
	for name, content := range lists {
		// The box may have put a pipe or a link there.
		file, err := scratch.OpenFile(path.Join(dir, name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
		if err != nil {
			return "", err
		}
		_, err = file.Write(content)
		if err = errors.Join(err, file.Close()); err != nil {
			return "", err
		}
	}
	return path.Join(scratchMount, dir), nil
}
