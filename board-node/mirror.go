package boardnode

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/portyard/portyard/internal/sandbox"
	"github.com/portyard/portyard/protocol"
)

// mirror is a local folder and its copy on the board. Only what has changed on either side since
// they last agreed is sent.
type mirror struct {
	host          *sshHost
	local, remote string

	mu sync.Mutex
	// agreed holds both sides of each file as they were when last known to be the same.
	agreed map[string]sides
}

type sides struct{ local, remote entry }

// changes turn one tree into another, when made in this order.
type changes struct {
	// remove holds nothing that lies under another of its paths.
	remove []string
	// folders is by depth, parents first.
	folders [][]string
	// copy holds files and links.
	copy []string
}

func plan(from, to listing, same func(name string) bool) changes {
	var todo changes
	obsolete := func(name string) bool {
		wanted, stays := from[name]
		return !stays || wanted.mode.Type() != to[name].mode.Type()
	}
	for name := range to {
		if parent := path.Dir(name); obsolete(name) && (parent == "." || !obsolete(parent)) {
			todo.remove = append(todo.remove, name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(from)) {
		wanted, held := from[name], to[name]
		switch {
		case wanted.mode.IsDir() && wanted.mode|ownerAccess != held.mode|ownerAccess:
			depth := strings.Count(name, "/")
			for len(todo.folders) <= depth {
				todo.folders = append(todo.folders, nil)
			}
			todo.folders[depth] = append(todo.folders[depth], name)
		case wanted.mode == fs.ModeSymlink && wanted != held, wanted.mode.IsRegular() && !same(name):
			todo.copy = append(todo.copy, name)
		}
	}
	return todo
}

// ownerAccess is added to each folder's mode, so that it can be filled, and later removed.
const ownerAccess = 0o700

func (m *mirror) sync(ctx context.Context, direction func(context.Context) error) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	err := direction(ctx)
	if errors.Is(err, fs.ErrPermission) && m.host.reclaim(ctx, m.remote) == nil {
		err = direction(ctx)
	}
	// A process that the build left running can remove a file between its listing and its copy.
	if errors.Is(err, fs.ErrNotExist) {
		err = direction(ctx)
	}
	return m.host.explain(ctx, err)
}

func (m *mirror) list(ctx context.Context) (local, remote listing, same func(string) bool, err error) {
	if local, err = listLocal(m.local); err == nil {
		remote, err = listRemote(ctx, m.host.files, m.remote)
	}
	return local, remote, func(name string) bool {
		was, known := m.agreed[name]
		return known && was == sides{local[name], remote[name]}
	}, err
}

func (m *mirror) push(ctx context.Context) error {
	if err := m.host.files.MkdirAll(m.remote); err != nil {
		return err
	}
	now, err := m.boardTime()
	if err != nil {
		return err
	}
	local, remote, same, err := m.list(ctx)
	if err != nil {
		return err
	}
	todo := plan(local, remote, same)
	for i, name := range todo.remove {
		todo.remove[i] = path.Join(m.remote, name)
	}
	if err := m.host.removeAll(ctx, todo.remove); err != nil {
		return err
	}
	for _, names := range append(todo.folders, todo.copy) {
		err := inParallel(ctx, names, func(ctx context.Context, name string) error {
			held, exists := remote[name]
			return m.send(ctx, name, local[name], exists && held.mode.Type() == local[name].mode.Type())
		})
		if err != nil {
			m.agreed = nil
			return m.blameDisk(err)
		}
	}
	for _, name := range todo.copy {
		sent := local[name]
		sent.changed, sent.modified = 0, sftpTime(sent).Unix()
		remote[name] = sent
	}
	m.agree(local, remote, now)
	return nil
}

func (m *mirror) pull(ctx context.Context) error {
	now, err := m.boardTime()
	if err != nil {
		return err
	}
	local, remote, same, err := m.list(ctx)
	if err != nil {
		return err
	}
	todo := plan(remote, local, same)
	var size int64
	for _, name := range todo.copy {
		if size += remote[name].size; size > sandbox.DefaultDisk || size < 0 {
			return protocol.Errorf(protocol.CauseResourceLimit, "the build left over %d GiB of files", sandbox.DefaultDisk>>30)
		}
	}
	root, err := os.OpenRoot(m.local)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, name := range todo.remove {
		if err := root.RemoveAll(name); err != nil {
			return err
		}
	}
	for _, names := range append(todo.folders, todo.copy) {
		err := inParallel(ctx, names, func(ctx context.Context, name string) error { return m.receive(ctx, root, name, remote[name]) })
		if err != nil {
			m.agreed = nil
			return err
		}
	}
	if local, err = listLocal(m.local); err != nil {
		return err
	}
	m.agree(local, remote, now)
	return nil
}

// agree leaves out files dated this second or later: they could change again with no change of date.
func (m *mirror) agree(local, remote listing, now int64) {
	m.agreed = make(map[string]sides, len(local))
	for name, file := range local {
		if file.mode.IsRegular() && remote[name].modified < now {
			m.agreed[name] = sides{file, remote[name]}
		}
	}
}

// boardTime returns the date that the board gives a file written now.
func (m *mirror) boardTime() (int64, error) {
	clock, err := m.host.files.Create(path.Join(m.host.dir, "clock"))
	if err != nil {
		return 0, err
	}
	defer clock.Close()
	info, err := clock.Stat()
	if err != nil {
		return 0, err
	}
	return info.ModTime().Unix(), nil
}

// blameDisk looks behind a failed write, since SFTP reports a full disk as a plain failure.
func (m *mirror) blameDisk(err error) error {
	if disk, statErr := m.host.files.StatVFS(m.remote); statErr == nil && disk.Bavail*disk.Frsize < 16<<20 {
		return protocol.Errorf(protocol.CauseDiskFull, "the board's disk is full: %w", err)
	}
	return err
}
