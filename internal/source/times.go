package source

import (
	"context"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"github.com/portyard/portyard/internal/base/archive"
)

// backdate moves the files that are dated after now to just after the newest other file, keeping their
// order. Meson refuses a file from the future, and make never finds its outputs up to date.
func backdate(ctx context.Context, dir string, now time.Time) error {
	future, latest := map[int64][]string{}, time.Unix(earliestEpoch, 0)
	err := archive.Root{Dir: dir}.Walk(ctx, func(name string, info fs.FileInfo) error {
		if at := info.ModTime(); at.After(now) {
			future[at.UnixMicro()] = append(future[at.UnixMicro()], name)
		} else if !info.IsDir() && at.After(latest) {
			latest = at
		}
		return nil
	})
	if err != nil || len(future) == 0 {
		return err
	}
	step := min(time.Second, now.Sub(latest)/time.Duration(len(future)))
	for _, at := range slices.Sorted(maps.Keys(future)) {
		latest = latest.Add(step)
		for _, name := range future[at] {
			if err := archive.SetModTime(filepath.Join(dir, name), latest); err != nil {
				return err
			}
		}
	}
	return nil
}
