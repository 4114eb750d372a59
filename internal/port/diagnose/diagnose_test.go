package diagnose_test

import (
	"os"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/portyard/portyard/internal/port/diagnose"
	"github.com/portyard/portyard/internal/sandbox"
	"github.com/portyard/portyard/protocol"
)

const makeFailed = "\nmake: *** [Makefile:2: a.o] Error 1\n"

// logs mark the line that explains them with an arrow.
var logs = []struct {
	cause protocol.Cause
	log   string
}{
	{protocol.CauseMissingDep, "gcc -Werror -c error.c\na.c:1:1: warning: error: unused\n→a.c:2:10: fatal error: zlib.h: No such file or directory" + makeFailed},
	{protocol.CauseMissingDep, "→CMake Error at FindPackageHandleStandardArgs.cmake:233 (message):\n  Could NOT find ZLIB (missing: ZLIB_LIBRARY)\n"},
	{protocol.CauseMissingDep, "conftest.c:1:1: error: a probe\n→configure: error: required header file not found\n"},
	{protocol.CauseMissingDep, "→meson.build:3:6: ERROR: Dependency \"glib-2.0\" not found, tried pkgconfig\n"},
	{protocol.CauseConfigure, "→checking lex output file root... configure: error: giving up\nsee the log\n"},
	{protocol.CauseMissingTool, "/bin/sh: 1: svn: not found\ncc -c a.c\n→/bin/sh: 1: bison: not found\nmake: *** [Makefile:2: a.c] Error 127\n"},
	{protocol.CauseUnknownPackage, "→E: Unable to locate package libnone-dev\n"},
	{protocol.CauseConfigGuess, "→configure: error: cannot guess build type; you must specify one\n"},
	{protocol.CauseAutotools, "→configure.ac:9: error: possibly undefined macro: AX_PTHREAD\nautoreconf: error: autoconf failed\n"},
	{protocol.CauseX86Flags, "→\x1b[01mc++: \x1b[31merror: \x1b[munrecognized command-line option ‘-msse2’\r" + makeFailed},
	{protocol.CauseIntrinsics, "→a.c:7:10: fatal error: xmmintrin.h: No such file or directory" + makeFailed},
	{protocol.CauseAssembly, "a.c: Assembler messages:\n→a.c:4: Error: unrecognized opcode `pause'" + makeFailed},
	{protocol.CauseUnsupportedArch, "→a.h:9:2: error: #error unsupported architecture" + makeFailed},
	{protocol.CauseCompile, "→search.h:8:19: error: unknown type name 'archive_entry'" + makeFailed},
	{protocol.CauseNewerCompiler, "→a.h:20:90: error: ISO C++17 does not allow dynamic exception specifications" + makeFailed},
	{protocol.CauseToolchainTooOld, "→go: go.mod requires go >= 1.99 (running go 1.24.4; GOTOOLCHAIN=local)\n"},
	{protocol.CauseLibc, "→a.c:1:10: fatal error: execinfo.h: No such file or directory" + makeFailed},
	{protocol.CauseBuild, "Traceback (most recent call last):\n→jinja2.exceptions.TemplateNotFound: page.html\n" + makeFailed},
	{protocol.CauseGoModule, "→a.go:4:2: a.test/b@v1.0.0: reading https://proxy.test/a.test/b/@v/v1.0.0.zip: 403 Forbidden\n"},
	{protocol.CauseGoModule, "go: local/a imports\n→\ta.test/b: module a.test/b: reading https://proxy.test/a.test/b/@v/list: 404 Not Found\n\tserver response: no\n"},
	{protocol.CauseGoModule, "go: downloading a.test/b v1.0.0\n→a.go:4:2: missing go.sum entry for module providing package a.test/b\n"},
	{protocol.CauseLink, "/usr/bin/ld: a.o: in function `main':\n→a.c:(.text+0x8): undefined reference to `f'\ncollect2: error: ld returned 1 exit status" + makeFailed},
	{protocol.CauseCompile, "x.c:1:1: error: optional\nmake: [Makefile:1: x] Error 1 (ignored)\n→a.c:3:1: error: expected ';'\n    3 | puts(\"No space left on device\")" + makeFailed},
	{protocol.CauseCompile, "→a.c:2:1: error: expected '=', ',', ';', 'asm' or '__attribute__' at end of input" + makeFailed},
	{protocol.CauseAssembly, "→a.c:2:1: error: 'asm' operand has impossible constraints or there are not enough registers" + makeFailed},
	{protocol.CauseBuild, "→make: *** No rule to make target 'a.c', needed by 'a.o'.  Stop.\n"},
	{protocol.CauseOutOfMemory, "→g++: fatal error: Killed signal terminated program cc1plus" + makeFailed},
	{protocol.CauseDiskFull, "→a.c:9:1: fatal error: error writing to /tmp/cc.s: No space left on device" + makeFailed},
	{protocol.CauseNetwork, "→a.go:4:2: a.test/b@v1.0.0: Get \"https://a.test\": dial tcp: lookup a.test: no such host\n"},
	{protocol.CauseEmulator, "→qemu-riscv64: QEMU internal SIGSEGV {code=MAPERR}" + makeFailed},
	{protocol.CauseBuild, "qemu: uncaught target signal 6 (Aborted) - core dumped\n→make: *** [Makefile:2: table.h] Aborted\n"},
}

