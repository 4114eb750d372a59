package archive

import (
	"archive/tar"
	"archive/zip"
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// The limits that apply when Options names none.
const (
	DefaultMaxBytes   = 8 << 30
	DefaultMaxEntries = 1_000_000
)

// Errors that say why an archive was refused.
var (
	errUnsafe   = errors.New("unsafe archive")
	ErrTooLarge = errors.New("too large")
)

// Options adjust an unpacking. The zero value is ready to use.
type Options struct {
	// MaxBytes caps the unpacked size, and MaxEntries the number of files, folders and links.
	MaxBytes   int64
	MaxEntries int
	// StripTop lifts the content of a lone top folder into the destination.
	StripTop bool
}

// Summary describes what was unpacked.
type Summary struct {
	Files int
	Bytes int64
	// Newest is the latest modification time of a regular file.
	Newest time.Time
}

// Unpack lays the archive at path in dir, which it creates if needed. The format is detected by
// content. Permissions and modification times are kept; owners, set-id bits and devices are not.
// After an error dir may hold part of the archive.
func Unpack(ctx context.Context, path, dir string, opts Options) (Summary, error) {
	file, err := os.Open(path)
	if err != nil {
		return Summary{}, err
	}
	defer file.Close()
	head := make([]byte, HeadSize)
	n, err := file.ReadAt(head, 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return Summary{}, err
	}
	switch Detect(head[:n]) {
	case Unknown:
		return Summary{}, ErrFormat
	case Zip:
		return unpackZip(ctx, file, dir, opts)
	default:
		return Extract(ctx, file, dir, opts)
	}
}

// Extract is Unpack for a stream that holds a tar, compressed or not.
func Extract(ctx context.Context, r io.Reader, dir string, opts Options) (Summary, error) {
	entries, err := NewReader(r)
	if err != nil {
		return Summary{}, fmt.Errorf("damaged archive: %w", err)
	}
	defer entries.Close()
	tree, err := newTreeWriter(ctx, dir, opts)
	if err != nil {
		return Summary{}, err
	}
	for {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return Summary{}, fmt.Errorf("damaged archive: %w", err)
		}
		if err := tree.add(header, entries); err != nil {
			return Summary{}, err
		}
	}
	if err := entries.drain(); err != nil {
		return Summary{}, err
	}
	return tree.finish()
}

func unpackZip(ctx context.Context, file *os.File, dir string, opts Options) (Summary, error) {
	info, err := file.Stat()
	if err != nil {
		return Summary{}, err
	}
	entries, err := zip.NewReader(file, info.Size())
	if err != nil {
		return Summary{}, fmt.Errorf("damaged archive: %w", err)
	}
	tree, err := newTreeWriter(ctx, dir, opts)
	if err != nil {
		return Summary{}, err
	}
	for _, entry := range entries.File {
		if err := addZipEntry(tree, entry); err != nil {
			return Summary{}, err
		}
	}
	return tree.finish()
}

func addZipEntry(tree *treeWriter, entry *zip.File) error {
	const creatorUnix, creatorMacOS, maxLinkTarget = 3, 19, 4096
	header := &tar.Header{
		Typeflag: tar.TypeReg, Name: entry.Name, Mode: int64(entry.Mode().Perm()),
		Size: int64(entry.UncompressedSize64), ModTime: entry.Modified,
	}
	creator := entry.CreatorVersion >> 8
	if creator != creatorUnix && creator != creatorMacOS {
		header.Name, header.Mode = strings.ReplaceAll(entry.Name, `\`, "/"), 0
	}
	if strings.HasPrefix(header.Name, "__MACOSX/") {
		return nil
	}
	opened, err := entry.Open()
	if err != nil {
		return fmt.Errorf("damaged archive: %q: %w", entry.Name, err)
	}
	defer opened.Close()
	content := bufio.NewReader(opened)
	if entry.Mode().IsDir() || strings.HasSuffix(header.Name, "/") {
		header.Typeflag = tar.TypeDir
	} else if entry.Mode()&fs.ModeSymlink != 0 {
		target, err := io.ReadAll(io.LimitReader(content, maxLinkTarget))
		if err != nil {
			return fmt.Errorf("damaged archive: %q: %w", entry.Name, err)
		}
		header.Typeflag, header.Linkname = tar.TypeSymlink, string(target)
	}
	// A zip made on Windows has no modes, and its configure script must still run.
	if header.Mode == 0 {
		header.Mode = 0o644
		start, err := content.Peek(2)
		if err != nil && !errors.Is(err, io.EOF) {
			return fmt.Errorf("damaged archive: %q: %w", entry.Name, err)
		}
		if string(start) == "#!" || header.Typeflag == tar.TypeDir {
			header.Mode = 0o755
		}
	}
	return tree.add(header, content)
}

// stripTop moves the content of dir's only folder up into dir.
func stripTop(dir string) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	// macOS leaves such files beside the top folder.
	entries = slices.DeleteFunc(entries, func(e fs.DirEntry) bool {
		return !e.IsDir() && (strings.HasPrefix(e.Name(), "._") || e.Name() == ".DS_Store")
	})
	if len(entries) != 1 || !entries[0].IsDir() {
		return nil
	}
	// The folder moves aside first, as it may hold an entry of its own name.
	aside, err := os.MkdirTemp(dir, ".top")
	if err != nil {
		return err
	}
	top := filepath.Join(aside, "top")
	if err := os.Rename(filepath.Join(dir, entries[0].Name()), top); err != nil {
		return err
	}
	children, err := os.ReadDir(top)
	if err != nil {
		return err
	}
	for _, child := range children {
		if err := os.Rename(filepath.Join(top, child.Name()), filepath.Join(dir, child.Name())); err != nil {
			return err
		}
	}
	return os.RemoveAll(aside)
}
