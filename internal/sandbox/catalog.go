package sandbox

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/portyard/portyard/internal/platform"
	"github.com/portyard/portyard/protocol"
)

// A catalog folder serves all boxes of one base image, read-only. It holds generations of the package
// lists and of the file index, each named by its kind and time, and the downloads that match them.
const (
	catalogsFolder  = "catalogs-v1"
	downloadsFolder = "downloads"
	versionsFile    = "versions"
	digestsFile     = "digests"

	// listsAge is short enough for every nightly run to see that day's archive.
	listsAge = 12 * time.Hour
)

// catalog is one generation of the package lists.
type catalog struct {
	dir      string
	versions table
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

// version returns the version that an install would bring, or "" for an unknown package.
func (c *catalog) version(name string) string { return c.versions.lookup(name) }

// withoutToolchains returns the spec of the image whose package sources img has.
func withoutToolchains(img image) Spec {
	if img.custom {
		return Spec{Platform: img.profile.Name, Image: img.name}
	}
	return Spec{Platform: img.profile.Name}
}

func (p *Pool) catalogDir(img image) string {
	sources := fmt.Sprintf("%q", p.cfg.Sources)
	if img.custom {
		sources = img.id
	}
	return filepath.Join(p.cfg.CacheDir, catalogsFolder, string(img.profile.Name)+"-"+shortDigest(img.profile.Title+sources))
}

func (p *Pool) catalog(ctx context.Context, img image, progress io.Writer) (*catalog, error) {
	dir, err := p.generation(ctx, img, "lists", listsAge, progress, func(dir string, base image, name string) error {
		return p.fetchLists(ctx, base, dir, name)
	})
	if err != nil {
		return nil, err
	}
	if known, ok := p.catalogs.Load(filepath.Dir(dir)); ok && known.(*catalog).dir == dir {
		return known.(*catalog), nil
	}
	versions, err := os.ReadFile(filepath.Join(dir, versionsFile))
	if err != nil {
		return nil, classify(err)
	}
	list := &catalog{dir: dir, versions: versions}
	p.catalogs.Store(filepath.Dir(dir), list)
	return list, nil
}

// generation returns the newest folder of a kind, and has fill make one if that is older than age.
// When the archive cannot be reached, an old one serves.
func (p *Pool) generation(ctx context.Context, img image, kind string, age time.Duration, progress io.Writer,
	fill func(dir string, base image, name string) error) (string, error) {
	root := p.catalogDir(img)
	if all, made := generations(root, kind); time.Since(made) < age {
		return all[len(all)-1], nil
	}
	subject := filepath.Join(root, kind)
	unlock, err := p.lock(ctx, subject, func() {})
	if err != nil {
		return "", err
	}
	defer unlock()
	all, made := generations(root, kind)
	if time.Since(made) < age {
		return all[len(all)-1], nil
	}
	name := fmt.Sprintf("%s-%d", kind, time.Now().Unix())
	err = p.remembering(ctx, subject, func() error {
		spec := withoutToolchains(img)
		spec.Progress = progress
		base, err := p.image(ctx, spec)
		if err != nil {
			return err
		}
		p.tell(progress, "Fetching the package %s of %s.", kind, img.profile.Title)
		return makeFolder(filepath.Join(root, name), func(dir string) error { return fill(dir, base, name) })
	})
	switch {
	case err != nil && len(all) > 0 && ctx.Err() == nil:
		return all[len(all)-1], nil
	case err != nil:
		return "", err
	}
	// The one before stays for boxes that are using it.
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
		return classify(err)
	}
	partial, err := os.MkdirTemp(filepath.Dir(dir), ".partial")
	if err != nil {
		return classify(err)
	}
	defer os.RemoveAll(partial)
	if err := fill(partial); err != nil {
		return classify(err)
	}
	if err := errors.Join(os.Chmod(partial, 0o755), os.Rename(partial, dir)); err != nil {
		return classify(err)
	}
	return nil
}

// download runs a script that fills $CATALOG, at the path where boxes will see it, and calls each for
// every file that it made.
func (p *Pool) download(ctx context.Context, img image, script, name string, each func(*tar.Header, io.Reader) error) error {
	script = fmt.Sprintf(`export CATALOG=%s; mkdir -p "$CATALOG" && (%s
) >&2 && tar -cf - -C "$CATALOG" .`, path.Join(catalogMount, name), script)
	return pipe(func(w io.Writer) error {
		err := p.runOnce(ctx, img, script, p.networkArgs(), w)
		if protocol.CauseOf(err, "") == protocol.CauseSandbox {
			return protocol.Errorf(protocol.CauseNetwork, "cannot fetch the package lists of %s: %w", img.profile.Title, err)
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

func (p *Pool) fetchLists(ctx context.Context, img image, dir, name string) error {
	var packages []platform.Package
	err := p.download(ctx, img, img.profile.Scripts.Catalog, name, func(header *tar.Header, content io.Reader) error {
		target := filepath.Join(dir, header.Name)
		err := placeFile(target, func(file *os.File) error {
			if err := img.profile.ReadPackages(header.Name, io.TeeReader(content, file), func(pkg platform.Package) { packages = append(packages, pkg) }); err != nil {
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
	versions, digests := tabulate(img.profile, packages)
	dropDownloads(filepath.Join(filepath.Dir(dir), downloadsFolder), packages)
	return errors.Join(writeWhole(filepath.Join(dir, versionsFile), versions), writeWhole(filepath.Join(dir, digestsFile), digests))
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
