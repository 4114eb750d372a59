package workbench

import (
	"context"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/portyard/portyard/internal/base/archive"
	"github.com/portyard/portyard/internal/base/fileutil"
	"github.com/portyard/portyard/internal/port/buildsys"
	"github.com/portyard/portyard/internal/port/patch"
)

// Terminal is where a porter types.
type Terminal struct {
	In  io.Reader
	Out io.Writer
	// Interactive is set when In is a real terminal.
	Interactive bool
}

// Interact hands the current build to a person, and returns their edits to the source as a diff.
func (w *Bench) Interact(ctx context.Context, terminal Terminal) (string, error) {
	b := w.current
	before := filepath.Join(w.Dir, "before-shell")
	if err := archive.CopyTree(ctx, b.Tree().Local, before); err != nil {
		return "", err
	}
	command := b.Runner().Command("set +e; exec sh", terminal.Out)
	if terminal.Interactive {
		if err := b.installTools(ctx, terminal.Out); err != nil {
			return "", err
		}
		fmt.Fprintln(terminal.Out, "You are in the sandbox, with the recipe's environment. Type exit to leave.")
		command = b.Runner().Command("set +e; command -v bash >/dev/null && exec bash -i; exec sh -i", terminal.Out)
	}
	command.Stdin, command.Terminal = terminal.In, terminal.Interactive
	if _, err := b.Box.Exec(ctx, command); err != nil {
		return "", err
	}
	if err := b.Box.Pull(ctx); err != nil {
		return "", err
	}
	if err := b.checkFolder(b.Tree().Local); err != nil {
		return "", err
	}
	return w.editsSince(ctx, before)
}

// installTools adds an editor, a pager and a debugger. It comes after the build, so that they cannot change it.
func (b *Build) installTools(ctx context.Context, out io.Writer) error {
	done, err := b.install(ctx, []string{"nano", "less", "gdb"})
	if err != nil {
		return err
	}
	if done.Failed() {
		fmt.Fprintln(out, "nano, less and gdb could not be installed, so the shell lacks them.")
		return nil
	}
	fmt.Fprintln(out, "nano, less and gdb are installed. QEMU has no ptrace, so debug and trace through it:\n"+
		"  QEMU_GDB=/tmp/gdb ./PROGRAM & gdb ./PROGRAM -ex 'target remote /tmp/gdb'\n  QEMU_STRACE=1 ./PROGRAM")
	return nil
}

// editsSince tells a person's edits from what builds wrote: it takes the source's own files that
// changed in the shell, and new files that look like source.
func (w *Bench) editsSince(ctx context.Context, before string) (string, error) {
	b := w.current
	patched, err := w.Source(ctx, b.Recipe)
	if err != nil {
		return "", err
	}
	changes, err := patch.Diff(before, b.Tree().Local)
	if err != nil || changes == "" {
		return "", err
	}
	names, err := patch.Touched(changes)
	if err != nil {
		return "", err
	}
	names = slices.DeleteFunc(names, func(name string) bool {
		return !fileutil.Exists(patched, name) && (fileutil.Exists(before, name) || !isWrittenByHand(b.Tree().Local, name))
	})
	if len(names) == 0 {
		return "", nil
	}
	return patch.Diff(patched, b.Tree().Local, names...)
}

// isWrittenByHand guesses from a new file's name, and from there being no template for it.
func isWrittenByHand(dir, name string) bool {
	generated := slices.ContainsFunc(strings.Split(name, "/"), buildsys.IsWorkFolder)
	stem := strings.TrimSuffix(name, filepath.Ext(name))
	has := func(name string) bool { return fileutil.Exists(dir, name) }
	templated := has(name+".in") || has(stem+".y") || has(stem+".l") || stem+".am" != name && has(stem+".am")
	return !generated && !templated && (sourceFile.MatchString(name) || buildsys.IsBuildFile(name) || filepath.Ext(name) == ".sh")
}
