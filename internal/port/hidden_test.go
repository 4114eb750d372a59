package port_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/portyard/portyard/internal/testing/testbed"
	"github.com/portyard/portyard/protocol"
)

func TestWhatOnlyWorksUnderQEMUIsNoPass(t *testing.T) {
	testbed.NeedContainers(t)
	hiddenTool := "-" + crossBuild(t, "amd64")
	runsTool := func(dir string) files {
		// The pause is for a node without root, which must read the program before it is gone.
		return files{"a.c": helloC, "packed": hiddenTool, "Makefile": makefile(
			"mkdir -p "+dir+" && tail -c +2 packed > "+dir+"/gen && chmod +x "+dir+"/gen", dir+"/gen && sleep 1", "rm -r "+dir, "cc a.c -o a")}
	}
	const readsCounter = `long now(void) { long t; __asm__ volatile("rdinstret %0" : "=r"(t)); return t; }` + "\n"
	tests := []struct {
		name    string
		files   files
		cause   protocol.Cause
		message string
	}{
		{"an x86 tool that is unpacked, run and deleted", runsTool("tools/bin"), protocol.CauseForeignProgram, "tools/bin/gen"},
		{"a counter in a static library", files{"a.c": readsCounter, "Makefile": makefile("cc -c a.c && ar rc liba.a a.o")},
			protocol.CauseIllegalInstr, "liba.a has rdinstret in now"},
		{"a barrier that is only real on x86", files{"Makefile": makefile("cc a.c -o a"), "a.c": "#ifdef __x86_64__\n" +
			"#define mb() __builtin_ia32_mfence()\n#else\n#define mb()\n#endif\n" + helloC}, protocol.CauseUnsupportedArch, "a.c:4: mb has no fence"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			p := testbed.NewPort(t, testbed.Tree(t, test.files))
			p.Job.Options.NoRepair = true
			result := p.Run().Result
			wantVerdict(t, result, protocol.StatusFail, test.cause)
			if !strings.Contains(result.Failure.Message, test.message) {
				t.Errorf("the message is %q, want it to hold %q", result.Failure.Message, test.message)
			}
		})
	}
}

func TestALibraryThatAStepInstallsIsShipped(t *testing.T) {
	t.Parallel()
	p := testbed.NewPort(t, testbed.Tree(t, files{
		"inner.c": "int inner(void) { return 0; }\n",
		"outer.c": "int inner(void); int outer(void) { return inner(); }\n",
		// The word reads as rdcycle, and is data.
		"a.c": `__asm__(".text\n.p2align 2\ntable: .word 0xc0002573");` + "\nint outer(void); int main(void) { return outer(); }\n",
	}))
	p.Job.Known = &protocol.Recipe{Version: 1, BuildSystem: "make", Steps: []protocol.Step{
		{Phase: protocol.PhasePrepare, Command: `cc -shared inner.c -Wl,-soname,libinner.so.1 -o /usr/lib/libinner.so.1.0
			ln -s libinner.so.1.0 /usr/lib/libinner.so.1
			cc -shared outer.c /usr/lib/libinner.so.1 -o /usr/local/lib/libouter.so
			cc -shared inner.c -o /usr/local/lib/libunused.so`},
		{Phase: protocol.PhaseBuild, Command: "cc a.c -L/usr/local/lib -louter -Wl,--no-as-needed -l:libz.so.1 -o a"},
	}}
	outcome := p.Run()
	wantVerdict(t, outcome.Result, protocol.StatusPass, "")
	dir := unpackOutputs(t, outcome)
	for name, want := range map[string]bool{
		"usr/local/lib/libouter.so": true, "usr/lib/libinner.so.1": true,
		"usr/local/lib/libunused.so": false, "usr/lib/riscv64-linux-gnu/libz.so.1": false,
	} {
		if _, err := os.Stat(filepath.Join(dir, "system", name)); (err == nil) != want {
			t.Errorf("%s is shipped: %t, want %t", name, err == nil, want)
		}
	}
}
