package e2e_test

import (
	"context"
	"io"
	"os/exec"
	"strings"
	"testing"

	"github.com/portyard/portyard/internal/testing/testbed"
)

func TestAShellOnATerminalHasAnEditorAPagerAndADebugger(t *testing.T) {
	testbed.NeedContainers(t)
	t.Parallel()
	u := newUser(t, map[string]string{"tool/Makefile": "tool: main.c\n\tcc -g main.c -o tool\n\tfalse\n", "tool/main.c": mainC})
	u.run(1, "run", "./tool", "--no-repair", "--no-tests")

	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	// The program script gives a command a terminal.
	shell := exec.CommandContext(ctx, "script", "--quiet", "--return", "--command", binary+" shell latest tool", "/dev/null")
	var screen output
	shell.Dir, shell.Env, shell.Stdout, shell.Stderr = u.dir, append(u.env, "TERM=xterm"), &screen, &screen
	keys, err := shell.StdinPipe()
	u.must(err)
	u.must(shell.Start())
	u.eventually(func() bool {
		return strings.Contains(screen.String(), "You are in the sandbox") || strings.Contains(screen.String(), "portyard: ")
	})
	_, err = io.WriteString(keys, "nano --version | head -1; less --version | head -1; QEMU_GDB=/tmp/gdb ./tool & "+
		"gdb -batch ./tool -ex 'target remote /tmp/gdb' -ex 'break main' -ex continue -ex kill </dev/null | cat; exit\n")
	u.must(err)
	if err := shell.Wait(); err != nil {
		t.Errorf("the shell ended with %v", err)
	}
	u.contains(screen.String(), "GNU nano", "regular expressions", "Breakpoint 1, main () at main.c:1")
}
