package ship

import (
	"fmt"
	"io"
	"regexp"
	"strings"

	nfpmapk "github.com/goreleaser/nfpm/v2/apk"

	"github.com/portyard/portyard/internal/sandbox/platform"
)

var apk = &Format{
	Name:     FormatAPK,
	Platform: platform.Alpine,
	files: func(p *Package) (files []File) {
		for _, part := range p.parts() {
			files = append(files, File{
				Name:  fmt.Sprintf("%s-%s.apk", part.name, apkVersion(p.Version)),
				Write: func(w io.Writer) error { return p.writeAPK(w, part) },
			})
		}
		return files
	},
}

var apkUpstream = regexp.MustCompile(`^(\d+(?:\.\d+)*[a-z]?)(?:(~)(alpha|beta|pre|rc)?\D*(\d*))?`)

// apkVersion keeps what apk's narrower grammar allows of a version. It has no epoch.
func apkVersion(v Version) string {
	match := apkUpstream.FindStringSubmatch(strings.ToLower(v.Upstream))
	version := match[1]
	if match[3] != "" {
		version += "_" + match[3] + match[4]
	} else if match[2] != "" {
		version += "_pre" + match[4]
	}
	return fmt.Sprintf("%s-r%d", version, v.Build)
}

func (p *Package) writeAPK(w io.Writer, part part) error {
	info, err := p.describe(part, map[string]string{"usr/share/licenses/" + part.name + "/LICENSE": p.notices()})
	if err != nil {
		return err
	}
	info.Version, info.License = apkVersion(p.Version), p.Licence()
	if part.dev {
		info.Depends = append(info.Depends, p.headerPackages()...)
		if p.Runtime {
			info.Depends = append(info.Depends, p.Name+"="+info.Version)
		}
	} else {
		info.Depends = append(info.Depends, p.interpreters()...)
		for _, link := range p.Result.Contents.Links {
			info.Depends = append(info.Depends, "so:"+line(link.Soname))
		}
		for _, soname := range p.Result.Contents.Libraries {
			info.Provides = append(info.Provides, "so:"+line(soname)+"=0")
		}
	}
	for _, other := range p.entryRelations(part) {
		info.Depends = append(info.Depends, other.name+">="+apkVersion(other.least))
	}
	info.Depends = sortedSet(info.Depends)
	return nfpmapk.Default.Package(info, w)
}
