// Package catalog fetches and keeps the distributions' package lists and file indexes.
//
// A catalog folder serves all boxes of one base image, read-only. It holds generations of the package
// lists and of the file index, each named by its kind and time, and the downloads that match them.
package catalog

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/portyard/portyard/internal/base/fileutil"
	"github.com/portyard/portyard/internal/sandbox/engine"
	"github.com/portyard/portyard/internal/sandbox/images"
	"github.com/portyard/portyard/internal/sandbox/platform"
	"github.com/portyard/portyard/protocol"
)

const (
	// Folder holds the catalog folders, and Mount is where a box sees its own.
	Folder = "catalogs-v1"
	Mount  = "/run/portyard/catalog"
	// Downloads is the folder of package files in a catalog folder.
	Downloads = "downloads"

	versionsFile = "versions"
	digestsFile  = "digests"
	placesFile   = "places-v1"
	// listsAge is short enough for every nightly run to see that day's archive.
	listsAge = 12 * time.Hour
)

// Catalogs are those of one library's images.
type Catalogs struct {
	Images *images.Library
	// loaded maps a catalog folder to its newest *Lists.
	loaded sync.Map
}

// Lists is one generation of the package lists.
type Lists struct {
	Dir      string
	versions table
	// mu guards needs, which holds needsFile by name once it has been read.
	mu    sync.Mutex
	needs map[string]string
}

// table is lines of a key, a space and a value, with a newline before the first.
type table []byte

func (t table) lookup(key string) string {
	_, rest, found := bytes.Cut(t, []byte("\n"+key+" "))
	if !found || strings.ContainsAny(key, " \n") {
		return ""
	}
	value, _, _ := bytes.Cut(rest, []byte("\n"))
	return string(value)
}

// Version returns the version that an install would bring, or "" for an unknown package.
func (l *Lists) Version(name string) string { return l.versions.lookup(name) }

// derived returns a file that is made from the lists when it is first needed.
func (l *Lists) derived(name string, derive func(lists fs.FS) ([]byte, error)) ([]byte, error) {
	file := filepath.Join(l.Dir, name)
	content, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		if content, err = derive(os.DirFS(l.Dir)); err == nil {
			err = fileutil.ReplaceUnsynced(file, 0o644, fileutil.Bytes(content))
		}
	}
	return content, err
}

// Narrow returns the part of the lists that an install can need, by file name. The profile must have NarrowLists.
func (l *Lists) Narrow(profile *platform.Profile, wanted []string, installed map[string]string) (map[string][]byte, error) {
	index, err := l.derived(placesFile, profile.IndexLists)
	if err != nil {
		return nil, err
	}
	return profile.NarrowLists(os.DirFS(l.Dir), index, wanted, installed)
}

// Digests returns a function that gives a download's SHA-256 by the newest lists in a catalog folder,
// or "" if they lack it.
func Digests(dir string) func(file string) string {
	var digests table
	if all, _ := generations(dir, "lists"); len(all) > 0 {
		digests, _ = os.ReadFile(filepath.Join(all[len(all)-1], digestsFile)) // without it, nothing is listed
	}
	return digests.lookup
}

// Dir returns the catalog folder of an image. A profile's title differs by architecture.
func (c *Catalogs) Dir(img images.Image) string {
	sources := fmt.Sprintf("%q", c.Images.Sources)
	if img.Custom {
		sources = img.ID
	}
	return filepath.Join(c.Images.Engine.CacheDir, Folder, string(img.Profile.Name)+"-"+engine.ShortDigest(img.Profile.Title+sources))
}

// Lists returns the package lists of an image, which it fetches if they are old.
func (c *Catalogs) Lists(ctx context.Context, img images.Image, progress io.Writer) (*Lists, error) {
	dir, err := c.generation(ctx, img, "lists", listsAge, progress, func(dir string, base images.Image, name string) error {
		return c.fetchLists(ctx, base, dir, name)
	})
	if err != nil {
		return nil, err
	}
	if known, ok := c.loaded.Load(filepath.Dir(dir)); ok && known.(*Lists).Dir == dir {
		return known.(*Lists), nil
	}
	versions, err := os.ReadFile(filepath.Join(dir, versionsFile))
	if err != nil {
		return nil, engine.Classify(err)
	}
	list := &Lists{Dir: dir, versions: versions}
	c.loaded.Store(filepath.Dir(dir), list)
	return list, nil
}

// generation returns the newest folder of a kind, and has fill make one if that is older than age.
// When the archive cannot be reached, it returns an old one.
func (c *Catalogs) generation(ctx context.Context, img images.Image, kind string, age time.Duration, progress io.Writer,
	fill func(dir string, base images.Image, name string) error) (string, error) {
	root := c.Dir(img)
	if all, made := generations(root, kind); time.Since(made) < age {
		return all[len(all)-1], nil
	}
	subject := filepath.Join(root, kind)
	unlock, err := c.Images.Engine.Lock(ctx, subject, func() {})
	if err != nil {
		return "", err
	}
	defer unlock()
	all, made := generations(root, kind)
	if time.Since(made) < age {
		return all[len(all)-1], nil
	}
	name := fmt.Sprintf("%s-%d", kind, time.Now().Unix())
	err = c.Images.Engine.UnlessJustFailed(ctx, subject, func() error {
		// Toolchains do not change an image's package sources.
		request := images.Request{Platform: img.Profile.Name, Arch: img.Profile.Arch, Progress: progress}
		if img.Custom {
			request.Image = img.Name
		}
		base, err := c.Images.Get(ctx, request)
		if err != nil {
			return err
		}
		what, _, _ := strings.Cut(kind, "-")
		c.Images.Engine.Tell(progress, "Fetching the package %s of %s.", what, img.Profile.Title)
		return makeFolder(filepath.Join(root, name), func(dir string) error { return fill(dir, base, name) })
	})
	switch {
	case err != nil && len(all) > 0 && ctx.Err() == nil:
		return all[len(all)-1], nil
	case err != nil:
		return "", err
	}
	// The previous generation stays, since running boxes may be using it.
	for _, old := range all[:max(0, len(all)-1)] {
		_ = os.RemoveAll(old) // the next generation tries again
	}
	return filepath.Join(root, name), nil
}

