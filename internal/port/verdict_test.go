package port_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/portyard/portyard/internal/base/archive"
	"github.com/portyard/portyard/internal/port"
	"github.com/portyard/portyard/internal/testing/testbed"
	"github.com/portyard/portyard/protocol"
)

type files = map[string]string

const helloC = "#include <stdio.h>\nint main(void) { puts(\"hello\"); return 0; }\n"

func makefile(commands ...string) string {
	return "all:\n\t" + strings.Join(commands, "\n\t") + "\n"
}

// crossBuild returns a tiny program for a Go architecture, to ship in a fixture.
func crossBuild(t *testing.T, arch string) string {
	t.Helper()
	dir := testbed.Tree(t, files{"go.mod": "module shipped\n", "main.go": "package main\n\nfunc main() {}\n"})
	cmd := exec.Command("go", "build", "-trimpath", "-ldflags=-s", "-o", "shipped", ".")
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "GOARCH="+arch, "CGO_ENABLED=0")
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	program, err := os.ReadFile(filepath.Join(dir, "shipped"))
	if err != nil {
		t.Fatal(err)
	}
	return string(program)
}

func wantVerdict(t *testing.T, result protocol.Result, status protocol.Status, cause protocol.Cause) {
	t.Helper()
	if result.Status != status || result.Cause != cause {
		t.Fatalf("got %s %s (%+v), want %s %s", result.Status, result.Cause, result.Failure, status, cause)
	}
}

func unpackOutputs(t *testing.T, outcome port.Outcome) string {
	t.Helper()
	dir := t.TempDir()
	if _, err := archive.Unpack(t.Context(), outcome.Outputs, dir, archive.Options{}); err != nil {
		t.Fatal(err)
	}
	return dir
}

func TestWhatIsNoPass(t *testing.T) {
	testbed.NeedContainers(t)
	x86, riscv64 := crossBuild(t, "amd64"), crossBuild(t, "riscv64")
	const vectorC = "int main(void) { __asm__ volatile(\".word 0x0c0072d7\"); return 0; }\n" // vsetvli
	tests := []struct {
		name   string
		files  files
		expect []string
		status protocol.Status
		cause  protocol.Cause
	}{
		{name: "x86 code", status: protocol.StatusFail, cause: protocol.CauseWrongArch,
			files: files{"a.c": helloC, "hidden": "-" + x86, "Makefile": makefile("cc a.c -o a", "tail -c +2 hidden > b")}},
		{name: "a copy of a shipped riscv64 program", status: protocol.StatusUnverified, cause: protocol.CauseNoOutput,
			files: files{"shipped": riscv64, "Makefile": makefile("install -s shipped tool")}},
		{name: "a copy of a system program", status: protocol.StatusUnverified, cause: protocol.CauseNoOutput,
			files: files{"Makefile": makefile("cp /usr/lib/riscv64-linux-gnu/libm.so.6 libtool.so")}},
		{name: "a build that runs a shipped x86 program", status: protocol.StatusFail, cause: protocol.CauseForeignProgram,
			files: files{"a.c": helloC, "generate": x86, "Makefile": makefile("chmod +x generate && ./generate", "cc a.c -o a")}},
		{name: "nothing", status: protocol.StatusUnverified, cause: protocol.CauseNoOutput,
			files: files{"Makefile": makefile("echo done")}},
		{name: "a vector instruction", status: protocol.StatusFail, cause: protocol.CauseIllegalInstr,
			files: files{"a.c": vectorC, "Makefile": makefile("cc a.c -o a")}},
		{name: "a library compiled for vectors", status: protocol.StatusFail, cause: protocol.CauseIllegalInstr,
			files: files{"a.c": "int f(void) { return 1; }\n", "Makefile": makefile("cc -march=rv64gcv -shared a.c -o liba.so")}},
		{name: "a missing library", status: protocol.StatusFail, cause: protocol.CauseMissingLibrary,
			files: files{"a.c": "int f(void); int main(void) { return f(); }\n", "f.c": "int f(void) { return 0; }\n",
				"Makefile": makefile("cc -shared f.c -o libgone.so", "cc a.c -L. -lgone -o a", "rm libgone.so")}},
		{name: "a missing expected file", status: protocol.StatusFail, cause: protocol.CauseMissingExpected, expect: []string{"a", "libb.*"},
			files: files{"a.c": helloC, "Makefile": makefile("cc a.c -o a")}},
		{name: "an error that a loop swallows", status: protocol.StatusFail, cause: protocol.CauseCompile,
			files: files{"a.c": helloC, "sub/b.c": "not C\n", "sub/Makefile": makefile("cc -c b.c"), "Makefile": makefile("$(MAKE) -C sub; cc a.c -o a")}},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			p := testbed.NewPort(t, testbed.Tree(t, test.files))
			p.Job.Package.Expect, p.Job.Options.NoRepair = test.expect, true
			result := p.Run().Result
			wantVerdict(t, result, test.status, test.cause)
			if line := strings.Split(p.Text.String(), "\n")[result.Failure.LogLine-1]; !strings.Contains(line, result.Failure.Message) {
				t.Errorf("line %d of the log is %q, want it to hold %q", result.Failure.LogLine, line, result.Failure.Message)
			}
		})
	}
}

