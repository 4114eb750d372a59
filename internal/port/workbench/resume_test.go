package workbench

import (
	"testing"

	"github.com/portyard/portyard/internal/port/repair"
	"github.com/portyard/portyard/protocol"
)

func TestAFailedLinkIsResumedOnlyIfItsObjectsStand(t *testing.T) {
	const link, compile = "collect2: error: ld returned 1 exit status", "a.c:1:1: error: unknown type name"
	for _, test := range []struct {
		output string
		edit   protocol.CompilerFlags
		want   bool
	}{
		{link, protocol.CompilerFlags{C: []string{"-fcommon"}}, false},
		{link, protocol.CompilerFlags{Link: []string{"-lm"}}, true},
		{compile, protocol.CompilerFlags{C: []string{"-std=gnu89"}}, true},
	} {
		failed := &Build{trial: repair.Trial{Failure: &protocol.Failure{}, Output: test.output}}
		failed.Recipe = protocol.Recipe{Steps: []protocol.Step{{Phase: protocol.PhaseBuild, Command: "make"}}}
		edited := failed.Recipe.Clone()
		edited.Compiler = test.edit
		if got := failed.canResume(edited); got != test.want {
			t.Errorf("after %q, with %+v: got %t", test.output, test.edit, got)
		}
	}
}
