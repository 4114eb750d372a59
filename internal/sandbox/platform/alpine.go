package platform

import (
	"archive/tar"
	"cmp"
	"errors"
	"io"
	"regexp"
	"strconv"
	"strings"

	"github.com/klauspost/compress/gzip"

	"github.com/portyard/portyard/internal/base/stanza"
)

const alpineImage = "alpine:3.22"

var alpinePackages = strings.Fields(`build-base linux-headers cmake samurai meson autoconf automake libtool gettext-dev
	pkgconf git patch file curl ca-certificates python3 perl bash coreutils findutils diffutils tar xz bzip2`)

var alpine = &Profile{
	Name:    Alpine,
	Title:   "Alpine Linux",
	Arch:    RISCV64,
	Libc:    "musl",
	Triplet: "riscv64-alpine-linux-musl",
	Scripts: Scripts{
		Installed: `awk '/^P:/ { name = substr($0, 3) } /^V:/ { print name, substr($0, 3) }' /lib/apk/db/installed`,
		Database:  "/lib/apk/db/installed",
		Install:   `exec apk add --no-cache --no-progress "$@"`,
		Catalog:   `apk update --no-progress --cache-dir "$CATALOG"`,
		Contents:  `apk update --no-progress --cache-dir "$CATALOG"`,
	},
	ReadPackages: readAlpinePackages,
	ReadFiles:    readAlpineFiles,
	// One release's repositories hold a name once, so any steady order will do.
	Newer: func(a, b string) bool { return a > b },
	// Alpine's index names programs, libraries and pkg-config files, but no headers.
	BorrowsFiles: Debian,

	install:  "apk add --no-cache",
	packages: alpinePackages,
	tools: map[string]*regexp.Regexp{
		"gcc":      regexp.MustCompile(`^gcc$`),
		"binutils": regexp.MustCompile(`^binutils$`),
		"libc":     regexp.MustCompile(`^musl$`),
		"make":     regexp.MustCompile(`^make$`),
		"cmake":    regexp.MustCompile(`^cmake$`),
		"meson":    regexp.MustCompile(`^meson$`),
		"autoconf": regexp.MustCompile(`^autoconf$`),
	},
	translate: toAlpine,
	base:      alpineBase,
}

func alpineBase(sources Sources, _ bool) ([]Layer, error) {
	root := Layer{
		Name:    "root",
		Archive: sources.AlpineRoot,
		Remedy: "set PORTYARD_ALPINE_ROOTFS to Alpine's riscv64 mini root filesystem (alpine-minirootfs-*-riscv64.tar.gz), " +
			"or PORTYARD_ALPINE_IMAGE to an image that this machine can pull, or pass --image",
	}
	if root.Archive == "" {
		root.Pull = cmp.Or(sources.AlpineImage, alpineImage)
	}
	base := scripted("base", "alpine/packages", packagesSetting(alpinePackages), "MIRROR="+sources.AlpineMirror)
	base.Files["toolchain.sh"] = []byte(script("alpine/toolchain.sh"))
	base.Remedy = "check that Alpine's repositories can be reached, or set PORTYARD_ALPINE_MIRROR, or pass --image"
	return []Layer{root, base}, nil
}

// readAlpinePackages reads an APKINDEX.tar.gz: a signature and an index, gzipped apart, that form one tar.
func readAlpinePackages(name string, content io.Reader, found func(Package)) error {
	if !strings.HasPrefix(name, "APKINDEX.") {
		return nil
	}
	unzipped, err := gzip.NewReader(content)
	if err != nil {
		return err
	}
	archive := tar.NewReader(unzipped)
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return errors.New("the archive holds no APKINDEX")
		} else if err != nil {
			return err
		} else if header.Name == "APKINDEX" {
			break
		}
	}
	return stanza.Read(archive, func(s stanza.Stanza) {
		pkg := Package{Name: s.Field("P"), Version: s.Field("V")}
		for provided := range strings.FieldsSeq(s.Field("p")) {
			name, _, _ := strings.Cut(provided, "=")
			pkg.Provides = append(pkg.Provides, name)
		}
		// A name after ! is a conflict, and is left empty.
		for needed := range strings.FieldsSeq(s.Field("D")) {
			if name := needed[:strings.IndexAny(needed+"=", "!<>=~")]; name != "" {
				pkg.Depends = append(pkg.Depends, name)
			}
		}
		pkg.Size, _ = strconv.ParseInt(s.Field("I"), 10, 64) // the field is optional
		if pkg.Name != "" && pkg.Version != "" {
			found(pkg)
		}
	})
}

// readAlpineFiles turns what packages provide into the paths where such files lie.
func readAlpineFiles(name string, content io.Reader, found func(path, pkg []byte)) error {
	return readAlpinePackages(name, content, func(pkg Package) {
		for _, provided := range pkg.Provides {
			switch kind, name, _ := strings.Cut(provided, ":"); kind {
			case "cmd":
				found([]byte("/usr/bin/"+name), []byte(pkg.Name))
			case "so":
				found([]byte("/usr/lib/"+name), []byte(pkg.Name))
			case "pc":
				found([]byte("/usr/lib/pkgconfig/"+name+".pc"), []byte(pkg.Name))
			}
		}
	})
}
