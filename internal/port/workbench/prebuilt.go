package workbench

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/portyard/portyard/internal/base/archive"
	"github.com/portyard/portyard/internal/base/fileutil"
	"github.com/portyard/portyard/internal/port/repair"
	"github.com/portyard/portyard/internal/port/verify"
	"github.com/portyard/portyard/internal/sandbox"
	"github.com/portyard/portyard/protocol"
)

// CompiledTestsFolder is the top folder of outputs that holds the tests which were compiled for a board.
// The board leaves it out of its own, and one of an earlier release passes over it.
const CompiledTestsFolder = "tests"

// CompiledTests is where a QEMU node leaves those tests, and where the board finds them.
func (b *Build) CompiledTests() verify.Folder { return b.folder(CompiledTestsFolder, ".tests") }

// HasCompiledTests reports whether the prebuilt outputs came with their tests.
func (w *Config) HasCompiledTests() bool {
	info, err := os.Lstat(filepath.Join(w.Prebuilt, CompiledTestsFolder))
	return w.Prebuilt != "" && err == nil && info.IsDir()
}

// CompiledTestsRoot returns those tests for packing.
func (b *Build) CompiledTestsRoot(ctx context.Context) ([]archive.Root, error) {
	if err := b.Box.Pull(ctx); err != nil {
		return nil, err
	}
	folder := b.CompiledTests()
	return []archive.Root{{Dir: folder.Local, Prefix: folder.Name}}, b.checkFolder(folder.Local)
}

// layOutPrebuilt replaces the workspace's folders by those that another node built.
func (b *Build) layOutPrebuilt(ctx context.Context) error {
	// Outputs leave out git's data, which tests may ask for a version.
	git, aside := filepath.Join(b.Tree().Local, ".git"), filepath.Join(b.workspace, ".git")
	hasGit := os.Rename(git, aside) == nil
	for _, folder := range append(b.folders(), b.CompiledTests()) {
		from := filepath.Join(b.Prebuilt, folder.Name)
		if info, err := os.Lstat(from); errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil || !info.IsDir() {
			return fmt.Errorf("%s is no folder in the outputs to test", folder.Name)
		}
		if err := errors.Join(fileutil.RemoveTree(folder.Local), archive.CopyTree(ctx, from, folder.Local)); err != nil {
			return err
		}
	}
	if hasGit {
		if err := os.Rename(aside, git); err != nil {
			return err
		}
	}
	// This takes the executable bit from the source's programs for other machines again.
	_, err := verify.NewBaseline(ctx, b.Tree())
	return err
}

// adopt verifies the prebuilt outputs in a box with the recipe's packages, and runs none of its steps.
func (w *Bench) adopt(ctx context.Context, recipe protocol.Recipe) (repair.Trial, error) {
	w.Discard()
	if err := w.open(ctx, recipe); err != nil {
		return repair.Trial{}, err
	}
	b := w.current
	b.Recipe = recipe // The tree has its patches.
	if trial, err := b.amend(ctx, recipe); err != nil || trial.Failure != nil {
		return trial, err
	}
	var complaints strings.Builder
	script := fmt.Sprintf("[ ! -d %s ] || cp -pR %[1]s/. /", b.system().InBox)
	if exit, err := b.Box.Exec(ctx, sandbox.Command{Script: script, Output: &complaints}); err != nil {
		return b.trial, err
	} else if exit.Code != 0 {
		w.Journal.Warn("not all that the build wrote outside its tree could be put in place: %.300s", complaints.String())
	}
	// Tests may have programs of their own to compile.
	b.recallCompiled(ctx)
	b.trial.Step = len(recipe.Steps)
	err := b.verify(ctx)
	return b.trial, err
}
