package boardnode

import (
	"cmp"
	"context"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"syscall"

	"github.com/pkg/sftp"
	"golang.org/x/sync/errgroup"

	"github.com/portyard/portyard/protocol"
)

const (
	// transfers is how many SFTP requests are in flight, which hides the link's latency.
	transfers  = 32
	maxEntries = 2_000_000
	maxDepth   = 256
)

// entry is a file, folder or link. Two that are equal are taken to have the same content.
type entry struct {
	mode fs.FileMode
	size int64
	// modified is in seconds, which is all that SFTP carries.
	modified int64
	// changed is a local file's change time in nanoseconds, which no copy or edit preserves.
	changed int64
	target  string
}

// listing is a tree by slash-separated relative path. Devices, pipes and sockets are left out.
type listing map[string]entry

func entryOf(info fs.FileInfo) (entry, bool) {
	switch kind := info.Mode().Type(); kind {
	case 0:
		found := entry{mode: info.Mode().Perm(), size: info.Size(), modified: info.ModTime().Unix()}
		if stat, ok := info.Sys().(*syscall.Stat_t); ok {
			found.changed = stat.Ctim.Nano()
		}
		return found, true
	case fs.ModeDir:
		return entry{mode: kind | info.Mode().Perm()}, true
	case fs.ModeSymlink:
		return entry{mode: kind}, true
	}
	return entry{}, false
}

func listLocal(dir string) (listing, error) {
	found := listing{}
	dir, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return nil, err
	}
	err = filepath.Walk(dir, func(file string, info fs.FileInfo, err error) error {
		if err != nil || file == dir {
			return err
		}
		next, wanted := entryOf(info)
		if next.mode == fs.ModeSymlink {
			next.target, err = os.Readlink(file)
		}
		if wanted {
			found[strings.TrimPrefix(file, dir+"/")] = next
		}
		return err
	})
	return found, err
}

// listRemote reads a level of the tree at a time, and follows no link.
func listRemote(ctx context.Context, files *sftp.Client, dir string) (listing, error) {
	var mu sync.Mutex
	found := listing{}
	for depth, level := 0, []string{"."}; len(level) > 0; depth++ {
		if depth > maxDepth {
			return nil, protocol.Errorf(protocol.CauseResourceLimit, "the build's folders are over %d deep", maxDepth)
		}
		var below []string
		err := inParallel(ctx, level, func(ctx context.Context, folder string) error {
			children, err := listFolder(ctx, files, dir, folder)
			mu.Lock()
			defer mu.Unlock()
			for name, child := range children {
				found[name] = child
				if child.mode.IsDir() {
					below = append(below, name)
				}
			}
			if len(found) > maxEntries {
				return protocol.Errorf(protocol.CauseResourceLimit, "the build left over %d files", maxEntries)
			}
			return err
		})
		if err != nil {
			return nil, err
		}
		level = below
	}
	return found, nil
}

func listFolder(ctx context.Context, files *sftp.Client, dir, folder string) (listing, error) {
	infos, err := files.ReadDirContext(ctx, path.Join(dir, folder))
	if err != nil {
		return nil, err
	}
	found := listing{}
	for _, info := range infos {
		name := path.Join(folder, info.Name())
		child, wanted := entryOf(info)
		if !wanted || !filepath.IsLocal(info.Name()) || path.Dir(name) != folder {
			continue
		}
		if child.mode == fs.ModeSymlink {
			if child.target, err = files.ReadLink(path.Join(dir, name)); err != nil {
				return nil, err
			}
		}
		found[name] = child
	}
	return found, nil
}

func inParallel(ctx context.Context, names []string, do func(context.Context, string) error) error {
	group, running := errgroup.WithContext(ctx)
	group.SetLimit(transfers)
	for _, name := range names {
		if running.Err() != nil {
			break
		}
		group.Go(func() error { return do(running, name) })
	}
	return cmp.Or(group.Wait(), ctx.Err())
}
