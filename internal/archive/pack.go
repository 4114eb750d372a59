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
	"syscall"

	"github.com/klauspost/compress/zstd"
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
func Pack(ctx context.Context, w io.Writer, roots ...Root) error {
	compressor, err := zstd.NewWriter(w, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1))
	if err != nil {
		return err
	}
	return cmp.Or(writeTar(ctx, compressor, roots...), compressor.Close())
}

// writeTar is Pack without compression.
func writeTar(ctx context.Context, w io.Writer, roots ...Root) error {
	entries := tar.NewWriter(w)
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
	_, err = io.CopyBuffer(w, contextReader{ctx, file}, buffer)
	return err
}

// openUnfollowed neither follows a link nor waits on a pipe that has just taken a file's place.
func openUnfollowed(at string) (*os.File, error) {
	return os.OpenFile(at, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
}