func TestABuildThatHangsTimesOut(t *testing.T) {
	t.Parallel()
	p := testbed.NewPort(t, testbed.Tree(t, files{"Makefile": makefile("sleep 100000")}))
	p.Job.Package.TimeoutSeconds = 5
	wantVerdict(t, p.Run().Result, protocol.StatusTimeout, protocol.CauseTimeout)
}

func TestEveryOutputIsPackedWhereverItWasLeft(t *testing.T) {
	t.Parallel()
	p := testbed.NewPort(t, testbed.Tree(t, files{
		"a.c": helloC,
		"Makefile": makefile("cc a.c -o a", "cc -O2 a.c -o /usr/local/bin/elsewhere") +
			"install:\n\tinstall -D a $(DESTDIR)/usr/bin/a\n\tfalse\ncheck:\n\trm a\n\tfalse\n",
	}))
	p.Job.Options.NoTests, p.Job.Package.Expect = false, []string{"elsewhere"}
	outcome := p.Run()
	wantVerdict(t, outcome.Result, protocol.StatusPass, "")

	dir := unpackOutputs(t, outcome)
	for _, name := range []string{"tree/a", "stage/usr/bin/a", "system/usr/local/bin/elsewhere"} {
		if info, err := os.Stat(filepath.Join(dir, name)); err != nil || info.Mode()&0o100 == 0 {
			t.Errorf("%s is not an executable file in the outputs: %v", name, err)
		}
	}
	if !slices.ContainsFunc(outcome.Result.Warnings, func(text string) bool { return strings.Contains(text, "install step failed") }) {
		t.Errorf("no warning of the failed install step in %q", outcome.Result.Warnings)
	}
	if got := outcome.Result.Tests.Status; got != protocol.TestsFailed {
		t.Errorf("the tests are reported as %s", got)
	}
}

func TestRequiredTestsGate(t *testing.T) {
	t.Parallel()
	p := testbed.NewPort(t, testbed.Tree(t, files{"a.c": helloC, "Makefile": makefile("cc a.c -o a") + "test:\n\t./a | grep goodbye\n"}))
	p.Job.Options = protocol.Options{RequireTests: true}
	wantVerdict(t, p.Run().Result, protocol.StatusFail, protocol.CauseTestsFailed)
}

func TestAHigherBaselineAllowsVectors(t *testing.T) {
	t.Parallel()
	p := testbed.NewPort(t, testbed.Tree(t, files{
		"a.c":      "int main(void) { __asm__ volatile(\"vsetvli t0, zero, e8, m1, ta, ma\" ::: \"t0\"); return 0; }\n",
		"Makefile": makefile("cc -march=rv64gcv a.c -o a"),
	}))
	p.Job.Options.ISA = "rv64gcv"
	wantVerdict(t, p.Run().Result, protocol.StatusPass, "")
}
