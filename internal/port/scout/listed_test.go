package scout

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/portyard/portyard/internal/base/tree"
	"github.com/portyard/portyard/internal/sandbox/platform"
)

var listings = []struct{ file, text, want string }{
	{"debian/control", "\ufeffSource: a\r\nBuild-Depends: debhelper (>= 9), bison,\r\n# why\r\n liba-dev (>= 1) | libb-dev, @MORE (@,\r\n" +
		" libc-dev [!linux-any], libd-dev [linux-any]\r\n\r\nPackage: a\r\nDepends: libe-dev\r\n", "bison liba-dev libd-dev"},
	{"README.md", "Run `sudo apt install gcc \\\n  liba1.2-dev`, or `dnf install a-devel`. See https://example.org/a-dev.", "liba1.2-dev"},
	{"README.md", "Write to the list a-dev.", ""},
	{".travis.yml", "addons:\n  apt:\n    packages:\n      - liba-dev\n      - valgrind\n", "liba-dev"},
	{"docker/Dockerfile.debian", "RUN apt-get install -y flex liba-dev:arm64 && make\n", "flex"},
	{"rpm/a.spec.in", "BuildRequires: gcc, a-devel >= 1\nbuildrequires:\tpkgconfig(b-2.0)\nRequires: c-devel\n", "a-devel b-2.0"},
}

func TestListsGiveLibrariesAndGenerators(t *testing.T) {
	for _, listing := range listings {
		dir := t.TempDir()
		file := filepath.Join(dir, listing.file)
		if err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o755), os.WriteFile(file, []byte(listing.text), 0o644)); err != nil {
			t.Fatal(err)
		}
		var names []string
		for _, found := range listed(tree.New(dir)) {
			names = append(names, found.Name)
		}
		if got := strings.Join(names, " "); got != listing.want {
			t.Errorf("%s lists %q, want %q", listing.file, got, listing.want)
		}
	}
}

func FuzzLists(f *testing.F) {
	for _, listing := range listings {
		f.Add(listing.text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, list := range lists {
			for _, name := range list.read(text) {
				if devPackage.MatchString(name) && platform.CheckPackageName(name) != nil {
					t.Errorf("%q would pass as a package", name)
				}
			}
		}
	})
}
