package repository

import (
	"bytes"
	"cmp"
	_ "embed"
	"fmt"
	"html/template"
	"maps"
	"path"
	"slices"

	"github.com/portyard/portyard/internal/ship"
)

const (
	publicKeyFile = "key.asc"
	sumsFile      = "SHA256SUMS.asc"
	wheelsFolder  = "wheels"
)

//go:embed pages.html
var pagesText string

// writeIndexes renders all but the pool from the catalog. Each file names only those written before it.
func writeIndexes(dir string, c *catalog, key signer) error {
	pages, err := template.New("").Funcs(template.FuncMap{"base": path.Base}).Parse(pagesText)
	if err != nil {
		return err
	}
	writePage := func(folder, name string, data any) error {
		var page bytes.Buffer
		if err := pages.ExecuteTemplate(&page, name, data); err != nil {
			return err
		}
		return writeFile(dir, path.Join(folder, "index.html"), page.Bytes())
	}
	public, err := key.publicKey()
	if err != nil {
		return err
	}
	if err := writeFile(dir, publicKeyFile, public); err != nil {
		return err
	}
	if err := writeApt(dir, c, key); err != nil {
		return err
	}
	if err := writeSums(dir, c, key); err != nil {
		return err
	}
	wheelIndexes, err := writeWheelIndexes(dir, c, writePage)
	if err != nil {
		return err
	}
	var latest []release
	for _, at := range c.newest() {
		latest = append(latest, c.Releases[at])
	}
	slices.SortFunc(latest, func(a, b release) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Platform, b.Platform))
	})
	return writePage(".", "front", map[string]any{"Releases": latest, "Key": c.Key, "Suite": ship.Suite, "Wheels": wheelIndexes})
}

func writeSums(dir string, c *catalog, key signer) error {
	var sums bytes.Buffer
	for _, r := range c.Releases {
		for _, f := range r.Files {
			fmt.Fprintf(&sums, "%s  %s\n", f.SHA256, f.Path)
		}
	}
	signed, err := key.sign(sums.Bytes())
	if err != nil {
		return err
	}
	return writeFile(dir, sumsFile, signed)
}

// writeWheelIndexes writes a simple index for pip for each platform, since a wheel's name does not tell its libc.
// It returns their folders.
func writeWheelIndexes(dir string, c *catalog, writePage func(folder, name string, data any) error) ([]string, error) {
	// A rebuilt wheel has the name of the one that it replaces.
	wheels, projects := map[string]map[string]file{}, map[string][]string{}
	for _, r := range c.Releases {
		for _, f := range r.Files {
			if f.Format != ship.FormatWheel {
				continue
			}
			index, project := path.Join(wheelsFolder, string(r.Platform)), ship.WheelProject(path.Base(f.Path))
			folder := path.Join(index, project)
			if wheels[folder] == nil {
				wheels[folder], projects[index] = map[string]file{}, append(projects[index], project)
			}
			wheels[folder][path.Base(f.Path)] = f
		}
	}
	written := map[string]bool{}
	write := func(folder, name string, data any) error {
		written[folder], written[path.Join(folder, "index.html")] = true, true
		return writePage(folder, name, data)
	}
	for folder, files := range wheels {
		if err := write(folder, "wheels", files); err != nil {
			return nil, err
		}
	}
	for index, names := range projects {
		if err := write(index, "projects", slices.Sorted(slices.Values(names))); err != nil {
			return nil, err
		}
	}
	return slices.Sorted(maps.Keys(projects)), removeUnnamed(dir, wheelsFolder, written)
}
