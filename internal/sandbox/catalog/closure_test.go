package catalog

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/portyard/portyard/internal/sandbox/platform"
)

func TestClosureFollowsFirstAlternativesAndVirtualNames(t *testing.T) {
	const list = `Package: viewer
Version: 1
Architecture: riscv64
Installed-Size: 1
Pre-Depends: loader:any (>= 2)
Depends: libz-dev | unused, absent

Package: loader
Version: 1
Architecture: all
Installed-Size: 2
Depends: viewer

Package: zlib-dev
Version: 1
Architecture: riscv64
Installed-Size: 4
Provides: libz-dev, loader

Package: unused
Version: 1
Architecture: riscv64
`
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "x_Packages"), []byte(list), 0o644); err != nil {
		t.Fatal(err)
	}
	profile, _ := platform.Lookup(platform.Debian)
	want := map[string]int64{"viewer": 1024, "loader": 2048, "libz-dev": 0, "zlib-dev": 4096}
	for _, from := range []string{"the lists", "the stored table"} {
		needs, err := (&Lists{Dir: dir}).loadNeeds(profile)
		if diff := cmp.Diff(want, closure(needs, []string{"viewer"})); err != nil || diff != "" {
			t.Errorf("from %s: %v\n%s", from, err, diff)
		}
	}
}
