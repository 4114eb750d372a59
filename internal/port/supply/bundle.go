package supply

import (
	"archive/tar"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/portyard/portyard/internal/base/fileutil"
	"github.com/portyard/portyard/internal/base/plain"
	"github.com/portyard/portyard/internal/port/journal"
	"github.com/portyard/portyard/internal/sandbox"
	"github.com/portyard/portyard/internal/ship"
	"github.com/portyard/portyard/protocol"
)

// installScript installs the packages that come on its stdin. The linker looks in /usr/local after the
// distribution's folders, though the compiler looks there first; the compiler's own folder comes before both.
const installScript = `set -e
mkdir /tmp/supplies && cd /tmp/supplies && tar -xmof -
set -- ./*.deb; [ ! -e "$1" ] || dpkg --install "$@"
set -- ./*.apk; [ ! -e "$1" ] || apk add --no-cache --no-progress --allow-untrusted "$@"
for wheel in ./*.whl; do
  [ ! -e "$wheel" ] || python3 -c 'import sys, sysconfig, zipfile; zipfile.ZipFile(sys.argv[1]).extractall(sysconfig.get_path("platlib"))' "$wheel"
done
first=$(dirname "$(cc -print-libgcc-file-name)")
for library in /usr/local/lib/lib*.so /usr/local/lib/lib*.a /usr/local/lib/*-linux-*/lib*.so /usr/local/lib/*-linux-*/lib*.a; do
  [ ! -e "$library" ] || [ -e "$first/${library##*/}" ] || ln -s "$library" "$first/"
done
cd / && rm -r /tmp/supplies
`

// bundle is a sandbox.Provider that installs the packages of one architecture.
type bundle struct {
	sandbox.Provider
	journal *journal.Journal
	// archive is a tar of the packages, and system the distribution's that they need.
	archive string
	entries []string
	system  []string
}

func (s *Set) bundle(packages []*ship.Package) (*bundle, error) {
	dir, err := os.MkdirTemp(s.cfg.Dir, "supplies-")
	if err != nil {
		return nil, err
	}
	b := &bundle{Provider: s.cfg.Sandboxes, journal: s.cfg.Journal, archive: dir + ".tar"}
	defer os.RemoveAll(dir)
	for _, pkg := range packages {
		b.entries, b.system = append(b.entries, pkg.Entry), append(b.system, pkg.SystemPackages()...)
		for _, file := range pkg.Files() {
			if file.Format.Platform == "" && file.Format.Name != ship.FormatWheel {
				continue
			}
			if err := fileutil.ReplaceUnsynced(filepath.Join(dir, file.Name), 0o644, file.Write); err != nil {
				return nil, blame(err, pkg.Entry)
			}
		}
	}
	b.system = slices.Compact(slices.Sorted(slices.Values(b.system)))
	return b, fileutil.ReplaceUnsynced(b.archive, 0o644, func(w io.Writer) error {
		entries := tar.NewWriter(w)
		return errors.Join(entries.AddFS(os.DirFS(dir)), entries.Close())
	})
}

// Open implements sandbox.Provider.
func (b *bundle) Open(ctx context.Context, spec sandbox.Spec) (sandbox.Box, error) {
	box, err := b.Provider.Open(ctx, spec)
	if err != nil || len(b.entries) == 0 {
		return box, err
	}
	if err := b.install(ctx, box); err != nil {
		return nil, errors.Join(err, box.Close())
	}
	return box, nil
}

func (b *bundle) install(ctx context.Context, box sandbox.Box) error {
	packages, err := os.Open(b.archive)
	if err != nil {
		return err
	}
	defer packages.Close()
	names := strings.Join(b.entries, ", ")
	done, err := b.journal.Run("dependencies", names, func(output io.Writer) (sandbox.Exit, error) {
		if exit, err := box.Install(ctx, b.system, output); err != nil || exit.Code != 0 {
			return exit, err
		}
		return box.Exec(ctx, sandbox.Command{Script: installScript, Stdin: packages, Output: output, Env: map[string]string{"LC_ALL": "C"}})
	})
	if err != nil || !done.Failed() {
		return err
	}
	return blame(protocol.Errorf(done.Diagnose("").Cause, "%s", plain.Line(plain.TailBytes(done.Output(), 300))), plain.Cut(names, 100))
}
