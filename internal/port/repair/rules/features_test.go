package rules_test

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/portyard/portyard/internal/port/repair/rules"
	"github.com/portyard/portyard/internal/sandbox"
	"github.com/portyard/portyard/protocol"
)

const libraries = listedIndex(`libpng-dev /usr/lib/riscv64-linux-gnu/libpng.so
libpng-dev /usr/lib/riscv64-linux-gnu/pkgconfig/libpng.pc
libpng-dev /usr/include/png.h
libnsl-dev /usr/lib/riscv64-linux-gnu/libnsl.so
libncurses-dev /usr/lib/riscv64-linux-gnu/libtermcap.so
libexif-dev /usr/lib/riscv64-linux-gnu/pkgconfig/libexif.pc
doxygen /usr/bin/doxygen
`)

func TestLostFeaturesAreLibrariesAndNotProbes(t *testing.T) {
	for _, test := range []struct{ system, log, want string }{
		{"autotools", "checking for png_read_info in -lpng... no\nchecking for png.h... no", "libpng in libpng-dev"},
		{"autotools", "checking png.h usability... (cached) no", "png.h in libpng-dev"},
		{"autotools", "checking for libexif >= 0.6... no", "libexif in libexif-dev"},
		{"autotools", "checking for png_new in -lpng... no\nchecking for png_old in -lpng... yes", ""},
		{"autotools", "checking for tputs in -ltermcap... no\nchecking for tputs in -ltinfo... yes", ""},
		{"autotools", "checking for yp_bind in -lnsl... no\nchecking for getpw in -lsolaris... no\nchecking for ndir.h... no\nchecking for strlcpy... no", ""},
		{"cmake", "-- Could NOT find PNG (missing: PNG_LIBRARY)\n-- Could NOT find Doxygen (missing: DOXYGEN_EXECUTABLE)", "PNG in libpng-dev"},
		{"cmake", "--   Package 'unpackaged', required by 'virtual:world', not found", "unpackaged"},
		{"meson", "Run-time dependency libexif found: NO (tried pkgconfig)\nLibrary ws2_32 found: NO", "libexif in libexif-dev"},
		{"meson", "Run-time dependency libexif found: NO\nDependency libexif from subproject subprojects/exif found: YES 1", ""},
	} {
		const stale = "built without zlib, which the build looked for and did not find"
		got := rules.LostFeatures(t.Context(), rules.Case{
			Source: t.TempDir(), Output: test.log, Recipe: protocol.Recipe{BuildSystem: test.system, Concessions: []string{"a repair's", stale}},
			Index: func(context.Context) (sandbox.Index, error) { return libraries, nil },
		})
		want := []string{"a repair's"}
		if name, pkg, packaged := strings.Cut(test.want, " in "); packaged {
			want = append(want, strings.Replace(stale, "zlib", name, 1)+" (it is in "+pkg+")")
		} else if name != "" {
			want = append(want, strings.Replace(stale, "zlib", name, 1))
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s\ngives %q, want %q", test.log, got, want)
		}
	}
}
