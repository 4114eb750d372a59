package port_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/portyard/portyard/internal/testing/testbed"
	"github.com/portyard/portyard/protocol"
)

func program(body string) string {
	const headers = "#include <signal.h>\n#include <stdio.h>\n#include <stdlib.h>\n#include <string.h>\n" +
		"#include <sys/ptrace.h>\n#include <sys/utsname.h>\n#include <time.h>\n#include <unistd.h>\n"
	return headers + "int main(int argc, char **argv) {\n" + body + "\nreturn 0;\n}\n"
}

// onRISCV is a C condition that only a port meets.
const onRISCV = "({ struct utsname u; uname(&u); u.machine[0] == 'r'; })"

func portWithTests(t *testing.T, source files) *testbed.Port {
	t.Helper()
	if source["Makefile"] == "" {
		source["Makefile"] = makefile("for c in *.c; do cc $$c -o $${c%.c} || exit; done")
	}
	p := testbed.NewPort(t, testbed.Tree(t, source))
	p.Job.Options = protocol.Options{NoRepair: true}
	return p
}

func TestAProgramThatPrintsSomethingElseIsNoPass(t *testing.T) {
	t.Parallel()
	source := files{"a.c": program(`printf("same\nsum=%d\n", ` + onRISCV + ` ? 4 : 3);`)}
	outcome := portWithTests(t, source).Run()
	wantVerdict(t, outcome.Result, protocol.StatusUnverified, protocol.CauseBehavesDifferently)
	want := []protocol.Difference{{
		Kind: protocol.DifferenceOutput, Subject: "tree/a",
		RISCV64: protocol.Behaviour{Outcome: "exit 0", Output: "sum=4\n"}, AMD64: protocol.Behaviour{Outcome: "exit 0", Output: "sum=3\n"},
	}}
	if diff := cmp.Diff(want, outcome.Result.Twin.Differences); diff != "" || outcome.Outputs == "" {
		t.Errorf("the outputs are in %q, and the differences (-want +got):\n%s", outcome.Outputs, diff)
	}

	t.Run("nor on a board, which is given the twin's observations", func(t *testing.T) {
		board := portWithTests(t, source)
		board.Job.Target, board.Job.Twin = protocol.TargetNative, outcome.Result.Twin.Observed
		result := board.Run().Result
		wantVerdict(t, result, protocol.StatusUnverified, protocol.CauseBehavesDifferently)
		if !result.Twin.Stored {
			t.Errorf("the board built a twin: %+v", result.Twin)
		}
	})
}

func TestWhatMayDifferCostsNoPass(t *testing.T) {
	t.Parallel()
	result := portWithTests(t, files{
		"machine.c": program(`struct utsname u; uname(&u); printf("%s on %s, at %p\n", u.machine, u.nodename, &u);`),
		"clock.c":   program(`printf("%ld %ld %d\n", time(0), clock(), getpid());`),
		"daemon.c":  program(`if (argc == 1) pause();`),
		"broken.c":  program(`raise(SIGSEGV);`),
		"tracer.c":  program(`if (argc == 1) return ptrace(PTRACE_TRACEME, 0, 0, 0) < 0;`),
		"starter.c": program(`if (argc == 1) { char next[999]; sprintf(next, "%.*stracer", (int)strlen(*argv) - 7, *argv); execl(next, next, NULL); }`),
	}).Run().Result
	wantVerdict(t, result, protocol.StatusPass, "")
	if result.Evidence != protocol.EvidenceRuns || len(result.Twin.Emulated) != 2 {
		t.Errorf("the evidence is %q and the emulator's differences are %+v; want runs, and two for ptrace", result.Evidence, result.Twin.Emulated)
	}
}

func TestProgramsThatCrashOneAnotherAreComparedAlone(t *testing.T) {
	t.Parallel()
	// Whichever start takes the lock first keeps it, and that is another one on each machine.
	server := program(`if ((argc == 1) != ` + onRISCV + `) usleep(300000);
		if (lockf(fileno(fopen("/tmp/lock", "a")), F_TLOCK, 0)) abort();
		pause();`)
	result := portWithTests(t, files{"server.c": server}).Run().Result
	wantVerdict(t, result, protocol.StatusPass, "")
}

func TestACrashIsComparedEvenWithoutTests(t *testing.T) {
	for _, compare := range []string{protocol.CompareAuto, protocol.CompareNever} {
		t.Run(compare, func(t *testing.T) {
			t.Parallel()
			p := portWithTests(t, files{"a.c": program(`if (argc == 1 && ` + onRISCV + `) raise(SIGSEGV);`)})
			p.Job.Options.NoTests, p.Job.Options.Compare = true, compare
			result := p.Run().Result
			wantVerdict(t, result, protocol.StatusUnverified, protocol.CauseBehavesDifferently)
			if !strings.Contains(result.Failure.Message, "SIGSEGV") {
				t.Errorf("the message %q does not name the signal", result.Failure.Message)
			}
		})
	}
}

