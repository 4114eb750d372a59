package recipe_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"github.com/portyard/portyard/internal/port/recipe"
	"github.com/portyard/portyard/protocol"
)

// edits change a recipe as repairs do. No two of them touch the same thing.
var edits = []func(r *protocol.Recipe){
	func(r *protocol.Recipe) { r.Compiler.C = append(r.Compiler.C, "-fsigned-char") },
	func(r *protocol.Recipe) { r.Compiler.C = append(r.Compiler.C, "-fcommon") },
	func(r *protocol.Recipe) { r.Compiler.Drop = append(r.Compiler.Drop, "-msse*") },
	func(r *protocol.Recipe) { r.Env["GOFLAGS"] = "-tags=purego" },
	func(r *protocol.Recipe) { r.Env["CC"] = "gcc" },
	func(r *protocol.Recipe) { r.Steps[0].Command += " --disable-simd" },
	func(r *protocol.Recipe) { r.Steps[1].Command += " -j1" },
	func(r *protocol.Recipe) {
		r.Patches = append(r.Patches, protocol.Patch{Diff: "a", Origin: protocol.OriginRule})
	},
	func(r *protocol.Recipe) {
		r.Patches = append(r.Patches, protocol.Patch{Diff: "b", Origin: protocol.OriginLLM})
	},
}

func TestTheTwinGetsExactlyThePortableRepairs(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		port := protocol.Recipe{
			Env:     map[string]string{"CC": "cc"},
			Steps:   []protocol.Step{{Command: "./configure"}, {Command: "make"}},
			Patches: []protocol.Patch{{Diff: "a person's", Origin: protocol.OriginPerson}},
		}
		want, forRISCV := port.Clone(), false
		for _, at := range rapid.SliceOfDistinct(rapid.IntRange(0, len(edits)-1), rapid.ID).Draw(t, "edits") {
			edited, portable := port.Clone(), rapid.Bool().Draw(t, "portable")
			edits[at](&edited)
			if port, forRISCV = recipe.Repaired(port, edited, portable), forRISCV || !portable; portable {
				edits[at](&want)
			}
		}
		if diff := cmp.Diff(want, recipe.ForTwin(port), cmpopts.EquateEmpty(), cmpopts.IgnoreFields(protocol.Patch{}, "Portable")); diff != "" {
			t.Errorf("the twin's recipe (-want +got):\n%s", diff)
		}
		if got := recipe.HasRISCVRepairs(port); got != forRISCV {
			t.Errorf("HasRISCVRepairs = %t, want %t", got, forRISCV)
		}
	})
}
