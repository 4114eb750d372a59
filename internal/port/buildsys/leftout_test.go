package buildsys_test

import (
	"slices"
	"testing"

	"github.com/portyard/portyard/internal/port/buildsys"
	"github.com/portyard/portyard/internal/testing/testbed"
)

func TestLeftOut(t *testing.T) {
	const makefile, library, program = "prog: a.c\n", "package a\n", "package main\nfunc main() {}\n"
	sideBySide := map[string]string{"source/Makefile": makefile, "source/a.c": "", "apps/Makefile": makefile, "apps/a.c": "", "examples/Makefile": makefile}
	for name, test := range map[string]struct {
		files         map[string]string
		outputs, want []string
	}{
		"a build beside the first": {files: sideBySide, want: []string{"apps"}},
		"one that the first runs":  {files: sideBySide, outputs: []string{"apps/prog"}},
		"a build below the top":    {files: map[string]string{"Makefile": makefile, "a.c": "", "apps/Makefile": makefile, "apps/a.c": ""}},
		"a nested module": {want: []string{"codec"},
			files: map[string]string{"go.mod": "", "a.go": library, "codec/go.mod": "", "codec/a.go": library, "tools/go.mod": ""}},
		"a command's module": {files: map[string]string{"go.mod": "", "a.go": library, "cmd/x/go.mod": "", "cmd/x/a.go": program}},
	} {
		dir := testbed.Tree(t, test.files)
		plan, err := buildsys.Plan(dir, "project")
		if got := buildsys.LeftOut(dir, "project", plan, test.outputs); err != nil || !slices.Equal(got, test.want) {
			t.Errorf("%s: got %q, %v, want %q", name, got, err, test.want)
		}
	}
}