// generations returns the folders of a kind, oldest first, and when the newest was made.
func generations(root, kind string) (folders []string, newest time.Time) {
	entries, _ := os.ReadDir(root) // absent at first
	for _, entry := range entries {
		if seconds, err := strconv.ParseInt(strings.TrimPrefix(entry.Name(), kind+"-"), 10, 64); err == nil {
			folders, newest = append(folders, filepath.Join(root, entry.Name())), time.Unix(seconds, 0)
		}
	}
	return folders, newest
}

// makeFolder has fill write a temporary folder, which becomes dir if all goes well.
func makeFolder(dir string, fill func(string) error) error {
	if err := os.MkdirAll(filepath.Dir(dir), 0o755); err != nil {
		return engine.Classify(err)
	}
	partial, err := os.MkdirTemp(filepath.Dir(dir), ".partial")
	if err != nil {
		return engine.Classify(err)
	}
	defer os.RemoveAll(partial)
	if err := fill(partial); err != nil {
		return engine.Classify(err)
	}
	return engine.Classify(errors.Join(os.Chmod(partial, 0o755), os.Rename(partial, dir)))
}

// download runs a script that fills $CATALOG, at the path where boxes will see it, and calls each for
// every file that it made.
func (c *Catalogs) download(ctx context.Context, img images.Image, script, name string, each func(*tar.Header, io.Reader) error) error {
	script = fmt.Sprintf(`export CATALOG=%s; mkdir -p "$CATALOG" && (%s
) >&2 && tar -cf - -C "$CATALOG" .`, path.Join(Mount, name), script)
	if err := c.Images.Engine.Ready(ctx); err != nil {
		return err
	}
	container := img.Container("query")
	container.Flags = []string{"--rm"}
	return engine.Pipe(func(w io.Writer) error {
		err := c.Images.Engine.RunScript(ctx, container, script, engine.Process{Stdout: w})
		if protocol.CauseOf(err, "") == protocol.CauseSandbox {
			return protocol.Errorf(protocol.CauseNetwork, "cannot fetch the package lists of %s: %w", img.Profile.Title, err)
		}
		return err
	}, func(r io.Reader) error {
		archive := tar.NewReader(r)
		for {
			header, err := archive.Next()
			if errors.Is(err, io.EOF) {
				return nil
			} else if err != nil {
				return err
			}
			if header.Name = path.Clean(header.Name); header.Typeflag == tar.TypeReg && !strings.Contains(header.Name, "/") {
				if err := each(header, archive); err != nil {
					return fmt.Errorf("read %s: %w", header.Name, err)
				}
			}
		}
	})
}

func (c *Catalogs) fetchLists(ctx context.Context, img images.Image, dir, name string) error {
	var packages []platform.Package
	add := func(pkg platform.Package) { packages = append(packages, pkg) }
	err := c.download(ctx, img, img.Profile.Scripts.Catalog, name, func(header *tar.Header, content io.Reader) error {
		target := filepath.Join(dir, header.Name)
		err := fileutil.ReplaceUnsynced(target, 0o644, func(file io.Writer) error {
			if err := img.Profile.ReadPackages(header.Name, io.TeeReader(content, file), add); err != nil {
				return err
			}
			_, err := io.Copy(file, content)
			return err
		})
		// The package manager trusts its binary cache only while the lists keep their times.
		return errors.Join(err, os.Chtimes(target, header.ModTime, header.ModTime))
	})
	if err != nil {
		return err
	}
	versions, digests := tabulate(img.Profile, packages)
	dropDownloads(filepath.Join(filepath.Dir(dir), Downloads), packages)
	return errors.Join(
		fileutil.ReplaceUnsynced(filepath.Join(dir, versionsFile), 0o644, fileutil.Bytes(versions)),
		fileutil.ReplaceUnsynced(filepath.Join(dir, digestsFile), 0o644, fileutil.Bytes(digests)))
}

// tabulate returns each name's newest version and each download's digest. A virtual name counts
// where one package alone provides it.
func tabulate(profile *platform.Profile, packages []platform.Package) (versions, digests table) {
	newest := map[string]string{}
	providers := map[string][]string{}
	versions, digests = table("\n"), table("\n")
	for _, pkg := range packages {
		if known, ok := newest[pkg.Name]; !ok || profile.Newer(pkg.Version, known) {
			newest[pkg.Name] = pkg.Version
		}
		for _, name := range pkg.Provides {
			if !slices.Contains(providers[name], pkg.Name) {
				providers[name] = append(providers[name], pkg.Name)
			}
		}
		if pkg.SHA256 != "" {
			digests = fmt.Appendln(digests, pkg.File, pkg.SHA256)
		}
	}
	for name, version := range newest {
		versions = fmt.Appendln(versions, name, version)
	}
	for name, all := range providers {
		if _, exists := newest[name]; !exists && len(all) == 1 {
			versions = fmt.Appendln(versions, name, newest[all[0]])
		}
	}
	return versions, digests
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
