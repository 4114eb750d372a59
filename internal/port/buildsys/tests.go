package buildsys

import (
	"io/fs"
	"os"
	"path"
	"regexp"

	"github.com/portyard/portyard/protocol"
)

// TestSuite is how to run a package's own tests, as a step of its recipe.
type TestSuite struct {
	Framework string
	Command   string
}

var makeTestTargets = []struct {
	name string
	rule *regexp.Regexp
}{
	{"check", regexp.MustCompile(`(?m)^(?:[\w.-]+[ \t]+)*check(?:[ \t]+[\w.-]+)*[ \t]*:[^=]`)},
	{"test", regexp.MustCompile(`(?m)^(?:[\w.-]+[ \t]+)*test(?:[ \t]+[\w.-]+)*[ \t]*:[^=]`)},
}

// FindTests looks for a test suite in a built tree.
func FindTests(dir string, recipe protocol.Recipe) (TestSuite, bool) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return TestSuite{}, false
	}
	defer root.Close()
	tree, err := fs.Sub(root.FS(), path.Clean(recipe.Dir))
	if err != nil {
		return TestSuite{}, false
	}
	for _, out := range []string{OutDir, "build", "builddir", "."} {
		if isFile(tree, path.Join(out, "CTestTestfile.cmake")) {
			return TestSuite{"ctest", "ctest --test-dir " + out + ` --output-on-failure -j "$JOBS"`}, true
		}
		if isFile(tree, path.Join(out, "meson-private/coredata.dat")) {
			// Emulation makes tests several times slower than their authors' limits expect.
			return TestSuite{"meson", "meson test -C " + out + " --print-errorlogs --timeout-multiplier 10"}, true
		}
	}
	switch recipe.BuildSystem {
	case Go:
		return TestSuite{"go", "go test -buildvcs=false -vet=off ./..."}, true
	case Cargo:
		return TestSuite{"cargo", `cargo test --release -j "$JOBS"`}, true
	case CMake, Meson:
		return TestSuite{}, false
	}
	makefiles := readText(tree, "GNUmakefile") + "\n" + readText(tree, "makefile") + "\n" + readText(tree, "Makefile")
	for _, target := range makeTestTargets {
		if target.rule.MatchString(makefiles) {
			return TestSuite{"make", "make " + target.name}, true
		}
	}
	return TestSuite{}, false
}
