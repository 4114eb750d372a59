package ship

import (
	"slices"

	"github.com/portyard/portyard/internal/ship/naming"
)

// used is another entry's package that this one was built against.
type used struct {
	Identity
	// direct is set if the list names it for this entry.
	direct bool
}

// Use says how the package of an entry that this one depends on is named where this one will be installed.
func (p *Package) Use(other Identity, direct bool) { p.used = append(p.used, used{other, direct}) }

// relation asks for a package from a version on.
type relation struct {
	name  string
	least Version
}

// entryRelations returns the other entries' packages that a part needs. A program needs the libraries that it
// links, and building against a library may need what that was built against.
func (p *Package) entryRelations(part part) (relations []relation) {
	for _, other := range p.used {
		switch {
		case part.dev && other.direct && other.Dev:
			relations = append(relations, relation{other.Name + devSuffix, other.Version})
		case !part.dev && other.Runtime && p.Result.Contents.LinksTo(other.Entry):
			relations = append(relations, relation{other.Name, other.Version})
		}
	}
	return relations
}

// sonameMark is a virtual package that stands for a library's interface. An entry keeps its package's name when its
// soname changes, so this is what makes apt hold that upgrade back until the programs have followed.
func sonameMark(soname string) string { return naming.Package("soname-" + soname) }

// interpreters leaves out what is no package's name, since a node wrote these.
func (p *Package) interpreters() []string {
	return slices.DeleteFunc(slices.Clone(p.Result.Contents.Interpreters), func(name string) bool { return name != naming.Package(name) })
}

// SystemPackages names the distribution's packages that its parts depend on.
func (p *Package) SystemPackages() []string {
	names := append(p.headerPackages(), p.interpreters()...)
	for _, link := range p.Result.Contents.Links {
		if link.Package != "" && !slices.Contains(names, link.Package) {
			names = append(names, link.Package)
		}
	}
	return names
}
