package report_test

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/portyard/portyard/internal/port/patch"
	"github.com/portyard/portyard/internal/report"
	"github.com/portyard/portyard/protocol"
)

func TestGitAmAppliesTheSeries(t *testing.T) {
	dir := t.TempDir()
	git := func(input []byte, args ...string) string {
		t.Helper()
		command := exec.Command("git", append([]string{"-c", "user.name=Test", "-c", "user.email=test@example.org"}, args...)...)
		command.Dir, command.Stdin = dir, bytes.NewReader(input)
		command.Env = append(os.Environ(), "GIT_CONFIG_GLOBAL=/dev/null", "GIT_CONFIG_NOSYSTEM=1")
		output, err := command.CombinedOutput()
		if err != nil {
			t.Fatalf("git %v: %v\n%s\n%s", args, err, output, input)
		}
		return string(output)
	}
	before := map[string]string{"a.c": "one\n", "dos.c": "x = 1;\r\ny = 2;\r\n", "last": "no newline"}
	after := map[string]string{"a.c": "three\n", "dos.c": "x = 1;\r\ny = 0x3D; \r\n", "last": "still none", "new/b.h": "made\n"}
	for name, content := range before {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644))
	}
	git(nil, "init", "-q")
	git(nil, "add", ".")
	git(nil, "commit", "-qm", "start")

	f := newFixture(t)
	f.result.Recipe.Patches = []protocol.Patch{
		{
			Title: "Guard ‘rdtsc’\nBcc: nobody", Diff: patch.FileDiff("a.c", "one\n", "two\n"), Origin: protocol.OriginRule,
			Error: "a.c:1: error: no rdtsc\n---\ndiff --git a/x b/x", Reason: strings.Repeat("diff --- ", 30) + "It is x86's.",
		},
		{Title: "Then again", Diff: "Subject: a porter's own mail\n\n--- a/a.c\n+++ b/a.c\n@@ -1 +1 @@\n-two\n+three\n", Origin: protocol.OriginPerson},
		{Title: "Line ends", Origin: protocol.OriginLLM, Diff: patch.FileDiff("dos.c", before["dos.c"], after["dos.c"]) +
			patch.FileDiff("last", before["last"], after["last"]) + patch.FileDiff("new/b.h", "", after["new/b.h"])},
	}
	var mailbox []byte
	series := report.PatchSeries(f.port(), report.DefaultAuthor)
	for _, mail := range series {
		mailbox = append(mailbox, mail.Content...)
	}
	git(mailbox, "am")

	for name, want := range after {
		if got, err := os.ReadFile(filepath.Join(dir, name)); err != nil || string(got) != want {
			t.Errorf("%s = %q, %v", name, got, err)
		}
	}
	inOrder(t, git(nil, "log", "--reverse", "--format=%an|%s%n%b"),
		"Portyard|Guard ‘rdtsc’ Bcc: nobody\n", "x86's.", "a.c:1: error: no rdtsc", "Origin: rule",
		"|Then again", "Origin: person", "|Line ends", "Origin: LLM")
	if series[1].Filename != "0002-Then-again.patch" {
		t.Errorf("the second file is %s", series[1].Filename)
	}
}
