package boardnode

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path"
	"path/filepath"
	"time"

	"github.com/pkg/sftp"

	"github.com/portyard/portyard/internal/base/fileutil"
)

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
