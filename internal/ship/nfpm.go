package ship

import (
	"slices"
	"strings"

	"github.com/goreleaser/nfpm/v2"
	"github.com/goreleaser/nfpm/v2/files"

	"github.com/portyard/portyard/protocol"
)

// describe returns what the distributions' formats share of one part, which also gets the documents.
func (p *Package) describe(part part, documents map[string]string) (*nfpm.Info, error) {
	info := &nfpm.Info{
		Name: part.name, Arch: p.Arch, Platform: "linux", Maintainer: p.maintainer(), Homepage: p.homepage(),
		Description: p.Summary(), MTime: p.time(), DisableGlobbing: true,
	}
	if part.dev {
		info.Description += " (development files)"
		if !p.Runtime {
			info.Provides = []string{p.Name}
		}
	}
	own := slices.DeleteFunc(slices.Clone(p.Payload.Files), func(file protocol.ShippedFile) bool { return file.Dev != part.dev })
	own, err := p.Payload.withDocuments(own, documents)
	for _, file := range own {
		content := &files.Content{
			Source: p.Payload.local[file.From], Destination: "/" + file.Path,
			FileInfo: &files.ContentFileInfo{Mode: modeOf(file), MTime: p.time()},
		}
		switch {
		case file.Link != "":
			content.Source, content.Type, content.FileInfo.Mode = file.Link, files.TypeSymlink, 0o777
		case strings.HasPrefix(file.Path, "etc/"):
			content.Type = files.TypeConfig
		}
		info.Contents = append(info.Contents, content)
	}
	return info, err
}
