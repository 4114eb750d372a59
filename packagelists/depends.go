package packagelists

import (
	"slices"
	"strings"

	"github.com/portyard/portyard/internal/base/graph"
	"github.com/portyard/portyard/protocol"
)

// checkDepends spells each dependency as its entry does, and reports those that cannot be met.
func (b *builder) checkDepends() {
	packages, names := b.list.Packages, map[string]string{}
	for _, pkg := range packages {
		names[strings.ToLower(pkg.Name)] = pkg.Name
	}
	for i, pkg := range packages {
		var depends []string
		for _, written := range pkg.Depends {
			if name, known := names[strings.ToLower(written)]; !known {
				_, err := protocol.CheckDepends([]protocol.Package{{Name: pkg.Name, Depends: []string{written}}})
				b.report(b.list.Positions[i], Unreadable, "", "%v", err)
			} else if !slices.Contains(depends, name) {
				depends = append(depends, name)
			}
		}
		packages[i].Depends = depends
	}
	if at, err := protocol.CheckDepends(packages); err != nil {
		b.report(b.list.Positions[at], Unreadable, "", "%v", err)
	}
}

// withDependencies returns, in the order of all, the selected packages and those that they depend on.
func withDependencies(selected, all []protocol.Package) []protocol.Package {
	depends, wanted := map[string][]string{}, map[string]bool{}
	for _, pkg := range all {
		depends[pkg.Name] = pkg.Depends
	}
	var roots []string
	for _, pkg := range selected {
		roots = append(roots, pkg.Name)
	}
	needed, _ := graph.Sort(roots, func(name string) []string { return depends[name] })
	if len(needed) <= len(selected) {
		return selected
	}
	for _, name := range needed {
		wanted[name] = true
	}
	return slices.DeleteFunc(slices.Clone(all), func(pkg protocol.Package) bool { return !wanted[pkg.Name] })
}
