package e2e_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/portyard/portyard/internal/testing/testbed"
	"github.com/portyard/portyard/internal/testing/testbed/sshd"
	"github.com/portyard/portyard/protocol"
)

func TestABoardTestsWhatAQEMUNodeBuilt(t *testing.T) {
	testbed.NeedContainers(t)
	t.Parallel()
	const (
		program = "int main(void) { return 0; }\n"
		rules   = "hello: hello.c\n\t@echo compiling for $$(uname -m)\n\t$(CC) -o hello hello.c\ncheck: hello\n\t"
	)
	u := newUser(t, map[string]string{
		"good/hello.c": program, "good/Makefile": rules + "./hello\n",
		"wrong/hello.c": program, "wrong/Makefile": rules + "test $$(uname -m) != riscv64\n",
	})
	u.contains(u.run(2, "run", "good", "--test-on", "hardware").stderr.String(), "--test-on takes native")

	u.env = append(u.env, sshd.Start(t).Env()...)
	summary := u.run(1, "run", "./good", "./wrong", "--test-on", "native", "--no-llm", "--json").summary()
	good, wrong := u.row(summary, "good"), u.row(summary, "wrong")
	if good.Status != protocol.StatusPass || good.Evidence != protocol.EvidenceTests || good.BuiltOn != "local" ||
		good.TestedOn != good.Node || good.Node == good.BuiltOn || !good.EmulatedBoard {
		t.Errorf("got %+v", good)
	}
	log := u.run(0, "logs", summary.Run, "good").stdout.String()
	if before, after, split := strings.Cut(log, "the tests run on "+good.Node); !split ||
		!strings.Contains(before, "compiling for riscv64") || strings.Contains(after, "compiling") {
		t.Errorf("the QEMU node alone must compile:\n%s", log)
	}
	// Only the twin's tests, which ran on the QEMU node, show that this failure is the port's.
	if wrong.Cause != protocol.CauseBehavesDifferently || wrong.TestedOn != good.Node {
		t.Errorf("got %+v", wrong)
	}
}

func TestABoardRunsGoTestsThatCameCompiled(t *testing.T) {
	testbed.NeedContainers(t)
	t.Parallel()
	const tests = `package main

import (
	"os"
	"runtime"
	"testing"
)

func TestReadsItsFolder(t *testing.T) {
	if _, err := os.Stat("main.go"); err != nil {
		t.Fatal(err)
	}
}

func TestMachine(t *testing.T) {
	if runtime.GOARCH == %q {
		t.Fatal("wrong here")
	}
}
`
	files := map[string]string{}
	for name, failsOn := range map[string]string{"good": "none", "wrong": "riscv64"} {
		files[name+"/go.mod"], files[name+"/cmd/tool/main.go"] = "module example.org/tool\ngo 1.22\n", "package main\nfunc main() {}\n"
		files[name+"/cmd/tool/main_test.go"] = fmt.Sprintf(tests, failsOn)
	}
	u := newUser(t, files)
	u.env = append(u.env, sshd.Start(t).Env()...)
	summary := u.run(1, "run", "./good", "./wrong", "--test-on", "native", "--no-llm", "--json").summary()
	if good := u.row(summary, "good"); good.Status != protocol.StatusPass || good.Evidence != protocol.EvidenceTests {
		t.Errorf("got %+v", good)
	}
	if wrong := u.row(summary, "wrong"); wrong.Cause != protocol.CauseBehavesDifferently {
		t.Errorf("got %+v", wrong)
	}
	log := u.run(0, "logs", summary.Run, "wrong").stdout.String()
	u.contains(log, "as the QEMU node compiled it")
	u.contains(log, "example.org/tool/cmd/tool TestMachine")
	u.contains(u.run(0, "publish", summary.Run, "--to", "repository").stdout.String(), "good")
}
