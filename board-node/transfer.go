package boardnode

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/pkg/sftp"
	"golang.org/x/sync/errgroup"

	"github.com/portyard/portyard/internal/base/fileutil"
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

// send puts one entry on the board. replace says that one of the same type is there.
func (m *mirror) send(ctx context.Context, name string, wanted entry, replace bool) error {
	files, target := m.host.files, path.Join(m.remote, name)
	if wanted.mode.IsDir() {
		if !replace {
			if err := files.Mkdir(target); err != nil {
				return fmt.Errorf("send %s: %w", name, err)
			}
		}
		return files.Chmod(target, wanted.mode.Perm()|ownerAccess)
	}
	if replace {
		if err := files.Remove(target); err != nil {
			return fmt.Errorf("replace %s: %w", name, err)
		}
	}
	if wanted.mode == fs.ModeSymlink {
		return files.Symlink(wanted.target, target)
	}
	source, err := os.Open(filepath.Join(m.local, name))
	if err != nil {
		return err
	}
	defer source.Close()
	if err := upload(ctx, files, source, wanted.size, target, wanted.mode); err != nil {
		return fmt.Errorf("send %s: %w", name, err)
	}
	return files.Chtimes(target, sftpTime(wanted), sftpTime(wanted))
}

// sftpTime keeps a date within the 32 unsigned bits that SFTP has for it.
func sftpTime(file entry) time.Time { return time.Unix(min(max(file.modified, 0), math.MaxUint32), 0) }

// upload makes a new file, so it never writes through a link, and sets its mode before its content.
func upload(ctx context.Context, files *sftp.Client, source io.Reader, size int64, target string, mode fs.FileMode) error {
	file, err := files.OpenFile(target, os.O_WRONLY|os.O_CREATE|os.O_EXCL)
	if err != nil {
		return err
	}
	if err = file.Chmod(mode); err == nil && size > 0 {
		const packet = 32 << 10
		_, err = file.ReadFromWithConcurrency(fileutil.Cancellable(ctx, source), int(min(size/packet+1, transfers)))
	}
	return errors.Join(err, file.Close())
}

// receive writes through root, so that no name or link from the board leads out of the folder.
func (m *mirror) receive(ctx context.Context, root *os.Root, name string, wanted entry) error {
	if wanted.mode.IsDir() {
		if err := root.Mkdir(name, ownerAccess); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
		return root.Chmod(name, wanted.mode.Perm()|ownerAccess)
	}
	if err := root.Remove(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if wanted.mode == fs.ModeSymlink {
		return root.Symlink(wanted.target, name)
	}
	source, err := m.host.files.Open(path.Join(m.remote, name))
	if err != nil {
		return fmt.Errorf("fetch %s: %w", name, err)
	}
	defer source.Close()
	file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	// The library splits a large read into requests that run side by side.
	buffer := make([]byte, min(wanted.size, 1<<20)+1)
	_, err = io.CopyBuffer(struct{ io.Writer }{file}, fileutil.Cancellable(ctx, io.LimitReader(source, wanted.size)), buffer)
	if err = errors.Join(err, file.Chmod(wanted.mode), file.Close()); err != nil {
		return fmt.Errorf("fetch %s: %w", name, err)
	}
	return root.Chtimes(name, time.Time{}, time.Unix(wanted.modified, 0))
}
