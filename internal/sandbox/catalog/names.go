package catalog

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"slices"
)

// HasAny reports whether the distribution has a package with one of the names. A release keeps its names,
// so lists of any age serve, and they are fetched only if there are none.
func (x Index) HasAny(ctx context.Context, names ...string) (bool, error) {
	list := &Lists{}
	if all, _ := generations(x.catalogs.Dir(x.image), "lists"); len(all) > 0 {
		list.versions, _ = os.ReadFile(filepath.Join(all[len(all)-1], versionsFile)) // fetched below if unreadable
	}
	if len(list.versions) == 0 {
		var err error
		if list, err = x.catalogs.Lists(ctx, x.image, io.Discard); err != nil {
			return false, err
		}
	}
	return slices.ContainsFunc(names, func(name string) bool { return list.Version(name) != "" }), nil
}
