package e2e_test

import (
	"syscall"
	"testing"

	"github.com/portyard/portyard/internal/testing/testbed"
)

func TestStatusGivesUpOnASuspendedOwnerOfTheHome(t *testing.T) {
	testbed.NeedContainers(t)
	t.Parallel()
	u := newUser(t, map[string]string{"tool/Makefile": "all:\n\tsleep 60\n\t$(CC) -o tool main.c\n", "tool/main.c": guarded})
	run := u.start("run", "./tool", "--no-llm", "--no-tests")
	run.untilItSays("tool")
	u.must(run.command.Process.Signal(syscall.SIGSTOP))
	defer func() { _ = run.command.Process.Signal(syscall.SIGCONT) }()
	u.contains(u.run(1, "status").stderr.String(), "does not answer")
}
