package repository

import (
	"slices"

	"github.com/portyard/portyard/internal/ship"
	"github.com/portyard/portyard/protocol"
)

func (a *adding) dependenciesOf(one *candidate) (needed []*candidate) {
	for _, name := range one.pkg.Depends {
		if other := a.candidates[packageKey{one.job.Platform, name}]; other != nil {
			needed = append(needed, other)
		}
	}
	return needed
}

// relate names the releases of the entries that a package was built against. It refuses one that could not be installed.
func (a *adding) relate(pkg *ship.Package, one *candidate) error {
	for _, supplied := range pkg.Result.Supplied {
		direct := slices.Contains(one.pkg.Depends, supplied.Name)
		if r := a.releaseOf(one.job.Platform, supplied); r != nil {
			pkg.Use(r.Identity, direct)
		} else if pkg.Result.Contents.LinksTo(supplied.Name) || direct && pkg.Dev {
			return refuse("it needs %s, and the build of that which it was made with is not published", supplied.Name)
		}
	}
	return nil
}

// releaseOf returns this run's release of an entry, or else the latest one if it has the same files.
func (a *adding) releaseOf(platform protocol.Platform, supplied protocol.Supplied) *release {
	if other := a.candidates[packageKey{platform, supplied.Name}]; other != nil && other.row.Outcome != LeftOut {
		return &a.catalog.Releases[other.release]
	}
	for at, r := range slices.Backward(a.catalog.Releases) {
		if r.Entry == supplied.Name && r.Platform == platform {
			if r.Digest == supplied.Digest {
				return &a.catalog.Releases[at]
			}
			break
		}
	}
	return nil
}