func TestWithoutTestsACrashOnBothSidesStartsNoTestProgram(t *testing.T) {
	t.Parallel()
	p := portWithTests(t, files{
		"a.c":      program(`if (argc == 1) raise(SIGSEGV);`),
		"test_a.c": program(`printf("sum=%d\n", ` + onRISCV + ` ? 4 : 3);`),
	})
	p.Job.Options.NoTests = true
	result := p.Run().Result
	wantVerdict(t, result, protocol.StatusPass, "")
	if result.Twin == nil || result.Twin.Status != protocol.TwinAlike {
		t.Errorf("the crash was not compared: %+v", result.Twin)
	}
}

func TestEachFailedTestIsSorted(t *testing.T) {
	t.Parallel()
	p := portWithTests(t, files{
		"a.c": program(`if (argc > 1 && *argv[1] == 'r') return ` + onRISCV + `;
			if (argc > 1 && *argv[1] == 'p') return ptrace(PTRACE_TRACEME, 0, 0, 0) < 0;`),
		"suite": `#!/bin/sh
check() { name=$1; shift; if "$@"; then echo "PASS: $name"; else echo "FAIL: $name"; fi; }
check good true; check riscv ./a r; check broken false; check traced ./a p; check accepted false
check flaky test -e ran -o "$(uname -m)" = x86_64; touch ran; exit 1
`})
	p.Job.Package.Test, p.Job.Package.KnownFailures = "./suite", []string{"accept*"}
	result := p.Run().Result
	wantVerdict(t, result, protocol.StatusUnverified, protocol.CauseBehavesDifferently)
	got := map[string]string{}
	for _, c := range result.Tests.Cases() {
		got[c.Name] = c.Fails
	}
	want := map[string]string{
		"good": "", "riscv": protocol.FailsOnRISCV, "broken": protocol.FailsEverywhere, "traced": protocol.FailsEmulated,
		"accepted": protocol.FailsKnown, "flaky": protocol.FailsSometimes,
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("how each case fails (-want +got):\n%s", diff)
	}
}

func TestPassingTestsNeedNoTwinHoweverMuchTheyPrint(t *testing.T) {
	t.Parallel()
	result := portWithTests(t, files{
		"a.c": helloC, "Makefile": makefile("cc a.c -o a") + "check:\n\thead -c 300000000 /dev/zero\n\t./a\n",
	}).Run().Result
	wantVerdict(t, result, protocol.StatusPass, "")
	if result.Twin != nil || result.Evidence != protocol.EvidenceTests {
		t.Errorf("the evidence is %q and the twin %+v; want tests, and none", result.Evidence, result.Twin)
	}
}

func TestATwinThatDoesNotBuildProvesNothing(t *testing.T) {
	t.Parallel()
	p := portWithTests(t, files{
		"a.c": "#ifndef __riscv\n#error RISC-V only\n#endif\n" + helloC, "Makefile": makefile("cc a.c -o a") + "check: nothing\n.PHONY: nothing\n",
	})
	p.Job.Options.RequireTests = true
	result := p.Run().Result
	wantVerdict(t, result, protocol.StatusPass, "")
	if result.Evidence != protocol.EvidenceLoads || result.Twin.Status != protocol.TwinUnavailable {
		t.Errorf("the evidence is %q and the twin %+v; want loads, and unavailable", result.Evidence, result.Twin)
	}
	if !slices.ContainsFunc(result.Warnings, func(text string) bool { return strings.Contains(text, "no test to run") }) {
		t.Errorf("no word of the missing tests in %q", result.Warnings)
	}
}

func TestAnEarlierReleasesRepairsAreNotTrusted(t *testing.T) {
	t.Parallel()
	p := testbed.NewPort(t, testbed.Tree(t, files{"a.c": helloC, "Makefile": makefile("cc a.c -o a")}))
	p.Job.Known = &protocol.Recipe{
		Version: 1, BuildSystem: "make", Steps: []protocol.Step{{Phase: protocol.PhaseBuild, Command: "make"}},
		Compiler: protocol.CompilerFlags{Drop: []string{"-Werror"}},
		Patches:  []protocol.Patch{{Title: "old", Origin: protocol.OriginRule, Diff: "--- /dev/null\n+++ b/old.h\n@@ -0,0 +1 @@\n+old\n"}},
	}
	result := p.Run().Result
	wantVerdict(t, result, protocol.StatusPass, "")
	if r := result.Recipe; len(r.Patches) > 0 || !r.Compiler.IsZero() || r.RulesVersion != protocol.RulesVersion {
		t.Errorf("the recipe is %+v, want it without the old repairs and with today's version", r)
	}
}
