// Package ship renders a stored PASS as packages. The same Package always gives the same bytes.
// To add a format, write a file that declares it and add a row to formats.
package ship

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/portyard/portyard/internal/base/plain"
	"github.com/portyard/portyard/internal/ship/naming"
	"github.com/portyard/portyard/protocol"
)

// DefaultMaintainer stands in when neither the list nor the publisher names one.
const DefaultMaintainer = "Portyard <portyard@portyard.invalid>"

const (
	// takenSuffix keeps a package from replacing the distribution's of the same name.
	takenSuffix = "-portyard"
	devSuffix   = "-dev"
	// Arch is the architecture of every package that is published.
	Arch = "riscv64"
)

// Identity is how a repository refers to a package.
type Identity struct {
	// Entry is the name in the list, and Name the package's.
	Entry   string  `json:"entry"`
	Name    string  `json:"name"`
	Version Version `json:"version"`
	// Runtime and Dev say which of its two parts exist.
	Runtime bool `json:"runtime,omitempty"`
	Dev     bool `json:"dev,omitempty"`
}

// Package is all that a PASS's files are rendered from.
type Package struct {
	Identity
	Arch     string
	Shipping protocol.Shipping
	Result   protocol.Result
	Payload  *Payload

	used []used
}

// Check says why a PASS cannot be packaged, if so.
func Check(shipping protocol.Shipping, result protocol.Result) error {
	contents := result.Contents
	if contents == nil {
		return errors.New("an earlier release built it, and did not record what it installs: port it again with --force")
	}
	if err := protocol.CheckVersion("the record of what it installs", contents.Version); err != nil {
		return err
	}
	if contents.Problem != "" {
		return errors.New(contents.Problem)
	}
	// An entry that takes a package's name means to replace it.
	name := NameOf(shipping, result)
	for _, owned := range contents.Overwrites {
		if owned.Package != name && owned.Package != name+devSuffix {
			return fmt.Errorf("it would overwrite %s of the distribution's %s: have its recipe install under /usr/local, "+
				"or replace that package with `ships_as`", owned.Path, owned.Package)
		}
	}
	return nil
}

// New describes the packages of a result that has passed Check.
func New(shipping protocol.Shipping, result protocol.Result, payload *Payload) *Package {
	p := &Package{Arch: Arch, Shipping: shipping, Result: result, Payload: payload}
	p.Entry, p.Name, p.Version = result.Name, NameOf(shipping, result), versionOf(shipping, result)
	for _, file := range payload.Files {
		p.Dev, p.Runtime = p.Dev || file.Dev, p.Runtime || !file.Dev
	}
	return p
}

// NameOf returns the name of a result's package.
func NameOf(shipping protocol.Shipping, result protocol.Result) string {
	if shipping.Name == "" && result.Contents.NameTaken {
		return naming.Package(result.Name) + takenSuffix
	}
	return naming.Package(cmp.Or(shipping.Name, result.Name))
}

// File is one file that a format makes of a package.
type File struct {
	Name   string
	Format *Format
	Write  func(io.Writer) error
}

// Format is a kind of file that packages are shipped in.
type Format struct {
	// Name is stored in repositories, and must not change.
	Name string
	// Platform is set for a distribution's own format.
	Platform protocol.Platform

	files func(*Package) []File
}

// The names of the formats.
const (
	FormatDeb     = "deb"
	FormatAPK     = "apk"
	FormatTarball = "tarball"
	FormatWheel   = "wheel"
	FormatSPDX    = "spdx"
)

var formats = []*Format{deb, apk, tarball, wheel, spdxFormat}

// Files returns the package in every format that suits its platform.
func (p *Package) Files() (files []File) {
	for _, format := range formats {
		if format.Platform == "" || format.Platform == p.Result.Platform {
			for _, file := range format.files(p) {
				file.Format = format
				files = append(files, file)
			}
		}
	}
	return files
}

// part is the runtime or the -dev half of a package.
type part struct {
	name string
	dev  bool
}

func (i Identity) parts() (parts []part) {
	if i.Runtime {
		parts = append(parts, part{i.Name, false})
	}
	if i.Dev {
		parts = append(parts, part{i.Name + devSuffix, true})
	}
	return parts
}

// Names returns the names of the package's parts.
func (i Identity) Names() (names []string) {
	for _, part := range i.parts() {
		names = append(names, part.name)
	}
	return names
}

// time dates every file. It is the build's start, so that a rebuilt file is newer than the one that it replaces.
func (p *Package) time() time.Time { return p.Result.StartedAt.UTC().Truncate(time.Second) }

func (p *Package) maintainer() string { return line(cmp.Or(p.Shipping.Maintainer, DefaultMaintainer)) }

// Summary describes the package in one line.
func (p *Package) Summary() string {
	return cmp.Or(line(p.Shipping.Description), line(p.Result.Survey.Purpose), "RISC-V port of "+line(p.Entry))
}

// homepage is empty for a source that only its submitter can reach.
func (p *Package) homepage() string {
	if url := p.Result.Source.URL; strings.HasPrefix(url, "https://") || strings.HasPrefix(url, "http://") {
		return strings.ReplaceAll(line(url), " ", "%20")
	}
	return ""
}

func (p *Package) origin() string {
	return fmt.Sprintf("Built by Portyard from revision %.12s.", line(p.Result.Source.Revision))
}

// headerPackages are the system packages that building against the package may need too.
func (p *Package) headerPackages() (names []string) {
	if p.Result.Recipe != nil && p.Dev {
		for _, name := range p.Result.Recipe.Packages {
			if strings.HasSuffix(name, devSuffix) && name == naming.Package(name) {
				names = append(names, name)
			}
		}
	}
	return names
}

// line keeps untrusted text within one field of a control file.
func line(text string) string {
	return plain.CutBytes(strings.Join(strings.Fields(plain.Text(text)), " "), 300, "...")
}

func sortedSet(items []string) []string { return slices.Compact(slices.Sorted(slices.Values(items))) }
