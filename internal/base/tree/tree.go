// Package tree reads an untrusted source tree: nothing outside it, and no file without bound.
package tree

import (
	"io"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
)

const (
	maxFileBytes = 8 << 20
	maxFiles     = 200_000
)

// Tree is a folder whose paths are slash-separated and relative. What cannot be read is absent.
type Tree struct {
	dir, sub string
	files    func() []string
}

// New returns the tree in dir. It holds nothing open.
func New(dir string) *Tree { return Within(dir, "") }

// Within returns the tree in a subfolder of dir, where that folder may itself be an untrusted link.
func Within(dir, sub string) *Tree {
	t := &Tree{dir: dir, sub: sub}
	t.files = sync.OnceValue(t.list)
	return t
}

func (t *Tree) open() (*os.Root, error) {
	root, err := os.OpenRoot(t.dir)
	if err != nil || t.sub == "" {
		return root, err
	}
	defer root.Close()
	return root.OpenRoot(t.sub)
}

// Files lists the regular files outside version control's folders, shallowest first.
func (t *Tree) Files() []string { return t.files() }

func (t *Tree) list() []string {
	var names []string
	t.Walk(".", func(name string, entry fs.DirEntry) error {
		switch {
		case len(names) == maxFiles:
			return fs.SkipAll
		case entry.IsDir() && (entry.Name() == ".git" || entry.Name() == ".hg" || entry.Name() == ".svn"):
			return fs.SkipDir
		case entry.Type().IsRegular():
			names = append(names, name)
		}
		return nil
	})
	slices.SortStableFunc(names, func(a, b string) int { return strings.Count(a, "/") - strings.Count(b, "/") })
	return names
}

// Walk visits what can be read of dir and all below it. Visit may return fs.SkipDir or fs.SkipAll.
func (t *Tree) Walk(dir string, visit func(name string, entry fs.DirEntry) error) {
	root, err := t.open()
	if err != nil {
		return
	}
	defer root.Close()
	_ = fs.WalkDir(root.FS(), dir, func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return nil
		}
		return visit(name, entry)
	})
}

// Entries lists a folder, sorted by name.
func (t *Tree) Entries(dir string) []fs.DirEntry {
	root, err := t.open()
	if err != nil {
		return nil
	}
	defer root.Close()
	entries, _ := fs.ReadDir(root.FS(), dir)
	return entries
}

// Glob lists the paths that match a path.Match pattern.
func (t *Tree) Glob(pattern string) []string {
	root, err := t.open()
	if err != nil {
		return nil
	}
	defer root.Close()
	names, _ := fs.Glob(root.FS(), pattern)
	return names
}

// Named lists the files whose base name matches one of the path.Match patterns.
func (t *Tree) Named(patterns ...string) []string {
	return slices.DeleteFunc(slices.Clone(t.Files()), func(name string) bool { return !Matches(name, patterns...) })
}

// Matches reports whether a path's base name matches one of the path.Match patterns.
func Matches(name string, patterns ...string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matches, _ := path.Match(pattern, path.Base(name))
		return matches
	})
}

// IsFile reports whether name leads to a regular file inside the tree.
func (t *Tree) IsFile(name string) bool {
	info := t.Stat(name)
	return info != nil && info.Mode().IsRegular()
}

// Has reports whether name leads to a file or folder inside the tree.
func (t *Tree) Has(name string) bool { return t.Stat(name) != nil }

// Stat returns nil for what is absent.
func (t *Tree) Stat(name string) fs.FileInfo {
	root, err := t.open()
	if err != nil {
		return nil
	}
	defer root.Close()
	info, _ := root.Stat(name)
	return info
}

// Read returns a file's text, or nothing if it is absent or over 8 MiB.
func (t *Tree) Read(name string) string {
	text, whole := t.Head(name, maxFileBytes)
	if !whole {
		return ""
	}
	return text
}

// Head returns at most limit bytes of a file, and whether that is all of it.
func (t *Tree) Head(name string, limit int64) (text string, whole bool) {
	// Opening a pipe would block.
	info := t.Stat(name)
	if info == nil || !info.Mode().IsRegular() {
		return "", false
	}
	file, err := os.OpenInRoot(t.dir, "./"+t.sub+"/"+name)
	if err != nil {
		return "", false
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, limit))
	return string(data), err == nil && info.Size() <= limit
}

// IsC reports whether name is a source or header of C or C++.
func IsC(name string) bool {
	extensions := []string{".c", ".h", ".cc", ".cpp", ".cxx", ".c++", ".C", ".hh", ".hpp", ".hxx", ".H", ".inl", ".ipp", ".tcc", ".inc"}
	return slices.Contains(extensions, path.Ext(name))
}

// IsMakefile reports whether name is read by make, or becomes a file that is.
func IsMakefile(name string) bool {
	base := strings.ToLower(path.Base(name))
	return strings.Contains(base, "makefile") || strings.HasPrefix(base, "make.") || strings.HasSuffix(base, ".mk") || strings.HasSuffix(base, ".mak")
}

// IsCMake reports whether name is in CMake's language.
func IsCMake(name string) bool {
	return path.Base(name) == "CMakeLists.txt" || path.Ext(name) == ".cmake"
}

var sideFile = regexp.MustCompile(`(?i)(?:^|/)(?:tests?|examples?|docs?|samples?|vendor|bench\w*|testdata|fuzz\w*)/`)

// IsSideFile reports whether name lies among tests, examples, documents or vendored code.
func IsSideFile(name string) bool { return sideFile.MatchString(name) }
