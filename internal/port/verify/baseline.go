package verify

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/portyard/portyard/internal/port/buildsys"
)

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
