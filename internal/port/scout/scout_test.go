package scout_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/portyard/portyard/internal/port/scout"
	"github.com/portyard/portyard/internal/testing/testbed"
	"github.com/portyard/portyard/protocol"
)

func TestSurveyReadsWhatBuildFilesNeedAndMake(t *testing.T) {
	tests := []struct{ system, file, text, needs, makes string }{
		{"cmake", "CMakeLists.txt", "find_package(ZLIB REQUIRED)\n# find_package(Old)\nfind_package(PNG)\n" +
			"pkg_check_modules(G REQUIRED glib-2.0>=2.5)\nadd_library(a a.c)\nadd_executable(b b.c)\n",
			"cmake:ZLIB cmake:PNG? pkg-config:glib-2.0", "liba b"},
		{"meson", "meson.build", "dependency('zlib')\nfind_program('flex', required: false)\nexecutable('a', 'a.c')\n", "pkg-config:zlib program:flex?", "a"},
		{"autotools", "configure.ac", "PKG_CHECK_MODULES([X], [libxml-2.0 >= 2.6])\nAC_CHECK_LIB([z], [gzopen], [], [AC_MSG_ERROR([no])])\nAX_PTHREAD\n",
			"pkg-config:libxml-2.0 library:z m4:AX_PTHREAD?", ""},
		{"cmake", "CMakeLists.txt", "IF(GUI)\n find_package(Qt6 REQUIRED)\nENDIF()\nfind_package(ZLIB REQUIRED)\n", "cmake:Qt6? cmake:ZLIB", ""},
		{"meson", "meson.build", "if gui\n dependency('gtk4')\nendif\ndependency('zlib')\n", "pkg-config:gtk4? pkg-config:zlib", ""},
		{"autotools", "configure.ac", "if test $a; then\n PKG_CHECK_MODULES(A, a)\nfi\nAS_IF([b], [PKG_CHECK_MODULES(B, b)])\nAM_PATH_GLIB_2_0\n",
			"pkg-config:a? pkg-config:b? pkg-config:glib-2.0", ""},
		{"make", "parse.y", "%token A\n%%\n", "program:bison", ""},
		{"autotools", "Makefile.am", "bin_PROGRAMS = a \\\n b\nlib_LTLIBRARIES = libc1.la\n", "", "a b libc1"},
		{"make", "Makefile", "PROG = a\nLIBS = -lm -lz $(shell pkg-config --libs sdl2)\n", "library:z? pkg-config:sdl2?", "a"},
		{"go", "cmd/a/a.go", "package main\n// #cgo pkg-config: libusb-1.0\nimport \"C\"\nfunc main() {}\n", "pkg-config:libusb-1.0", "a"},
		{"cargo", "Cargo.toml", "[package]\nname = \"a\"\n", "", "a"},
	}
	for _, test := range tests {
		survey := scout.Survey(testbed.Tree(t, map[string]string{test.file: test.text}), protocol.Recipe{BuildSystem: test.system})
		var needs []string
		for _, dependency := range survey.Dependencies {
			needs = append(needs, dependency.Kind+":"+dependency.Name+map[bool]string{true: "?"}[dependency.Optional])
		}
		if strings.Join(needs, " ") != test.needs || strings.Join(survey.Outputs, " ") != test.makes {
			t.Errorf("%s needs %v and makes %v", test.file, needs, survey.Outputs)
		}
	}
}

func TestSurveyFollowsAMakefilesIncludes(t *testing.T) {
	source := testbed.Tree(t, map[string]string{"Makefile": "include Common\n-include ../outside\n", "Common": "LIBS = -lz\n", "Notes": "try -lpng\n"})
	if needs := scout.Survey(source, protocol.Recipe{BuildSystem: "make"}).Dependencies; len(needs) != 1 || needs[0].Name != "z" {
		t.Errorf("the build needs %v", needs)
	}
}

func TestSurveyPlacesWhatDependsOnTheArchitecture(t *testing.T) {
	dir := testbed.Tree(t, map[string]string{
		"Makefile":     "# -msse2\nCFLAGS = -O2 -msse4.1\n",
		"a.c":          "\n#include <emmintrin.h>\nvoid f(void) { __asm__ volatile(\"pause\"); }\n",
		"b.h":          "#if defined(__x86_64__)\n#else\n#error no\n#endif\n",
		"c.h":          "#ifdef __aarch64__\n#endif\n",
		"ported.h":     "#if defined(__x86_64__) || defined(__riscv)\n#endif\n",
		"config.guess": "#!/bin/sh\ntimestamp='2012-02-10'\n",
		"fast.S":       "ret\n",
		"p/p_amd64.go": "package p\n",
		"q/q_amd64.go": "package q\n",
		"q/other.go":   "//go:build !amd64\n\npackage q\n",
	})
	outside := filepath.Join(testbed.Tree(t, map[string]string{"secret.c": "#include <xmmintrin.h>\n"}), "secret.c")
	if err := os.Symlink(outside, filepath.Join(dir, "link.c")); err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, f := range scout.Survey(dir, protocol.Recipe{}).Findings {
		got = append(got, fmt.Sprintf("%s %s:%d %s", f.Severity, f.File, f.Line, f.Kind))
	}
	want := []string{
		"high Makefile:2 arch-flags", "high a.c:2 intrinsics", "high a.c:3 inline-assembly",
		"high b.h:3 arch-dispatch", "high config.guess:2 stale-config-guess",
		"medium p/p_amd64.go:1 go-arch", "medium c.h:1 arch-dispatch", "medium fast.S:1 assembly-file",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got\n%s", strings.Join(got, "\n"))
	}
}
