package buildsys

import (
	"path"

	"github.com/portyard/portyard/internal/tree"
	"github.com/portyard/portyard/protocol"
)

// TestSuite is how to run a package's own tests, as a step of its recipe.
type TestSuite struct {
	Framework string
	Command   string
	// Empty reports whether a run succeeded only because it found no test. It is nil if the output cannot tell.
	Empty func(output string) bool
}

// FindTests looks for a test suite in a built tree.
func FindTests(dir string, recipe protocol.Recipe) (TestSuite, bool) {
	folder := Folder{Tree: tree.New(dir), Dir: path.Clean(recipe.Dir)}
	for _, out := range []string{OutDir, "build", "builddir", "."} {
		for _, system := range All {
			if system.GeneratedTests == nil {
				continue
			}
			if suite := system.GeneratedTests(folder, out); suite != nil {
				return *suite, true
			}
		}
	}
	if find := Of(recipe).Tests; find != nil {
		if suite := find(folder); suite != nil {
			return *suite, true
		}
	}
	return TestSuite{}, false
}