func TestStepFindsTheFirstRealErrorAndItsCause(t *testing.T) {
	for _, test := range logs {
		before, _, _ := strings.Cut(test.log, "→")
		got := diagnose.Step(strings.Replace(test.log, "→", "", 1), sandbox.Exit{Code: 2})
		if line := strings.Count(before, "\n") + 1; got.Cause != test.cause || got.LogLine != line {
			t.Errorf("got %s at line %d, want %s in:\n%s", got.Cause, got.LogLine, test.cause, test.log)
		}
	}
}

func TestExitOutranksTheLog(t *testing.T) {
	for cause, exit := range map[protocol.Cause]sandbox.Exit{
		protocol.CauseResourceLimit: {Code: 137, Limit: "disk"}, protocol.CauseOutOfMemory: {Code: 2, OutOfMemory: true}, protocol.CauseCompile: {Code: 2},
	} {
		if got := diagnose.Step("a.c:1:1: error: cut short\n", exit); got.Cause != cause {
			t.Errorf("%+v gives %s, want %s", exit, got.Cause, cause)
		}
	}
}

func TestLongLogIsReducedToAnExcerpt(t *testing.T) {
	filler := strings.Repeat("gcc -O2 -c "+strings.Repeat("x", 1000)+".c\n", 2000)
	got := diagnose.Step(filler+"a.c:1:1: error: here\n"+filler+makeFailed, sandbox.Exit{Code: 2})
	if got.LogLine != 2001 || len(got.Excerpt) > 10_000 || !strings.Contains(got.Excerpt, "error: here") {
		t.Errorf("got line %d and %d bytes", got.LogLine, len(got.Excerpt))
	}
}

func TestSignatureIgnoresPlacesButNotNames(t *testing.T) {
	sign := func(message string) string { return diagnose.Signature(protocol.CauseMissingDep, message) }
	zlib := sign("a.c:1:10: fatal error: zlib.h: No such file")
	if zlib != sign("/workspace/repos/b/src/io.c:418:9: fatal error: zlib.h: No such file") || zlib == sign("a.c:1:10: fatal error: bzlib.h: No such file") {
		t.Error("signatures must follow the header alone")
	}
}

func TestEveryCauseIsDocumented(t *testing.T) {
	source, err := os.ReadFile("../../../protocol/cause.go")
	if err != nil {
		t.Fatal(err)
	}
	manual, err := os.ReadFile("../../../docs/repairs.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, match := range regexp.MustCompile(`Cause = "(.+)"`).FindAllStringSubmatch(string(source), -1) {
		if !strings.Contains(string(manual), "`"+match[1]+"`") {
			t.Errorf("docs/repairs.md does not list %s", match[1])
		}
	}
}

func FuzzStep(f *testing.F) {
	for _, test := range logs {
		f.Add(test.log)
	}
	f.Fuzz(func(t *testing.T, log string) {
		got := diagnose.Step(log, sandbox.Exit{Code: 1})
		if got.Cause == "" || got.LogLine > strings.Count(log, "\n")+1 || !utf8.ValidString(got.Message+got.Excerpt) {
			t.Errorf("got %+v", got)
		}
	})
}

func TestEndsInComplaint(t *testing.T) {
	for output, want := range map[string]bool{
		"checking for a... no\nliba is required\n":                   true,
		"\n   ERROR!  No liba: get it from\n   https://a.test\n\n":   true,
		"checking for error.h... yes\ncreating Makefile\n":           false,
		"error: no liba\n" + strings.Repeat("checking... yes\n", 10): false,
	} {
		if got := diagnose.EndsInComplaint(output); got != want {
			t.Errorf("%q gives %t", output, got)
		}
	}
}
