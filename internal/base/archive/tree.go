package archive

import (
	"archive/tar"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/portyard/portyard/internal/base/fileutil"
)

const maxDepth = 256

// treeWriter writes entries under one folder. Nothing escapes it because every parent of an entry
// is known to be a real folder, a folder is never replaced, and a file is always created anew.
type treeWriter struct {
	ctx     context.Context
	root    string
	opts    Options
	folders map[string]*tar.Header // nil for a folder that the archive only implies
	entries int
	summary Summary
	buffer  []byte
}

func newTreeWriter(ctx context.Context, root string, opts Options) (*treeWriter, error) {
	opts.MaxBytes = cmp.Or(opts.MaxBytes, DefaultMaxBytes)
	opts.MaxEntries = cmp.Or(opts.MaxEntries, DefaultMaxEntries)
	w := &treeWriter{ctx: ctx, root: root, opts: opts, folders: map[string]*tar.Header{".": nil}, buffer: make([]byte, bufferSize)}
	return w, os.MkdirAll(root, 0o755)
}

func (w *treeWriter) add(header *tar.Header, content io.Reader) error {
	if err := cmp.Or(w.ctx.Err(), w.count()); err != nil {
		return err
	}
	if header.Typeflag == tar.TypeXGlobalHeader {
		return nil
	}
	name, err := localName(header.Name)
	if err != nil {
		return err
	}
	if err := w.makeFolder(path.Dir(name)); err != nil {
		return err
	}
	switch header.Typeflag {
	case tar.TypeDir:
		if err := w.makeFolder(name); err != nil {
			return err
		}
		w.folders[name] = &tar.Header{Mode: header.Mode, ModTime: header.ModTime}
		return nil
	case tar.TypeReg, tar.TypeGNUSparse, tar.TypeCont:
		return w.writeFile(name, header, content)
	case tar.TypeSymlink:
		if err := w.create(name, func(at string) error { return os.Symlink(header.Linkname, at) }); err != nil {
			return err
		}
		return SetModTime(filepath.Join(w.root, name), header.ModTime)
	case tar.TypeLink:
		return w.link(name, header.Linkname)
	default:
		// Devices and pipes are left out, but may still claim content that has to be skipped.
		return w.reserve(header.Size)
	}
}

func localName(name string) (string, error) {
	clean := path.Clean(name)
	if !filepath.IsLocal(clean) {
		return "", fmt.Errorf("%w: %q lies outside its folder", errUnsafe, name)
	}
	if strings.Count(clean, "/") >= maxDepth {
		return "", fmt.Errorf("%w: folders nest more than %d deep", errUnsafe, maxDepth)
	}
	return clean, nil
}

func (w *treeWriter) count() error {
	if w.entries++; w.entries > w.opts.MaxEntries {
		return fmt.Errorf("%w: more than %d entries", ErrTooLarge, w.opts.MaxEntries)
	}
	return nil
}

func (w *treeWriter) reserve(size int64) error {
	if size < 0 || size > w.opts.MaxBytes-w.summary.Bytes {
		return fmt.Errorf("%w: unpacks to more than %d MiB", ErrTooLarge, w.opts.MaxBytes>>20)
	}
	w.summary.Bytes += size
	return nil
}

func (w *treeWriter) makeFolder(name string) error {
	if _, known := w.folders[name]; known {
		return nil
	}
	if len(w.folders) > w.opts.MaxEntries {
		return fmt.Errorf("%w: more than %d folders", ErrTooLarge, w.opts.MaxEntries)
	}
	if err := w.makeFolder(path.Dir(name)); err != nil {
		return err
	}
	at := filepath.Join(w.root, name)
	if err := os.Mkdir(at, 0o755); err != nil {
		info, statErr := os.Lstat(at)
		if statErr != nil {
			return err
		}
		if !info.IsDir() {
			return fmt.Errorf("%w: it writes through %q, which is a link or a file", errUnsafe, name)
		}
	}
	w.folders[name] = nil
	return nil
}

// create calls makeAt, which must fail on an existing name. As with tar, a later entry replaces an earlier one.
func (w *treeWriter) create(name string, makeAt func(string) error) error {
	if _, isFolder := w.folders[name]; isFolder {
		return fmt.Errorf("%w: %q is both a folder and something else", errUnsafe, name)
	}
	at := filepath.Join(w.root, name)
	if err := makeAt(at); !errors.Is(err, fs.ErrExist) {
		return err
	}
	if err := os.Remove(at); err != nil {
		return err
	}
	return makeAt(at)
}

func (w *treeWriter) writeFile(name string, header *tar.Header, content io.Reader) error {
	if err := w.reserve(header.Size); err != nil {
		return err
	}
	var file *os.File
	err := w.create(name, func(at string) (err error) {
		file, err = os.OpenFile(at, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		return err
	})
	if err != nil {
		return err
	}
	// Hiding the file's ReadFrom makes the copy use the shared buffer.
	_, err = io.CopyBuffer(struct{ io.Writer }{file}, fileutil.Cancellable(w.ctx, content), w.buffer)
	if err := cmp.Or(err, file.Chmod(fs.FileMode(header.Mode).Perm()|0o400), file.Close()); err != nil {
		return fmt.Errorf("unpack %q: %w", name, err)
	}
	w.summary.Files++
	if header.ModTime.After(w.summary.Newest) {
		w.summary.Newest = header.ModTime
	}
	return SetModTime(file.Name(), header.ModTime)
}

func (w *treeWriter) link(name, target string) error {
	target, err := localName(target)
	if err != nil || target == name {
		return err
	}
	_, inRealFolder := w.folders[path.Dir(target)]
	from := filepath.Join(w.root, target)
	info, err := os.Lstat(from)
	if !inRealFolder || err != nil || info.IsDir() {
		return fmt.Errorf("%w: %q is a hard link to %q, which it does not hold", errUnsafe, name, target)
	}
	// Links count in full, since a copy of the tree expands them.
	if err := w.reserve(info.Size()); err != nil {
		return err
	}
	return w.create(name, func(at string) error { return os.Link(from, at) })
}

// finish sets what writing into the folders would have undone.
func (w *treeWriter) finish() (Summary, error) {
	for name, header := range w.folders {
		if header == nil || name == "." {
			continue
		}
		at := filepath.Join(w.root, name)
		if err := cmp.Or(os.Chmod(at, fs.FileMode(header.Mode).Perm()|0o700), SetModTime(at, header.ModTime)); err != nil {
			return Summary{}, err
		}
	}
	if w.opts.StripTop {
		return w.summary, stripTop(w.root)
	}
	return w.summary, nil
}

// SetModTime sets the times of path itself, even if it is a link.
func SetModTime(path string, t time.Time) error {
	stamp := unix.Timespec{Sec: t.Unix(), Nsec: int64(t.Nanosecond())}
	if err := unix.UtimesNanoAt(unix.AT_FDCWD, path, []unix.Timespec{stamp, stamp}, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return &fs.PathError{Op: "set time of", Path: path, Err: err}
	}
	return nil
}
