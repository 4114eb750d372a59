package patch

import (
	"bytes"
	"crypto/sha1"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/aymanbagabas/go-udiff"
)

// File is one side of a diff. A nil *File is a file that does not exist.
type File struct {
	Text       string
	Executable bool
}

func (f *File) mode() string {
	if f.Executable {
		return "100755"
	}
	return "100644"
}

// blobID is git's name for the file's content, with which `git am -3` finds the base of a merge.
func (f *File) blobID() string {
	const digits = 12
	if f == nil {
		return strings.Repeat("0", digits)
	}
	sum := sha1.Sum(fmt.Appendf(nil, "blob %d\x00%s", len(f.Text), f.Text))
	return hex.EncodeToString(sum[:])[:digits]
}

// FileDiff returns the git diff that turns before into after. An empty before creates the file.
func FileDiff(path, before, after string) string {
	if before == "" {
		return ChangeDiff(path, nil, &File{Text: after})
	}
	return ChangeDiff(path, &File{Text: before}, &File{Text: after})
}

// ChangeDiff returns the git diff of one file, or nothing when both sides are the same.
func ChangeDiff(path string, before, after *File) string {
	if before == after || before != nil && after != nil && *before == *after {
		return ""
	}
	from, to := gitName("a/"+path), gitName("b/"+path)
	header := "diff --git " + from + " " + to + "\n"
	index := "index " + before.blobID() + ".." + after.blobID()
	switch {
	case before == nil:
		header += "new file mode " + after.mode() + "\n"
		before, from = &File{}, "/dev/null"
	case after == nil:
		header += "deleted file mode " + before.mode() + "\n"
		after, to = &File{}, "/dev/null"
	case before.Executable != after.Executable:
		header += "old mode " + before.mode() + "\nnew mode " + after.mode() + "\n"
	default:
		index += " " + after.mode()
	}
	if before.Text != after.Text {
		header += index + "\n"
	}
	return header + udiff.Unified(from, to, before.Text, after.Text)
}

func gitName(name string) string {
	if strings.ContainsAny(name, " \t\n\"\\") {
		return strconv.Quote(name)
	}
	return name
}

// Diff returns the git diff between two trees: of the given files and folders, or of everything.
// It covers regular text files only.
func Diff(beforeDir, afterDir string, paths ...string) (string, error) {
	if len(paths) == 0 {
		paths = []string{"."}
	}
	var roots [2]*os.Root
	names := map[string]bool{}
	for i, dir := range []string{beforeDir, afterDir} {
		root, err := os.OpenRoot(dir)
		if err != nil {
			return "", err
		}
		defer root.Close()
		roots[i] = root
		if err := listFiles(root, paths, names); err != nil {
			return "", err
		}
	}
	var diff strings.Builder
	for _, name := range slices.Sorted(maps.Keys(names)) {
		before, beforeErr := readFile(roots[0], name)
		after, afterErr := readFile(roots[1], name)
		if errors.Is(beforeErr, errNotText) || errors.Is(afterErr, errNotText) {
			continue
		}
		if err := errors.Join(beforeErr, afterErr); err != nil {
			return "", err
		}
		diff.WriteString(ChangeDiff(name, before, after))
	}
	return diff.String(), nil
}

func listFiles(root *os.Root, paths []string, names map[string]bool) error {
	for _, start := range paths {
		err := fs.WalkDir(root.FS(), start, func(name string, entry fs.DirEntry, err error) error {
			switch {
			case errors.Is(err, fs.ErrNotExist):
			case err != nil:
				return err
			case entry.IsDir() && entry.Name() == ".git":
				return fs.SkipDir
			case entry.Type().IsRegular():
				names[name] = true
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

const maxPatchedFile = 32 << 20

var errNotText = errors.New("not a regular text file of at most 32 MiB")

// readFile returns nil for a file that does not exist.
func readFile(root *os.Root, name string) (*File, error) {
	info, err := root.Lstat(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() || info.Size() > maxPatchedFile {
		return nil, fmt.Errorf("%s: %w", name, errNotText)
	}
	data, err := root.ReadFile(name)
	if err != nil {
		return nil, err
	}
	if bytes.IndexByte(data, 0) >= 0 {
		return nil, fmt.Errorf("%s: %w", name, errNotText)
	}
	return &File{Text: string(data), Executable: info.Mode()&0o100 != 0}, nil
}
