package report

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/portyard/portyard/internal/base/archive"
	"github.com/portyard/portyard/internal/base/fileutil"
	"github.com/portyard/portyard/protocol"
)

// originalsName is the workspace's folder for Atesor's files whose names Portyard needs.
const originalsName = "atesor-originals"

func (p Port) tuned() bool {
	return p.Result.Optimization != nil && p.Result.Optimization.Status == protocol.OptimizationAccepted
}

// unpack lays the build in repos/NAME, with NAME.stage, NAME.system and NAME.opt/accepted beside it.
func (w *Writer) unpack(ctx context.Context, port Port) (string, error) {
	outputs, ok := port.object(protocol.ObjectOutputs)
	tree := w.workspace(port, "repos", port.stem())
	// A porter may be editing that very tree, and porting it as a local folder.
	if source := strings.TrimPrefix(port.url(), "file://") + "/"; !ok || strings.HasPrefix(source, tree+"/") {
		return "", nil
	}
	scratch := filepath.Join(w.Home.Run(w.Run), workspaceName, slug(port.Job))
	if err := fileutil.RemoveTree(scratch); err != nil {
		return "", err
	}
	defer func() { _ = fileutil.RemoveTree(scratch) }()
	content, err := w.Store.Open(ctx, outputs)
	if err != nil {
		return "", fmt.Errorf("read its outputs: %w", err)
	}
	defer func() { _ = content.Close() }()
	if _, err := archive.Extract(ctx, content, scratch, archive.Options{MaxBytes: 64 << 30}); err != nil {
		return "", fmt.Errorf("unpack its outputs: %w", err)
	}
	// The mark says that the folders are Portyard's to replace.
	mark := document{name: "." + port.stem() + ".portyard", content: []byte(port.identity() + "\n")}
	ours := fileutil.Exists(filepath.Join(filepath.Dir(tree), mark.name))
	for _, folder := range []string{tree, tree + ".stage", tree + ".system", tree + ".opt"} {
		if ours {
			err = errors.Join(err, fileutil.RemoveTree(folder))
		} else if fileutil.Exists(folder) {
			err = errors.Join(err, w.keepOriginal(port, folder))
		}
	}
	if err != nil {
		return "", err
	}
	return tree, errors.Join(
		mark.writeIn(filepath.Dir(tree)),
		moveTree(ctx, filepath.Join(scratch, protocol.OutputsTree), tree),
		moveTree(ctx, filepath.Join(scratch, protocol.OutputsStage), tree+".stage"),
		moveTree(ctx, filepath.Join(scratch, protocol.OutputsSystem), tree+".system"),
		moveTree(ctx, filepath.Join(scratch, protocol.OutputsOptimized), filepath.Join(tree+".opt", "accepted")))
}

// moveTree moves a folder, unless it is missing, empty or only a link.
func moveTree(ctx context.Context, from, to string) error {
	info, err := os.Lstat(from)
	if entries, _ := os.ReadDir(from); err != nil || !info.IsDir() || len(entries) == 0 {
		return nil
	}
	err = inFolder(to, func() error { return os.Rename(from, to) })
	if errors.Is(err, syscall.EXDEV) {
		return archive.CopyTree(ctx, from, to)
	}
	return err
}

// keepForeignGuide saves what Atesor wrote for a package, before Portyard's first guide replaces it.
func (w *Writer) keepForeignGuide(port Port, guide string) error {
	if content, err := os.ReadFile(guide); err != nil || bytes.Contains(content, []byte(guideMark)) {
		return nil
	}
	return w.keepOriginal(port, guide)
}

func (w *Writer) keepOriginal(port Port, path string) error {
	relative, err := filepath.Rel(w.workspace(port), path)
	if err != nil {
		return err
	}
	kept := w.workspace(port, originalsName, relative)
	for number := 1; fileutil.Exists(kept); number++ {
		kept = fmt.Sprintf("%s.%d", w.workspace(port, originalsName, relative), number)
	}
	return inFolder(kept, func() error { return os.Rename(path, kept) })
}
