package sandbox_test

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/iotest"
	"time"

	agentnode "github.com/portyard/portyard/agent-node"
	"github.com/portyard/portyard/internal/sandbox"
	"github.com/portyard/portyard/internal/testing/testbed"
)

func open(t *testing.T, pool *sandbox.Pool, spec sandbox.Spec) sandbox.Box {
	t.Helper()
	if spec.Dir == "" {
		spec.Dir = t.TempDir()
	}
	box, err := pool.Open(t.Context(), spec)
	return closeLater(t, box, err)
}

func closeLater(t *testing.T, box sandbox.Box, err error) sandbox.Box {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := box.Close(); err != nil {
			t.Error(err)
		}
	})
	return box
}

func try(t *testing.T, box sandbox.Box, cmd sandbox.Command) (string, sandbox.Exit) {
	t.Helper()
	var output bytes.Buffer
	cmd.Output = &output
	exit, err := box.Exec(t.Context(), cmd)
	if err != nil {
		t.Fatal(err)
	}
	return output.String(), exit
}

// run returns the trimmed output of a script that must succeed.
func run(t *testing.T, box sandbox.Box, script string) string {
	t.Helper()
	output, exit := try(t, box, sandbox.Command{Script: "set -e\n" + script})
	if exit != (sandbox.Exit{}) {
		t.Fatalf("%s\nended with %+v:\n%s", script, exit, output)
	}
	return strings.TrimSpace(output)
}

func install(t *testing.T, box sandbox.Box, packages ...string) {
	t.Helper()
	var output bytes.Buffer
	if exit, err := box.Install(t.Context(), packages, &output); err != nil || exit.Code != 0 {
		t.Fatalf("install: %+v, %v\n%s", exit, err, &output)
	}
}

func TestExec(t *testing.T) {
	t.Setenv("OPENAI_API_KEY", "hunter2")
	t.Setenv("ALL_PROXY", "http://me:hunter2@localhost:9")
	dir := filepath.Join(t.TempDir(), `a,b:"c" d`)
	if err := os.Mkdir(dir, 0o755); err != nil {
		t.Fatal(err)
	}
	box := open(t, testbed.Sandboxes(t), sandbox.Spec{Dir: dir})
	const awkward = "it's $(id) \"x\"\n\\ \x1e %s"
	for name, test := range map[string]struct {
		cmd    sandbox.Command
		output string
		code   int
	}{
		"both streams, in order":   {sandbox.Command{Script: "echo a; echo b >&2; printf c; exit 7"}, "a\nb\nc", 7},
		"values stay text":         {sandbox.Command{Script: `printf %s "$V"; pwd`, Dir: "/usr", Env: map[string]string{"V": awkward}}, awkward + "/usr\n", 0},
		"no input":                 {sandbox.Command{Script: "cat"}, "", 0},
		"text input":               {sandbox.Command{Script: "cat", Stdin: strings.NewReader(awkward)}, awkward, 0},
		"streamed input":           {sandbox.Command{Script: "cat; exit 3", Stdin: iotest.HalfReader(strings.NewReader("a\x00b"))}, "a\x00b", 3},
		"a long script":            {sandbox.Command{Script: strings.Repeat(": filler\n", 30000) + "echo end"}, "end\n", 0},
		"a syntax error":           {sandbox.Command{Script: `exec 2>/dev/null` + "\n'"}, "", 2},
		"signals are not ignored":  {sandbox.Command{Script: "kill -INT $$; echo deaf"}, "", 130},
		"kill 0 spares the box":    {sandbox.Command{Script: "trap 'exit 5' TERM; kill 0"}, "", 5},
		"no secrets of the node":   {sandbox.Command{Script: "cat /proc/1/environ | grep -ac hunter2; echo $all_proxy"}, "0\nhttp://localhost:9\n", 0},
		"the caches are read-only": {sandbox.Command{Script: "exec 2>/dev/null; touch /run/portyard/catalog/x"}, "", 1},
		"no privileges":            {sandbox.Command{Script: "grep NoNewPrivs /proc/self/status"}, "NoNewPrivs:\t1\n", 0},
	} {
		t.Run(name, func(t *testing.T) {
			if output, exit := try(t, box, test.cmd); output != test.output || exit.Code != test.code {
				t.Errorf("got %q and %d, want %q and %d", output, exit.Code, test.output, test.code)
			}
		})
	}

	t.Run("the workspace is the folder", func(t *testing.T) {
		run(t, box, "echo made >file")
		if content, _ := os.ReadFile(filepath.Join(dir, "file")); string(content) != "made\n" {
			t.Errorf("the folder holds %q", content)
		}
	})
	t.Run("two commands at once", func(t *testing.T) {
		run(t, box, "mkfifo /tmp/pipe")
		var writing sync.WaitGroup
		defer writing.Wait()
		writing.Go(func() { _, _ = box.Exec(t.Context(), sandbox.Command{Script: "echo met >/tmp/pipe"}) })
		if got := run(t, box, "cat /tmp/pipe"); got != "met" {
			t.Errorf("got %q", got)
		}
	})
	t.Run("a cancel kills every process and keeps the box", func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		script := `trap '' TERM HUP; setsid sleep 1000 & echo started; sleep 1000`
		if _, err := box.Exec(ctx, sandbox.Command{Script: script, Output: onWrite(cancel)}); !errors.Is(err, context.Canceled) {
			t.Fatalf("got %v", err)
		}
		if got := run(t, box, "cat /proc/[0-9]*/comm 2>/dev/null || true"); strings.Contains(got, "sleep") {
			t.Errorf("still running:\n%s", got)
		}
	})
}

