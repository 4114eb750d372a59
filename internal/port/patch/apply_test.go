package patch

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/portyard/portyard/protocol"
)

func writeTree(t testing.TB, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func readBack(t rapid.TB, dir, name string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(dir, name))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestApplyUndoesDiff(t *testing.T) {
	text := rapid.StringMatching(`([ab \-+\\\r]{0,3}\n){1,20}[ab]?`)
	dir := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		before, after := text.Draw(t, "before"), text.Draw(t, "after")
		if before == after {
			return
		}
		if err := os.WriteFile(filepath.Join(dir, "a b.c"), []byte(before), 0o644); err != nil {
			t.Fatal(err)
		}
		if err := Apply(dir, protocol.Patch{Diff: FileDiff("a b.c", before, after)}); err != nil {
			t.Fatal(err)
		}
		if got := readBack(t, dir, "a b.c"); got != after {
			t.Fatalf("got %q, want %q", got, after)
		}
	})
}

func TestApplyFollowsMovedLines(t *testing.T) {
	dir := writeTree(t, map[string]string{"a.c": "new\nlines\none\ntwo\nthree\n"})
	traditional := "--- old/a.c\n+++ new/a.c\n@@ -1,3 +1,3 @@\n one\n-two\n+2\n three\n"
	if err := Apply(dir, protocol.Patch{Diff: traditional}); err != nil {
		t.Fatal(err)
	}
	if got := readBack(t, dir, "a.c"); got != "new\nlines\none\n2\nthree\n" {
		t.Errorf("got %q", got)
	}
}

func TestApplyIsAllOrNothing(t *testing.T) {
	dir := writeTree(t, map[string]string{"a.c": "one\n", "b.c": "changed upstream\n"})
	err := Apply(dir, protocol.Patch{Diff: FileDiff("a.c", "one\n", "1\n") + FileDiff("b.c", "two\n", "2\n")})
	if protocol.CauseOf(err, "") != protocol.CausePatch || readBack(t, dir, "a.c") != "one\n" {
		t.Errorf("got error %v and a.c %q", err, readBack(t, dir, "a.c"))
	}
}

func TestApplyStaysInTheTree(t *testing.T) {
	outside := t.TempDir()
	dir := writeTree(t, nil)
	if err := os.Symlink(outside, filepath.Join(dir, "link")); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"../x", "link/x", ".git/hooks/x", "a/../../x"} {
		if err := Apply(dir, protocol.Patch{Diff: FileDiff(name, "", "text\n")}); err == nil {
			t.Errorf("a patch of %s applied", name)
		}
	}
	if entries, _ := os.ReadDir(outside); len(entries) > 0 {
		t.Errorf("a patch wrote %s outside the tree", entries[0].Name())
	}
}

func TestDiffOfTrees(t *testing.T) {
	before := writeTree(t, map[string]string{"keep": "k\n", "edit": "1\n", "gone": "g\n", "run": "r\n"})
	after := writeTree(t, map[string]string{"keep": "k\n", "edit": "2\n", "sub/new": "n\n", "run": "r\n", "a.o": "\x00"})
	if err := os.Chmod(filepath.Join(after, "run"), 0o755); err != nil {
		t.Fatal(err)
	}
	diff, err := Diff(before, after)
	if err != nil || strings.Contains(diff, "keep") || strings.Contains(diff, "a.o") {
		t.Fatalf("got %v and\n%s", err, diff)
	}
	if err := Apply(before, protocol.Patch{Diff: diff}); err != nil {
		t.Fatal(err)
	}
	if rest, _ := Diff(before, after); rest != "" {
		t.Errorf("the trees still differ:\n%s", rest)
	}
}
