package rules_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/tools/txtar"

	"github.com/portyard/portyard/internal/repair/rules"
	"github.com/portyard/portyard/internal/testbed"
	"github.com/portyard/portyard/protocol"
)

// ownTests are the rules whose failure needs a download site; toolchains_test.go gives them one.
var ownTests = []string{"go-toolchain", "rust-toolchain"}

func fixturePath(rule string) string { return filepath.Join("testdata", rule+".txtar") }

func TestEveryRuleHasAFixtureAndADescription(t *testing.T) {
	manual, err := os.ReadFile("../../../docs/repairs.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, rule := range rules.Names() {
		if _, err := os.Stat(fixturePath(rule)); err != nil && !slices.Contains(ownTests, rule) {
			t.Errorf("%s has no fixture: %v", rule, err)
		}
		if !strings.Contains(string(manual), "`"+rule+"`") {
			t.Errorf("docs/repairs.md does not list %s", rule)
		}
	}
}

// TestRulesRepairTheirFixtures runs one fixture of each family; `make rule-fixtures` runs the rest.
func TestRulesRepairTheirFixtures(t *testing.T) {
	for _, rule := range everyday {
		t.Run(rule, func(t *testing.T) { repairFixture(t, rule) })
	}
}

var everyday = []string{
	"missing-dependency", "config-guess", "x86-flags", "arch-guard", "x86-assembly", "libatomic", "permissive-c", "common-symbols",
	"missing-include", "go-arch-files", "musl-headers", "make-target",
}

func repairFixture(t *testing.T, rule string) {
	t.Parallel()
	archive, err := txtar.ParseFile(fixturePath(rule))
	if err != nil {
		t.Fatal(err)
	}
	files := map[string]string{}
	for _, file := range archive.Files {
		files[file.Name] = string(file.Data)
	}
	p := testbed.NewPort(t, testbed.Tree(t, files))
	if text, ok := files["recipe.json"]; ok {
		if err := json.Unmarshal([]byte(text), &p.Job.Known); err != nil {
			t.Fatal(err)
		}
	}
	result := p.Run().Result
	if result.Status != protocol.StatusPass {
		t.Errorf("the port is %s: %+v", result.Status, result.Failure)
	}
	if !slices.ContainsFunc(result.Repairs, func(repair protocol.Repair) bool { return repair.Name == rule && repair.Kept }) {
		t.Errorf("no edit of %s was kept: %+v", rule, result.Repairs)
	}
}

func TestMain(m *testing.M) {
	// No fixture may reach the real download sites.
	for _, setting := range []string{"PORTYARD_GO_RELEASES", "PORTYARD_RUST_RELEASES"} {
		if err := os.Setenv(setting, "file:///nowhere"); err != nil {
			panic(err)
		}
	}
	m.Run()
}
