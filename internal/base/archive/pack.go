package archive

import (
	"archive/tar"
	"cmp"
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"syscall"

	"github.com/klauspost/compress/zstd"
	"golang.org/x/sync/errgroup"

	"github.com/portyard/portyard/internal/base/fileutil"
)

// Root is a folder, or a single file, to pack.
type Root struct {
	Dir string
	// Prefix is its name in the archive. When empty, a folder's content lies at the top.
	Prefix string
	// Skip, if set, leaves out an entry and all below it. The name is relative to Dir.
	Skip func(name string, entry fs.DirEntry) bool
}

// Walk visits the files, folders and links of the root in lexical order, starting with ".".
// It follows no link, not even Dir itself, and passes over sockets, pipes and devices.
func (r Root) Walk(ctx context.Context, visit func(name string, info fs.FileInfo) error) error {
	return filepath.WalkDir(r.Dir, func(at string, entry fs.DirEntry, err error) error {
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		name, err := filepath.Rel(r.Dir, at)
		if err != nil {
			return err
		}
		if name != "." && r.Skip != nil && r.Skip(name, entry) {
			if entry.IsDir() {
				return fs.SkipDir
			}
			return nil
		}
		if entry.Type()&^(fs.ModeDir|fs.ModeSymlink) != 0 {
			return nil
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		return visit(name, info)
	})
}

// Pack writes the roots to w as one tar.zst. The same trees always give the same bytes.
func Pack(ctx context.Context, w io.Writer, roots ...Root) (err error) {
	compressor, err := zstd.NewWriter(w, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1))
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, compressor.Close()) }()
	entries := tar.NewWriter(compressor)
	buffer := make([]byte, bufferSize)
	for _, root := range roots {
		err := root.Walk(ctx, func(name string, info fs.FileInfo) error {
			stored := path.Join(root.Prefix, name)
			if stored == "." {
				if info.IsDir() {
					return nil
				}
				stored = info.Name()
			}
			return writeEntry(ctx, entries, stored, filepath.Join(root.Dir, name), info, buffer)
		})
		if err != nil {
			return fmt.Errorf("pack %s: %w", root.Dir, err)
		}
	}
	return entries.Close()
}

func writeEntry(ctx context.Context, w *tar.Writer, name, at string, info fs.FileInfo, buffer []byte) error {
	// PAX keeps fractions of a second, which make compares.
	header := &tar.Header{Name: name, Mode: int64(info.Mode().Perm()), ModTime: info.ModTime(), Format: tar.FormatPAX}
	switch {
	case info.IsDir():
		header.Typeflag, header.Name = tar.TypeDir, name+"/"
		return w.WriteHeader(header)
	case info.Mode()&fs.ModeSymlink != 0:
		target, err := os.Readlink(at)
		if err != nil {
			return err
		}
		header.Typeflag, header.Linkname = tar.TypeSymlink, target
		return w.WriteHeader(header)
	}
	file, err := openUnfollowed(at)
	if err != nil {
		return err
	}
	defer file.Close()
	header.Typeflag, header.Size = tar.TypeReg, info.Size()
	if err := w.WriteHeader(header); err != nil {
		return err
	}
	_, err = io.CopyBuffer(w, fileutil.Cancellable(ctx, file), buffer)
	return err
}

// openUnfollowed neither follows a link nor waits on a pipe that has just taken a file's place.
func openUnfollowed(at string) (*os.File, error) {
	return os.OpenFile(at, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
}

// CopyTree copies the folder from to the folder to, which must be empty or absent. It keeps
// permissions, links and modification times, and the copy shares no file with the original.
func CopyTree(ctx context.Context, from, to string) error { return copyTree(ctx, from, to, copyFile) }

// LinkTree is CopyTree with hard links in place of copies, so writing into a file changes both trees.
func LinkTree(ctx context.Context, from, to string) error {
	return copyTree(ctx, from, to, func(from, to string, info fs.FileInfo) error {
		if os.Link(from, to) == nil {
			return nil
		}
		return copyFile(from, to, info) // Not every file system has hard links.
	})
}

func copyTree(ctx context.Context, from, to string, copyFile func(from, to string, info fs.FileInfo) error) error {
	files, ctx := errgroup.WithContext(ctx)
	files.SetLimit(min(runtime.GOMAXPROCS(0), 8))
	folders := map[string]fs.FileInfo{}
	walkErr := Root{Dir: from}.Walk(ctx, func(name string, info fs.FileInfo) error {
		original, copied := filepath.Join(from, name), filepath.Join(to, name)
		switch {
		case info.IsDir():
			folders[copied] = info
			if name == "." {
				return os.MkdirAll(copied, 0o755)
			}
			return os.Mkdir(copied, 0o700)
		case info.Mode()&fs.ModeSymlink != 0:
			target, err := os.Readlink(original)
			if err != nil {
				return err
			}
			return cmp.Or(os.Symlink(target, copied), SetModTime(copied, info.ModTime()))
		default:
			files.Go(func() error { return copyFile(original, copied, info) })
			return nil
		}
	})
	if err := cmp.Or(files.Wait(), walkErr); err != nil {
		return err
	}
	for folder, info := range folders {
		if err := cmp.Or(os.Chmod(folder, info.Mode().Perm()|0o700), SetModTime(folder, info.ModTime())); err != nil {
			return err
		}
	}
	return nil
}

func copyFile(from, to string, info fs.FileInfo) error {
	in, err := openUnfollowed(from)
	if err != nil {
		return err
	}
	defer in.Close()
	out, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	// Between two files this is copy_file_range, which shares blocks where the file system can.
	_, err = io.Copy(out, in)
	return cmp.Or(err, out.Chmod(info.Mode().Perm()), out.Close(), SetModTime(to, info.ModTime()))
}
