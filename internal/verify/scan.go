package verify

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"time"

	"github.com/portyard/portyard/internal/port/buildsys"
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
	if found := identify(io.NewSectionReader(content, 0, info.Size())); found.class != classNone {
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

// Baseline knows the compiled files that a build did not make.
type Baseline struct {
	// shipped is the code that came with the source, under whatever name it is copied to.
	shipped map[digest]bool
	// before holds the files that were there when the build step began: shipped ones and probes.
	before map[string]time.Time
	// foreignPrograms are the shipped programs for other machines, whose executable bit was removed.
	foreignPrograms []file
}

// NewBaseline records the compiled files of a pristine tree. It also takes the executable bit from
// its programs for other machines: they would run on an emulator's host, and never on a board.
func NewBaseline(ctx context.Context, tree Folder) (*Baseline, error) {
	found, err := scan(ctx, tree)
	if err != nil {
		return nil, err
	}
	baseline := &Baseline{shipped: map[digest]bool{}, before: map[string]time.Time{}}
	for _, file := range found.files {
		for _, code := range file.code {
			baseline.shipped[code] = true
		}
		if file.class == classForeign && file.kind == typeProgram && file.arch != "windows" && file.arch != "mach-o" {
			baseline.foreignPrograms = append(baseline.foreignPrograms, file)
			if err := file.chmod(file.info.Mode() &^ 0o111); err != nil {
				return nil, err
			}
		}
	}
	return baseline, nil
}

// MarkProbes records what preparing and configuring left in the tree, none of which is an output.
func (b *Baseline) MarkProbes(ctx context.Context, tree Folder) error {
	found, err := scan(ctx, tree)
	for _, file := range found.files {
		b.before[file.path()] = file.info.ModTime()
	}
	return err
}

// ForeignPrograms returns the shipped programs for other machines, relative to the tree.
func (b *Baseline) ForeignPrograms() []string {
	var names []string
	for _, file := range b.foreignPrograms {
		names = append(names, file.name)
	}
	return names
}

// Restore gives the shipped programs their modes back.
func (b *Baseline) Restore() error {
	for _, file := range b.foreignPrograms {
		now, err := file.stat()
		if errors.Is(err, fs.ErrNotExist) || err == nil && !now.ModTime().Equal(file.info.ModTime()) {
			continue
		}
		if err := errors.Join(err, file.chmod(file.info.Mode())); err != nil {
			return err
		}
	}
	return nil
}

func (b *Baseline) isShipped(f file) bool {
	return !slices.ContainsFunc(f.code, func(code digest) bool { return !b.shipped[code] })
}

func (b *Baseline) isProbe(f file) bool {
	made, ok := b.before[f.path()]
	return ok && made.Equal(f.info.ModTime()) || buildsys.IsScaffolding(f.name)
}

// isMadeExecutable reports whether the build made a shipped foreign program, or a copy of it, executable.
func (b *Baseline) isMadeExecutable(f file) bool {
	return f.info.Mode()&0o111 != 0 && slices.ContainsFunc(b.foreignPrograms, func(shipped file) bool {
		return slices.Equal(shipped.code, f.code)
	})
}

func (f file) stat() (fs.FileInfo, error) {
	root, err := os.OpenRoot(f.folder.Local)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	return root.Lstat(f.name)
}

func (f file) chmod(mode fs.FileMode) error {
	content, err := f.open()
	if err != nil {
		return err
	}
	defer content.Close()
	return content.Chmod(mode)
}
