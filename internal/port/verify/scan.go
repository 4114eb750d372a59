package verify

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
)

// maxFiles bounds a scan. A tree with more is unverified.
const maxFiles = 1_000_000

// Folder is a place to look for outputs.
type Folder struct {
	// Name is its top folder in protocol.ObjectOutputs.
	Name string
	// Local is its path here, and InBox its path in the sandbox.
	Local string
	InBox string
}

// file is a compiled file in a Folder.
type file struct {
	compiled
	folder Folder
	name   string
	info   fs.FileInfo
}

func (f file) path() string { return path.Join(f.folder.Name, f.name) }

// open reads the file without following a link out of its folder.
func (f file) open() (*os.File, error) { return os.OpenInRoot(f.folder.Local, f.name) }

// listing is the outcome of a scan.
type listing struct {
	files []file
	// links are the paths of symbolic links to files within their folder, by the path they lead to.
	links     map[string][]string
	examined  int
	truncated bool
}

func scan(ctx context.Context, folders ...Folder) (listing, error) {
	found := listing{links: map[string][]string{}}
	for _, folder := range folders {
		if err := found.add(ctx, folder); err != nil {
			return found, err
		}
	}
	return found, nil
}

func (l *listing) add(ctx context.Context, folder Folder) error {
	root, err := os.OpenRoot(folder.Local)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer root.Close()
	return fs.WalkDir(root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			l.truncated = true // what cannot be read could be foreign
		case entry.IsDir() && (entry.Name() == ".git" || entry.Name() == "node_modules"):
			return fs.SkipDir
		case l.examined >= maxFiles:
			l.truncated = true
			return fs.SkipAll
		case entry.Type() == fs.ModeSymlink:
			if target := followLink(root, name); target != "" {
				target = path.Join(folder.Name, target)
				l.links[target] = append(l.links[target], path.Join(folder.Name, name))
			}
		case entry.Type().IsRegular():
			l.examined++
			if err := l.addFile(root, folder, name); err != nil {
				l.truncated = true
			}
		}
		return ctx.Err()
	})
}

func (l *listing) addFile(root *os.Root, folder Folder, name string) error {
	content, err := root.Open(name)
	if err != nil {
		return err
	}
	defer content.Close()
	info, err := content.Stat()
	if err != nil {
		return err
	}
	found := identify(io.NewSectionReader(content, 0, info.Size()))
	if path.Ext(name) == ".whl" {
		found = identifyWheel(content, info.Size())
	}
	if found.class != classNone {
		l.files = append(l.files, file{compiled: found, folder: folder, name: name, info: info})
	}
	return nil
}

// followLink returns where a chain of relative links ends, or nothing.
func followLink(root *os.Root, name string) string {
	const longestChain = 8
	for range longestChain {
		target, err := root.Readlink(name)
		if err != nil {
			return name
		}
		if path.IsAbs(target) {
			return ""
		}
		name = path.Join(path.Dir(name), target)
	}
	return ""
}
