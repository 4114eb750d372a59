package verify

import (
	"debug/elf"
	"path"
	"regexp"
	"slices"
)

// runtimeLibrary matches what every image has from its distribution.
var runtimeLibrary = regexp.MustCompile(`^(?:ld-.*|lib(?:c|m|dl|rt|pthread|resolv|gcc_s|stdc\+\+|atomic)\.(?:so|musl).*)$`)

// NeededElsewhere returns the libraries that the outputs need and do not hold, besides the language runtimes.
func (o *Outputs) NeededElsewhere() []string {
	var names []string
	for _, f := range slices.Concat(o.built, o.foreign) {
		for _, name := range f.needed {
			if name = path.Base(name); !o.held[name] && !runtimeLibrary.MatchString(name) {
				names = append(names, name)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// baseNames returns the names by which a loader could find the listing's files.
func (l listing) baseNames() map[string]bool {
	names := map[string]bool{}
	for _, f := range l.files {
		names[path.Base(f.name)] = true
		for _, link := range l.links[f.path()] {
			names[path.Base(link)] = true
		}
	}
	return names
}

func neededBy(file *elf.File) []string {
	names, _ := file.ImportedLibraries() // the load check reports a file that is malformed
	return names
}
