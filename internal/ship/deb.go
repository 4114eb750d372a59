package ship

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	nfpmdeb "github.com/goreleaser/nfpm/v2/deb"
	debian "pault.ag/go/debian/version"

	"github.com/portyard/portyard/internal/sandbox/platform"
	"github.com/portyard/portyard/internal/ship/naming"
)

// Suite is the name under which apt finds a repository's packages.
const Suite = "stable"

var deb = &Format{
	Name:     FormatDeb,
	Platform: platform.Debian,
	files: func(p *Package) (files []File) {
		for _, part := range p.parts() {
			files = append(files, File{
				Name:  fmt.Sprintf("%s_%s_%s.deb", part.name, p.Version.InName(), p.Arch),
				Write: func(w io.Writer) error { return p.writeDeb(w, part) },
			})
		}
		return files
	},
}

func (p *Package) writeDeb(w io.Writer, part part) error {
	changelog, err := p.changelog()
	if err != nil {
		return err
	}
	docs := "usr/share/doc/" + part.name
	info, err := p.describe(part, map[string]string{docs + "/copyright": p.notices(), docs + "/changelog.Debian.gz": changelog})
	if err != nil {
		return err
	}
	info.Version, info.Release, info.Section = p.Version.Upstream, strconv.FormatInt(p.Version.Build, 10), "misc"
	if p.Version.Epoch > 0 {
		info.Epoch = fmt.Sprint(p.Version.Epoch)
	}
	info.Description += "\n" + p.origin()
	info.Deb.Compression = "gzip:6"
	if part.dev {
		info.Section, info.Deb.Fields = "libdevel", map[string]string{"Source": p.Name}
		info.Depends = append(info.Depends, p.headerPackages()...)
		if p.Runtime {
			info.Depends = append(info.Depends, fmt.Sprintf("%s (= %s)", p.Name, p.Version))
		}
	} else {
		info.Depends = slices.Concat(info.Depends, p.debianLinks(), p.interpreters())
		for _, soname := range p.Result.Contents.Libraries {
			info.Provides = append(info.Provides, sonameMark(soname))
		}
		if len(p.Result.Contents.Libraries) > 0 {
			info.Deb.Triggers.ActivateNoAwait = []string{"ldconfig"}
		}
	}
	for _, other := range p.entryRelations(part) {
		info.Depends = append(info.Depends, fmt.Sprintf("%s (>= %s)", other.name, other.least))
	}
	info.Depends, info.Provides = sortedSet(info.Depends), sortedSet(info.Provides)
	if part.dev || p.shlibs() == "" {
		return nfpmdeb.Default.Package(info, w)
	}
	var made bytes.Buffer
	if err := nfpmdeb.Default.Package(info, &made); err != nil {
		return err
	}
	return addShlibs(w, &made, p.shlibs())
}

// debianLinks names each system package that the binaries need once, with the highest of its versions.
func (p *Package) debianLinks() (relations []string) {
	least := map[string]debian.Version{}
	for _, link := range p.Result.Contents.Links {
		if link.Entry != "" {
			relations = append(relations, sonameMark(link.Soname))
		}
		if link.Package == "" || link.Package != naming.Package(link.Package) {
			continue
		}
		version, err := debian.Parse(link.AtLeast)
		if err != nil {
			version = debian.Version{}
		}
		if known, seen := least[link.Package]; !seen || debian.Compare(version, known) > 0 {
			least[link.Package] = version
		}
	}
	for name, version := range least {
		if !version.Empty() {
			name = fmt.Sprintf("%s (>= %s)", name, version)
		}
		relations = append(relations, name)
	}
	return relations
}

func (p *Package) changelog() (string, error) {
	changes := "  * " + p.origin() + "\n"
	if p.Result.Recipe != nil {
		for _, patch := range p.Result.Recipe.Patches {
			changes += "  * Patched: " + line(patch.Title) + "\n"
		}
	}
	var packed strings.Builder
	w, err := gzip.NewWriterLevel(&packed, gzip.BestCompression)
	if err != nil {
		return "", err
	}
	_, _ = fmt.Fprintf(w, "%s (%s) %s; urgency=medium\n\n%s\n -- %s  %s\n", // Close reports an error
		p.Name, p.Version, Suite, changes, p.maintainer(), p.time().Format(time.RFC1123Z))
	err = w.Close()
	return packed.String(), err
}