type onWrite func()

func (f onWrite) Write(data []byte) (int, error) {
	f()
	return len(data), nil
}

func TestLimits(t *testing.T) {
	t.Setenv("PORTYARD_SANDBOX_MEMORY", "96m")
	t.Setenv("PORTYARD_SANDBOX_PROCESSES", "64")
	t.Setenv("PORTYARD_SANDBOX_DISK", "32m")
	box := open(t, testbed.Sandboxes(t), sandbox.Spec{})
	if box.Jobs() != 1 {
		t.Errorf("%d compilers would share 96 MiB", box.Jobs())
	}
	for _, test := range []struct {
		script  string
		want    sandbox.Exit
		cgroups bool
	}{
		{`perl -e '$x = "x" x (400 << 20); $x .= $x'`, sandbox.Exit{Code: 137, OutOfMemory: true}, true},
		{`for i in $(seq 100); do sleep 1000 & done`, sandbox.Exit{Code: 2, Limit: sandbox.LimitProcesses}, true},
		{`trap 'rm big' EXIT; head -c 40m /dev/zero >big`, sandbox.Exit{Code: 153, Limit: sandbox.LimitDisk}, false},
		{`head -c 20m /dev/zero | tee one >/var/two; sleep 1000`, sandbox.Exit{Code: 137, Limit: sandbox.LimitDisk}, false},
	} {
		if test.cgroups && os.Geteuid() != 0 {
			continue // a user's session may have no cgroups
		}
		if output, got := try(t, box, sandbox.Command{Script: test.script}); got != test.want {
			t.Errorf("%s: got %+v, want %+v\n%s", test.script, got, test.want, output)
		}
		run(t, box, "rm -f one /var/two")
	}
}

// TestOwner is the process that TestNothingOutlivesItsOwner kills.
func TestOwner(t *testing.T) {
	home := os.Getenv("SANDBOX_TEST_OWNER")
	if home == "" {
		t.Skip("runs only as a child of another test")
	}
	box := open(t, homePool(t, home, "node"), sandbox.Spec{Dir: home})
	_, err := box.Exec(t.Context(), sandbox.Command{Script: "echo started; sleep 600", Output: os.Stdout})
	t.Errorf("the command ended: %v", err)
}

func homePool(t *testing.T, home, node string) *sandbox.Pool {
	t.Helper()
	pool, err := agentnode.Sandboxes(t.Context(), agentnode.Config{Home: home, Name: node})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { pool.Close() })
	return pool
}

func podman(t *testing.T, args ...string) string {
	t.Helper()
	output, err := exec.Command("podman", args...).CombinedOutput()
	if err != nil {
		t.Fatalf("podman %v: %v\n%s", args, err, output)
	}
	return strings.TrimSpace(string(output))
}

func containersOf(t *testing.T, home string) string {
	t.Helper()
	return podman(t, "ps", "--all", "--format", "{{.Names}}", "--filter", "label=portyard.home="+home)
}

func TestNothingOutlivesItsOwner(t *testing.T) {
	testbed.NeedContainers(t)
	home := t.TempDir()
	owner := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestOwner$")
	owner.Env = append(os.Environ(), "SANDBOX_TEST_OWNER="+home)
	stdout, err := owner.StdoutPipe()
	if err := errors.Join(err, owner.Start()); err != nil {
		t.Fatal(err)
	}
	if line, _ := bufio.NewReader(stdout).ReadString('\n'); line != "started\n" {
		rest, _ := io.ReadAll(stdout)
		t.Fatalf("the owner said %s%s", line, rest)
	}
	if err := homePool(t, home, "node").Sweep(t.Context()); err != nil || containersOf(t, home) == "" {
		t.Fatalf("a sweep took a living process's container (%v)", err)
	}

	_ = owner.Process.Signal(syscall.SIGKILL)
	_ = owner.Wait()
	for deadline := time.Now().Add(2 * time.Minute); containersOf(t, home) != ""; time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the container is still there")
		}
	}
}

func TestSweepTouchesOnlyItsOwn(t *testing.T) {
	image, err := testbed.Sandboxes(t).Prepare(t.Context(), sandbox.Spec{})
	if err != nil {
		t.Fatal(err)
	}
	home := t.TempDir()
	prefix := fmt.Sprint("portyard-test-", time.Now().UnixNano(), "-")
	for _, node := range []string{"mine", "other"} {
		podman(t, "create", "--name", prefix+node, "--platform=linux/riscv64",
			"--label=portyard.home="+home, "--label=portyard.node="+node, "--label=portyard.owner=dead", image, "true")
		t.Cleanup(func() { podman(t, "rm", "--ignore", prefix+node) })
	}
	if err := errors.Join(homePool(t, t.TempDir(), "other").Sweep(t.Context()), homePool(t, home, "mine").Sweep(t.Context())); err != nil {
		t.Fatal(err)
	}
	if got := containersOf(t, home); got != prefix+"other" {
		t.Errorf("left %q, want only the other node's", got)
	}
}
