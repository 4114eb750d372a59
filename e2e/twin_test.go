package e2e_test

import (
	"testing"

	"github.com/portyard/portyard/internal/testing/testbed"
	"github.com/portyard/portyard/protocol"
)

func TestEvidenceFromARunToItsDiff(t *testing.T) {
	testbed.NeedContainers(t)
	t.Parallel()
	tool := func(second string) string {
		return "#include <stdio.h>\n#include <string.h>\nint main(int argc, char **argv) {\n" +
			"if (argc < 2 || strcmp(argv[1], \"test\")) return 0;\n" +
			"printf(\"1..3\\nok 1 - adds\\n%s 2 - counts\\nnot ok 3 - dials out\\n\", " + second + " ? \"ok\" : \"not ok\");\nreturn 1;\n}\n"
	}
	u := newUser(t, map[string]string{
		"list.csv":      "url,test,known_failures\ntool,./tool test,dials out\n",
		"tool/Makefile": makefile, "tool/main.c": tool("1"),
	})

	u.step("a pass gives its evidence and its counts", func(u *user) {
		row := u.row(u.run(0, "run", "list.csv", "--json").summary(), "tool")
		if row.Evidence != protocol.EvidenceTests || row.TestCounts != (protocol.TestCounts{Passed: 2, Failed: 1}) {
			u.Errorf("the evidence is %q, with %+v", row.Evidence, row.TestCounts)
		}
		u.contains(u.run(0, "status").stdout.String(), "evidence: tests, 1 of 3 tests failed", "; evidence: tests 1; 1 passed with failing tests")
	})
	u.step("a test that fails only on RISC-V is shown, and is a regression", func(u *user) {
		// The size of this struct is the machine's, so no repair can change it.
		u.write("tool/main.c", "#include <sys/stat.h>\n"+tool("sizeof(struct stat) == 144"))
		summary := u.run(3, "run", "list.csv", "--json").summary()
		row := u.row(summary, "tool")
		if row.Cause != protocol.CauseBehavesDifferently || row.Evidence != "" || row.TestCounts.OnlyRISCV != 1 || len(row.Differences) != 1 {
			u.Fatalf("got %+v", row)
		}
		u.contains(u.read(row.Files.Report), "**UNVERIFIED (behaves-differently)**", "**riscv64**: failed", "**amd64**: passed")
		u.contains(u.read(summary.Folder+"/junit.xml"), `adds" classname="debian.tool"`, `type="only-riscv"`, `type="known"`)
		u.contains(u.run(1, "diff", "--exit-code").stdout.String(), "PASS, evidence: tests", "counts fails only on RISC-V", "amd64: passed")
		u.contains(u.run(0, "history", "tool").stdout.String(), "2 of 3 tests failed (1 only on RISC-V)", "EVIDENCE")
	})
	u.step("the comparison can be turned off", func(u *user) {
		u.contains(u.run(2, "retry", "--compare", "seldom").stderr.String(), "auto, always or never")
		if row := u.row(u.run(0, "retry", "--compare", "never", "--json").summary(), "tool"); row.Evidence != protocol.EvidenceLoads {
			u.Errorf("the evidence is %q, though a failure is unexplained", row.Evidence)
		}
	})
}
