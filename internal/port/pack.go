package port

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/portyard/portyard/internal/archive"
)

// outputRoots lists what goes into protocol.ObjectOutputs, as it stands in the workspace.
func (a *attempt) outputRoots() ([]archive.Root, error) {
	if err := a.baseline.Restore(); err != nil {
		return nil, err
	}
	var roots []archive.Root
	for _, folder := range a.folders() {
		if err := a.checkFolder(folder.Local); err != nil {
			return nil, err
		}
		if entries, _ := os.ReadDir(folder.Local); len(entries) > 0 {
			roots = append(roots, archive.Root{Dir: folder.Local, Prefix: folder.Name, Skip: isGitData})
		}
	}
	return roots, nil
}

func isGitData(_ string, entry fs.DirEntry) bool { return entry.Name() == ".git" }

// setAside copies the roots out of the sandbox's reach, since tests and tunes may rebuild the very
// files that were verified.
func setAside(ctx context.Context, roots []archive.Root, dir string) error {
	for i, root := range roots {
		roots[i].Dir = filepath.Join(dir, "kept-"+root.Prefix)
		if err := archive.CopyTree(ctx, root.Dir, roots[i].Dir); err != nil {
			return err
		}
	}
	return nil
}

func pack(ctx context.Context, roots []archive.Root, path string) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	return errors.Join(archive.Pack(ctx, file, roots...), file.Close())
}
