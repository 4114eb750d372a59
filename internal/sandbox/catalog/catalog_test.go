package catalog

import (
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/portyard/portyard/internal/sandbox/platform"
)

func TestSearchAgreesWithMatchingEveryFile(t *testing.T) {
	names := strings.Fields("zlib.h zlib.pc libz.so libz.a z zz ZlibConfig.cmake zlib-config.cmake a[1].h lib")
	dir := t.TempDir()
	err := writeShards(dir, func(add func(path, pkg []byte)) error {
		for _, name := range names {
			add([]byte("/usr/zlib/"+name), []byte("libz.so"))
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	rapid.Check(t, func(t *rapid.T) {
		parts := rapid.SampledFrom(strings.Fields(`z lib zlib * ? . h so [Zz] [^a] \[ 1] a .cmake`))
		pattern := strings.Join(rapid.SliceOfN(parts, 1, 4).Draw(t, "pattern"), "")
		var want []PackagedFile
		for _, name := range slices.Sorted(slices.Values(names)) {
			if matches, _ := path.Match(pattern, name); matches {
				want = append(want, PackagedFile{"/usr/zlib/" + name, "libz.so"})
			}
		}
		if got, err := searchShards(t.Context(), dir, []string{pattern, pattern}); err != nil || !slices.Equal(got, want) {
			t.Fatalf("got %v, %v; want %v", got, err, want)
		}
	})
}

func TestCatalogAndBorrowedFiles(t *testing.T) {
	profile, _ := platform.Lookup(platform.Debian)
	versions, _ := tabulate(profile, []platform.Package{
		{Name: "zlib-dev", Version: "1.10", Provides: []string{"libz-dev", "compressor"}},
		{Name: "zlib-dev", Version: "1.9", Provides: []string{"libz-dev"}},
		{Name: "foo-dev", Version: "2", Provides: []string{"compressor"}},
	})
	list := &Lists{versions: versions}
	for name, want := range map[string]string{"zlib-dev": "1.10", "libz-dev": "1.10", "compressor": "", "zlib": "", "": ""} {
		if got := list.Version(name); got != want {
			t.Errorf("version(%q) = %q, want %q", name, got, want)
		}
	}
	alpine, _ := platform.Lookup(platform.Alpine)
	got := counterparts(alpine, list, []PackagedFile{{"/z.h", "zlib1g-dev"}, {"/f.h", "libfoo3-dev"}, {"/b.h", "libbar-dev"}})
	if diff := cmp.Diff([]PackagedFile{{"/z.h", "zlib-dev"}, {"/f.h", "foo-dev"}}, got); diff != "" {
		t.Error(diff)
	}
}
