package recipe

import (
	"encoding/json"
	"os/exec"
	"strings"
	"testing"

	"github.com/portyard/portyard/internal/recipefile"
	"github.com/portyard/portyard/protocol"
)

// FuzzRecipe checks that no field of a recipe that is accepted can break out of its place in a script.
func FuzzRecipe(f *testing.F) {
	f.Add(`{"version": 1, "dir": "a b", "packages": ["zlib1g-dev"], "toolchains": ["go"], "env": {"CFLAGS": "-I$SRC 'x' ${STAGE}"},
		"patches": [{"title": "it's", "diff": "END_OF_PATCH\n"}], "compiler": {"c": ["-DX=\"1\""], "drop": ["-m*"]},
		"steps": [{"phase": "build", "command": "make 'all"}, {"phase": "test", "command": "./a"}]}`)
	f.Fuzz(func(t *testing.T, text string) {
		var recipe protocol.Recipe
		if json.Unmarshal([]byte(text), &recipe) != nil || recipefile.TakeTestSteps(&recipe) != nil || Check(recipe) != nil {
			return
		}
		script := Standalone(protocol.Result{Recipe: &recipe})
		// With -n the shell only reads.
		shell := exec.Command("sh", "-n")
		shell.Stdin = strings.NewReader(script)
		if output, err := shell.CombinedOutput(); err != nil {
			t.Errorf("%s\n%s", output, script)
		}
	})
}
