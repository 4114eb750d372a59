package buildsys

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/portyard/portyard/protocol"
)

func TestACheckTargetThatTestsNothingIsNoSuite(t *testing.T) {
	const automake, byHand = "all:\ncheck: check-am\ncheck-am: all-am\n", "all:\ncheck: all\n"
	for _, test := range []struct {
		makefile, output string
		empty            bool
	}{
		{automake, "", true},
		{automake, "Making check in src\n  CCLD     helper\n", true},
		{automake, "make  check-local\n./selftest\n", false},
		{byHand, "make: Nothing to be done for 'check'.\n", true},
		{byHand, "make[1]: Nothing to be done for 'all'.\n./selftest\n", false},
		{byHand, "", false},
	} {
		dir := t.TempDir()
		if err := os.WriteFile(filepath.Join(dir, "Makefile"), []byte(test.makefile), 0o644); err != nil {
			t.Fatal(err)
		}
		suite, found := FindTests(dir, protocol.Recipe{BuildSystem: Make.Name})
		if !found {
			t.Fatalf("no suite in %q", test.makefile)
		}
		if got := suite.Empty(test.output); got != test.empty {
			t.Errorf("%q printing %q is empty: %t, want %t", test.makefile, test.output, got, test.empty)
		}
	}
}
