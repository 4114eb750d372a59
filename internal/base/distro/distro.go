// Package distro knows the distribution of a host: what its packages are called, and where it finds Debian.
package distro

import (
	"os"
	"slices"
	"strconv"
	"strings"
)

// Release is what an os-release file says.
type Release struct {
	ID string
	// Like are the distributions that it derives from.
	Like []string
	// Major is the first number of its version. A rolling release has none.
	Major int
}

// Parse reads an os-release file.
func Parse(text string) Release {
	var r Release
	for line := range strings.Lines(text) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		switch value = strings.Trim(value, `"'`); name {
		case "ID":
			r.ID = value
		case "ID_LIKE":
			r.Like = strings.Fields(value)
		case "VERSION_ID":
			major, _, _ := strings.Cut(value, ".")
			r.Major, _ = strconv.Atoi(major)
		}
	}
	return r
}

// Local returns this machine's release.
func Local() Release {
	text, _ := os.ReadFile("/etc/os-release") // without it, remedies name no command
	return Parse(string(text))
}

// Before reports whether r is a release of Debian or Ubuntu that is older than the one given for it.
func (r Release) Before(debian, ubuntu int) bool {
	return r.Major > 0 && (r.ID == "debian" && r.Major < debian || r.ID == "ubuntu" && r.Major < ubuntu)
}

// Supported reports whether the release's own packages are new enough, as far as is known.
func (r Release) Supported() bool { return !r.Before(12, 24) }

// Install says how to get packages, which are named as in Debian.
func (r Release) Install(packages string) string {
	if r.ID != "debian" && !slices.Contains(r.Like, "debian") {
		return "install what Debian calls " + packages
	}
	return "run `sudo apt-get install " + packages + "`"
}

// EmulatorPackage names the package that registers a static QEMU. Since QEMU 9.1 the plain one is static.
func (r Release) EmulatorPackage() string {
	if r.Before(13, 25) || r.ID != "debian" && r.ID != "ubuntu" {
		return "qemu-user-static"
	}
	return "qemu-user-binfmt"
}
