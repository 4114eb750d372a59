package contents

import (
	"context"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/portyard/portyard/protocol"
)

// maxProvided keeps a result small. The shortest names stay, which are those that builds ask for first.
const maxProvided = 500

var cmakeConfig = regexp.MustCompile(`^(.+?)(?:Config|-config)\.cmake$`)

// listProvided names the files by which another build would ask for this one.
func (s *survey) listProvided(context.Context) error {
	var names []string
	for _, file := range s.inventory.Files {
		name := path.Base(file.Path)
		if _, header, found := strings.Cut(file.Path, "/include/"); found {
			names = append(names, header)
			// Its pkg-config file may add the project's own folder to the path.
			if _, inner, nested := strings.Cut(header, "/"); nested {
				names = append(names, inner)
			}
		} else if match := cmakeConfig.FindStringSubmatch(name); match != nil {
			names = append(names, match[1]+protocol.CMakePackageSuffix)
		} else if ext := path.Ext(name); ext == ".pc" {
			names = append(names, name)
		} else if cLibrary.MatchString(name) && (ext == ".so" || ext == ".a") {
			stem := strings.TrimSuffix(name, ext)
			names = append(names, stem, strings.TrimPrefix(stem, "lib")+protocol.CMakePackageSuffix)
		}
	}
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	slices.SortStableFunc(names, func(a, b string) int { return weight(a) - weight(b) })
	s.contents.Provides = names[:min(len(names), maxProvided)]
	return nil
}

func weight(name string) int {
	if isHeader(name) {
		return 1 + strings.Count(name, "/")
	}
	return 0
}

// supplierOf returns the entry that the build depends on for a library, if one has it.
func (s *survey) supplierOf(soname string) string {
	for _, supply := range s.Supplies {
		if slices.Contains(supply.Result.Contents.Libraries, soname) {
			return supply.Entry
		}
	}
	return ""
}

// addCompiledInSupplies adds the entries that have headers and no shared library, with all that they include.
func (s *survey) addCompiledInSupplies(context.Context) error {
	for _, supply := range s.Supplies {
		if !supply.Dev || len(supply.Result.Contents.Libraries) > 0 {
			continue
		}
		s.addComponent(protocol.Component{
			Kind: protocol.ComponentSystem, Name: supply.Name, Version: supply.Version.Upstream, Notices: supply.Payload.Notices,
		})
		for _, component := range supply.Payload.Components {
			s.addComponent(component)
		}
	}
	return nil
}
