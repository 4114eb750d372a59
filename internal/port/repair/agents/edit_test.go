package agents

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"pgregory.net/rapid"

	"github.com/portyard/portyard/internal/port/patch"
	"github.com/portyard/portyard/protocol"
)

const private = "the node's private file"

var makeRecipe = protocol.Recipe{Version: protocol.Version, BuildSystem: "make", Steps: []protocol.Step{{Phase: protocol.PhaseBuild, Command: "make"}}}

// linkedDesk is a tree with links to a folder beside it, and a pipe that would block a reader.
func linkedDesk(t *testing.T) (d *desk, outside string) {
	outside = writeTree(t, map[string]string{
		"private": private, "source/a.c": "int a;\nint b;\n", "source/tests/a.c": "assert(a);\n",
		"source/Makefile": "all: app\n\tcc a.c\n", "source/.git/config": private,
	})
	dir := filepath.Join(outside, "source")
	if err := errors.Join(os.Symlink("../private", dir+"/file"), os.Symlink(outside, dir+"/folder"),
		os.Symlink("tests", dir+"/alias"), syscall.Mkfifo(dir+"/pipe", 0o644)); err != nil {
		t.Fatal(err)
	}
	return New(Config{Name: "demo"}).newDesk(dir, makeRecipe, loadIndex), outside
}

func applyEdit(t *testing.T, d *desk, fields string) (protocol.Recipe, error) {
	var e edit
	if err := json.Unmarshal([]byte(`{"summary": "Fix it", `+fields+`}`), &e); err != nil {
		t.Fatal(err)
	}
	return e.apply(t.Context(), d, protocol.Failure{})
}

func TestLooksStayInTheTree(t *testing.T) {
	d, outside := linkedDesk(t)
	for _, name := range []string{"../private", outside + "/private", "file", "folder", "folder/private", ".git/config", "/workspace/repos/demo/../private", "pipe"} {
		if _, text, err := d.answer(t.Context(), look{Read: name}); err == nil {
			t.Errorf("read %s: %s", name, text)
		}
		if _, text, _ := d.answer(t.Context(), look{Search: "private", In: name}); text != "" {
			t.Errorf("searched %s: %s", name, text)
		}
	}
	for request, want := range map[look]string{
		{Search: "private|int b"}:                    "a.c:2: int b;",
		{Search: "assert(a"}:                         "tests/a.c:1: assert(a);",
		{Read: "/workspace/repos/demo/a.c", Line: 2}: "2|int b;\n",
		{Read: "tests"}:                              "a.c",
		{Package: "scons"}:                           "exists: true",
	} {
		if _, text, err := d.answer(t.Context(), request); text != want || err != nil {
			t.Errorf("%+v: got %q, %v", request, text, err)
		}
	}
}

func TestRefusedEdits(t *testing.T) {
	d, outside := linkedDesk(t)
	for fields, want := range map[string]string{
		`"files": [{"path": "../private", "content": "x"}]`:                         "outside the source tree",
		`"files": [{"path": "` + outside + `/new", "content": "x"}]`:                "outside the source tree",
		`"files": [{"path": ".git/hooks/x", "content": "x"}]`:                       "outside the source tree",
		`"files": [{"path": "file", "content": "x"}]`:                               "symbolic link",
		`"files": [{"path": "folder/new", "content": "x"}]`:                         "symbolic link",
		`"files": [{"path": "alias/a.c", "content": "x"}]`:                          "symbolic link",
		`"files": [{"path": "tests/a.c", "content": "int x;"}]`:                     "deletes or skips tests",
		`"files": [{"path": "tests/a.c", "content": ""}]`:                           "emptied",
		`"files": [{"path": "Makefile", "search": "cc a.c", "replace": "-cc a.c"}]`: "hides a failure",
		`"files": [{"path": "Makefile", "content": "all:\n"}]`:                      "drops the main target",
		`"files": [{"path": "a.c", "search": "int", "replace": "long"}]`:            "occurs 2 times",
		`"files": [{"path": "a.c", "search": "char", "replace": "long"}]`:           "does not occur",
		`"files": [{"path": "a.c", "search": "int a"}]`:                             "give either",
		`"files": [{"path": "b.c", "search": "a", "replace": "b"}]`:                 "does not exist",
		`"files": [{"path": "b.c", "delete": true}]`:                                "takes a file of the source",
		`"files": [{"path": "a.c", "delete": true}]`:                                "takes code away",
		`"undo_patches": [1]`:               "no patch 1",
		`"undo_flags": ["-O3"]`:             `no "-O3"`,
		`"test": "true"`:                    "came with the source",
		`"dir": ".."`:                       "leaves the source tree",
		`"packages": ["x; y"]`:              "no package name",
		`"env": {"A=B; C": "1"}`:            "no variable name",
		`"concessions": ["nothing at all"]`: "changes nothing",
		`"steps": [{"phase": "build", "command": "make"}, {"phase": "prepare", "command": "./gen"}]`: "in the order",
	} {
		if _, err := applyEdit(t, d, fields); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", fields, err, want)
		}
	}
}

func TestUndeclaredConcessionIsListed(t *testing.T) {
	d, _ := linkedDesk(t)
	recipe, err := applyEdit(t, d, `"steps": [{"phase": "build", "command": "make USE_JIT=0"}]`)
	if err != nil || !slices.Equal(recipe.Concessions, []string{"built with USE_JIT=0"}) {
		t.Errorf("got %q, %v", recipe.Concessions, err)
	}
}

func TestEditsBecomeDiffsThatApply(t *testing.T) {
	d, outside := linkedDesk(t)
	lines := rapid.Custom(func(t *rapid.T) string {
		return strings.Join(rapid.SliceOf(rapid.SampledFrom([]string{"a\n", "\n", "-- b\n", "++ c\n", "\té\n"})).Draw(t, "lines"), "")
	})
	rapid.Check(t, func(t *rapid.T) {
		head, tail, replacement := lines.Draw(t, "head"), lines.Draw(t, "tail")+"end", lines.Draw(t, "replacement")
		saved := strings.NewReplacer("\n", rapid.SampledFrom([]string{"\n", "\r\n"}).Draw(t, "line end")).Replace
		if err := os.WriteFile(d.dir+"/my file.c", []byte(saved(head+"x\ny\n"+tail)), 0o644); err != nil {
			t.Fatal(err)
		}
		diff, err := d.diff([]fileEdit{{Path: "my file.c", Search: "x\ny\n", Replace: &replacement}})
		if err := errors.Join(err, patch.Apply(outside+"/source", protocol.Patch{Diff: diff})); err != nil {
			t.Fatal(err)
		}
		if got, err := d.source.text("my file.c"); err != nil || got != saved(head+replacement+tail) {
			t.Fatalf("got %q, %v", got, err)
		}
	})
}
