package platform

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"pault.ag/go/debian/version"
)

// DebianSuite is the release of the Debian images.
const DebianSuite = "trixie"

var debianPackages = strings.Fields(`build-essential cmake ninja-build meson autoconf automake libtool gettext autopoint
	pkgconf git patch file curl ca-certificates python3 xz-utils bzip2`)

var debian = &Profile{
	Name:        Debian,
	Title:       "Debian 13 (trixie)",
	Arch:        RISCV64,
	Libc:        "glibc",
	Triplet:     "riscv64-unknown-linux-gnu",
	Aliases:     []string{"ubuntu"},
	Accelerates: true,
	// Bash and make take these from the environment before their compiled-in values.
	LayerEnv: []string{"HOSTTYPE=riscv64", "MACHTYPE=riscv64-unknown-linux-gnu", "MAKE_HOST=riscv64-unknown-linux-gnu"},
	Scripts: Scripts{
		Installed: `dpkg-query -W -f '${db:Status-Status} ${Package} ${Version}\n' | sed -n 's/^installed //p'`,
		Database:  "/var/lib/dpkg/status",
		Install:   script("debian/install.sh"),
		Catalog:   script("debian/catalog.sh"),
		Contents:  script("debian/contents.sh"),
		Ccache:    script("debian/ccache.sh"),
	},
	ReadPackages: debianPackageReader(RISCV64),
	ReadFiles:    readDebianContents,
	IndexLists:   indexDebianLists,
	NarrowLists:  narrowDebianLists,
	Newer:        newerDebianVersion,

	install:  "apt-get update && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends",
	packages: debianPackages,
	tools: map[string]*regexp.Regexp{
		"gcc":      regexp.MustCompile(`^gcc-\d+$`),
		"binutils": regexp.MustCompile(`^binutils$`),
		"libc":     regexp.MustCompile(`^libc6$`),
		"make":     regexp.MustCompile(`^make$`),
		"cmake":    regexp.MustCompile(`^cmake$`),
		"meson":    regexp.MustCompile(`^meson$`),
		"autoconf": regexp.MustCompile(`^autoconf$`),
	},
	translate: toDebian,
	base:      debianBase,
}

var signedBy = regexp.MustCompile(`signed-by=([^\s\]]+)`)

func debianBase(sources Sources, accelerate bool) ([]Layer, error) {
	base := scripted("base", "debian/base",
		accelerateSetting(accelerate), packagesSetting(debianPackages), "SUITE="+DebianSuite, "MIRROR="+sources.DebianMirror)
	return debianLayers(base, sources)
}

// debianLayers returns a root that mmdebstrap builds, and the layer of the user's repositories.
func debianLayers(base Layer, sources Sources) ([]Layer, error) {
	base.Needs = "mmdebstrap"
	base.Remedy = "check that Debian's archive can be reached, or set PORTYARD_DEBIAN_MIRROR, or pass an image of your own with --image"
	if len(sources.AptSources) == 0 {
		return []Layer{base}, nil
	}

	extra := scripted("sources", "debian/sources")
	extra.Remedy = "check the repositories and keys in PORTYARD_APT_SOURCES"
	for i, line := range sources.AptSources {
		// Debian's own keyring is in the image already.
		if match := signedBy.FindStringSubmatch(line); match != nil && !strings.HasPrefix(match[1], "/usr/share/keyrings/debian-archive-") {
			key, err := os.ReadFile(match[1])
			if err != nil {
				return nil, fmt.Errorf("read a key that PORTYARD_APT_SOURCES names: %w", err)
			}
			name := fmt.Sprintf("key-%d%s", i, filepath.Ext(match[1]))
			extra.Files[name] = key
			line = strings.Replace(line, match[0], "signed-by=/etc/apt/keyrings/"+name, 1)
		}
		extra.Files["extra.list"] = append(extra.Files["extra.list"], line+"\n"...)
	}
	return []Layer{base, extra}, nil
}

func newerDebianVersion(a, b string) bool {
	first, errFirst := version.Parse(a)
	second, errSecond := version.Parse(b)
	if errFirst != nil || errSecond != nil {
		return a > b
	}
	return version.Compare(first, second) > 0
}
