// Package platform describes the distributions that ports build on, and their toolchains. A distribution
// is a Profile, a folder of image scripts, a row in each toolchain's file and its package names in names.go.
package platform

import (
	"fmt"
	"io"
	"io/fs"
	"regexp"
	"slices"
	"strings"

	"github.com/portyard/portyard/internal/base/shellword"
	"github.com/portyard/portyard/protocol"
)

// The platforms.
const (
	Debian  protocol.Platform = "debian"
	Alpine  protocol.Platform = "alpine"
	Default                   = Debian
)

// The architectures of images, as Debian and the container engines name them.
const (
	RISCV64 = "riscv64"
	AMD64   = "amd64"
)

// Profile is all that Portyard knows of a distribution.
type Profile struct {
	Name  protocol.Platform
	Title string
	// Arch is RISCV64, but in the profiles that Twin returns.
	Arch string
	// Libc is glibc or musl.
	Libc    string
	Triplet string
	// Aliases are other names of the platform, and other IDs that its images' os-release may have.
	Aliases []string
	// Accelerates says that its images can have the host-speed layer, which needs LayerEnv.
	Accelerates bool
	LayerEnv    []string
	Scripts     Scripts
	// ReadPackages parses a file that Scripts.Catalog made, and ReadFiles one of Scripts.Contents.
	// Both ignore files that are not theirs.
	ReadPackages func(name string, content io.Reader, found func(Package)) error
	ReadFiles    func(name string, content io.Reader, found func(path, pkg []byte)) error
	// NarrowLists, if set, cuts the files of Scripts.Catalog down to what installing wanted can need. It is
	// given what IndexLists has made of them.
	IndexLists  func(lists fs.FS) ([]byte, error)
	NarrowLists func(lists fs.FS, index []byte, wanted []string, installed map[string]string) (map[string][]byte, error)
	// Newer reports whether version a supersedes b.
	Newer func(a, b string) bool
	// BorrowsFiles names a platform whose file index fills the gaps in this one's.
	BorrowsFiles protocol.Platform

	install string
	// packages are those of the base image.
	packages []string
	// tools maps a tool of the base image to the packages that give its version.
	tools     map[string]*regexp.Regexp
	translate func(name string) string
	base      func(Sources, bool) ([]Layer, error)
}

// Scripts are what a sandbox runs to work with a distribution's packages.
type Scripts struct {
	// Installed prints a line "name version" for each installed package.
	Installed string
	// Database is a file that every install changes.
	Database string
	// Install installs its arguments. When set, $CATALOG holds what Catalog made, $CACHED holds
	// earlier downloads, and new ones go to $DOWNLOADS.
	Install string
	// Catalog writes the package lists into $CATALOG, and Contents the file lists.
	Catalog  string
	Contents string
	// Ccache writes ccache into $CATALOG. A platform without it has no compile caches.
	Ccache string
}

// Package is an entry of a distribution's package list.
type Package struct {
	Name     string
	Version  string
	Provides []string
	// Depends holds the first of each set of alternatives, and Size is in bytes once installed.
	Depends []string
	Size    int64
	// File is the name of its download, and SHA256 that file's digest, where the list gives them.
	File   string
	SHA256 string
}

var profiles = []*Profile{debian, alpine}

// twins holds the amd64 profiles of the platforms that have one.
var twins = map[protocol.Platform]*Profile{Debian: debianTwin()}

// Twin returns the same release of the distribution for amd64, or nil.
func (p *Profile) Twin() *Profile { return twins[p.Name] }

// Machine returns what `uname -m` prints in the profile's images.
func (p *Profile) Machine() string {
	if p.Arch == AMD64 {
		return "x86_64"
	}
	return p.Arch
}

// Names returns the platforms' names.
func Names() []string {
	var names []string
	for _, profile := range profiles {
		names = append(names, string(profile.Name))
	}
	return names
}

// Lookup returns the profile with that name or alias. An empty name means Default.
func Lookup[Name ~string](name Name) (*Profile, error) {
	wanted := strings.ToLower(strings.TrimSpace(string(name)))
	if wanted == "" {
		wanted = string(Default)
	}
	for _, profile := range profiles {
		if profile.Is(wanted) {
			return profile, nil
		}
	}
	return nil, fmt.Errorf("unknown platform %q: use %s", name, strings.Join(Names(), " or "))
}

// Is reports whether name, such as the ID in an os-release file, means this platform.
func (p *Profile) Is(name string) bool {
	return name == string(p.Name) || slices.Contains(p.Aliases, name)
}

// InstallCommand returns the command that installs packages on a plain machine, as root.
func (p *Profile) InstallCommand(packages []string) string {
	if len(packages) == 0 {
		return ""
	}
	command := p.install
	for _, name := range packages {
		if CheckPackageName(name) != nil {
			name = shellword.Join(strings.TrimLeft(name, "-"))
		}
		command += " " + name
	}
	return command
}

// BasePackages returns what every image of the platform holds, and so what a recipe may assume.
func (p *Profile) BasePackages() []string { return slices.Clone(p.packages) }

// Translate returns this platform's name for a package that may be named as another platform does.
// It returns "" for a package that has no counterpart and is not needed here.
func (p *Profile) Translate(name string) string { return p.translate(name) }

// TranslateAll translates packages, and drops repeats and those that are not needed.
func (p *Profile) TranslateAll(packages []string) []string {
	var translated []string
	for _, name := range packages {
		if name = p.Translate(name); name != "" && !slices.Contains(translated, name) {
			translated = append(translated, name)
		}
	}
	return translated
}

// A trailing hyphen would tell apt to remove the package.
var packageName = regexp.MustCompile(`^[A-Za-z0-9]([\w+.:=-]{0,200}[\w+])?$`)

// CheckPackageName refuses text that a package manager or a shell would read as more than a name.
func CheckPackageName(name string) error {
	if !packageName.MatchString(name) {
		return fmt.Errorf("%.80q is not a package name", name)
	}
	return nil
}
