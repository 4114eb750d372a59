package workbench

import (
	"cmp"
	"context"
	"io"
	"os"
	"path/filepath"

	"github.com/portyard/portyard/internal/base/archive"
	"github.com/portyard/portyard/protocol"
)

const keptSuffix = "-kept"

// SetAside copies the outputs out of the sandbox's reach, since tests and programs may change the
// very files that were verified.
func (b *Build) SetAside(ctx context.Context) error {
	roots, err := b.Roots()
	if err != nil {
		return err
	}
	if err := os.Mkdir(b.workspace+keptSuffix, 0o755); err != nil {
		return err
	}
	for i, root := range roots {
		roots[i].Dir = filepath.Join(b.workspace+keptSuffix, root.Prefix)
		if err := archive.CopyTree(ctx, root.Dir, roots[i].Dir); err != nil {
			return err
		}
	}
	b.kept = roots
	return nil
}

// PutBack restores the programs and libraries that tests have removed or rebuilt since SetAside, so
// that what is started is what is shipped.
func (b *Build) PutBack() error {
	workspace, err := os.OpenRoot(b.workspace)
	if err != nil {
		return err
	}
	defer workspace.Close()
	for _, folder := range b.folders() {
		dir, err := filepath.Rel(b.workspace, folder.Local)
		if err != nil {
			return err
		}
		for _, name := range b.Outputs.BuiltIn(folder) {
			if err := putBack(filepath.Join(b.workspace+keptSuffix, folder.Name, name), workspace, filepath.Join(dir, name)); err != nil {
				return protocol.Errorf(protocol.CauseBuild, "the tests changed %s, and it cannot be put back: %v", name, err)
			}
		}
	}
	return nil
}

// putBack writes through a root, since the tests may have left links that lead out of the workspace.
func putBack(kept string, workspace *os.Root, name string) error {
	in, err := os.Open(kept)
	if err != nil {
		return err
	}
	defer in.Close()
	want, err := in.Stat()
	if err != nil {
		return err
	}
	if got, err := workspace.Lstat(name); err == nil && got.Size() == want.Size() && got.ModTime().Equal(want.ModTime()) {
		return nil
	}
	if err := cmp.Or(workspace.RemoveAll(name), workspace.MkdirAll(filepath.Dir(name), 0o755)); err != nil {
		return err
	}
	out, err := workspace.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, want.Mode().Perm())
	if err != nil {
		return err
	}
	_, err = io.Copy(out, in)
	return cmp.Or(err, out.Close())
}
