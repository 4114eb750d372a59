package rules_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/portyard/portyard/internal/port/buildsys"
	"github.com/portyard/portyard/internal/port/repair/rules"
	"github.com/portyard/portyard/internal/testing/testbed"
	"github.com/portyard/portyard/protocol"
)

// everyday are the fixtures that CI ports in containers; `make rule-fixtures` ports the rest.
var everyday = []string{"missing-dependency", "arch-guard", "x86-assembly.atomics", "go-arch-files", "several-remedies", "memory-fence"}

func TestRulesRepairTheirFixtures(t *testing.T) {
	for _, f := range loadFixtures(t) {
		if slices.Contains(everyday, f.name) {
			t.Run(f.name, f.port)
		}
	}
}

// newPort requires the tests of a fixture whose Makefile has some.
func (f fixture) newPort(t *testing.T) *testbed.Port {
	t.Helper()
	p := testbed.NewPort(t, testbed.Tree(t, f.source()))
	// What a tree declares is installed before a default plan can fail for lack of it, but not before a known one.
	recipe := f.firstRecipe(t)
	if f.get("recipe.json") != "" || f.get("@log") != "" && f.get("@index") != "" && buildsys.Of(recipe).CompilesC() {
		p.Job.Known = &recipe
	}
	p.Job.Options.RequireTests = strings.Contains(f.get("Makefile"), "\ncheck:")
	if rules.AnswersDifferences(f.rule) {
		p.Job.Options.Compare = protocol.CompareAlways
	}
	return p
}

func (f fixture) port(t *testing.T) {
	t.Parallel()
	result := f.newPort(t).Run().Result
	if result.Status != protocol.StatusPass {
		t.Errorf("the port is %s: %+v", result.Status, result.Failure)
	}
	if !slices.ContainsFunc(result.Repairs, func(r protocol.Repair) bool { return r.Name == f.rule && r.Kept }) {
		t.Errorf("no edit of %s was kept: %+v", f.rule, result.Repairs)
	}
}
