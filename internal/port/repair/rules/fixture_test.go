package rules_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/tools/txtar"
)

// fixture is testdata/RULE.txtar or testdata/RULE.VARIANT.txtar: a source tree that fails to build.
// The files whose names start with @ are not part of the tree:
//
//	@recipe      the recipe at the failure, unless it is the default plan or the tree's recipe.json
//	@log         "$ COMMAND" and what the failed step printed
//	@passed      what all steps printed, in place of @log, if the build passed
//	@failure     "CAUSE: MESSAGE", where the log does not show it
//	@config.log  what autoconf logged
//	@index       the packages that the rule looks up: "PACKAGE", "PACKAGE PATH" or "PACKAGE is huge" on each line
//	@try         what the rule's script prints in the sandbox, and @try/NAME a file that it changes
//	@want        the edits that the rule proposes
type fixture struct {
	name, rule string
	archive    *txtar.Archive
}

func loadFixtures(t *testing.T) []fixture {
	t.Helper()
	paths, err := filepath.Glob("testdata/*.txtar")
	if err != nil {
		t.Fatal(err)
	}
	var fixtures []fixture
	for _, path := range paths {
		archive, err := txtar.ParseFile(path)
		if err != nil {
			t.Fatal(err)
		}
		name := strings.TrimSuffix(filepath.Base(path), ".txtar")
		rule, _, _ := strings.Cut(name, ".")
		fixtures = append(fixtures, fixture{name, rule, archive})
	}
	return fixtures
}

// source returns the files of the tree.
func (f fixture) source() map[string]string {
	files := map[string]string{}
	for _, file := range f.archive.Files {
		if !strings.HasPrefix(file.Name, "@") {
			files[file.Name] = string(file.Data)
		}
	}
	return files
}

func (f fixture) get(name string) string {
	for _, file := range f.archive.Files {
		if file.Name == name {
			return string(file.Data)
		}
	}
	return ""
}

// set moves a file to the end with a new text, or removes it for an empty one.
func (f fixture) set(name, text string) {
	f.archive.Files = slices.DeleteFunc(f.archive.Files, func(file txtar.File) bool { return file.Name == name })
	if text != "" {
		f.archive.Files = append(f.archive.Files, txtar.File{Name: name, Data: []byte(text)})
	}
}

func (f fixture) save(t *testing.T) {
	t.Helper()
	if err := os.WriteFile(filepath.Join("testdata", f.name+".txtar"), txtar.Format(f.archive), 0o644); err != nil {
		t.Fatal(err)
	}
}
