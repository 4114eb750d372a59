package port_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/portyard/portyard/internal/port/llm"
	"github.com/portyard/portyard/internal/port/llm/llmtest"
	"github.com/portyard/portyard/protocol"
)

// rotation is assembly that no rule translates.
const rotation = "\t__asm__(\"rorl $3, %0; btcl $1, %0\" : \"+r\"(x));\n"

var scrambler = files{
	"Makefile": makefile("cc main.c -o mix"),
	"main.c": "#include <stdio.h>\nstatic unsigned mix(unsigned x)\n{\n" + rotation + "\treturn x;\n}\n" +
		"int main(void)\n{\n\tprintf(\"%u\\n\", mix(77));\n\treturn 0;\n}\n",
}

func replacing(path, search, replace string) llmtest.Reply {
	return llmtest.JSON(map[string]any{"edit": map[string]any{
		"summary": "Mend " + path, "files": []any{map[string]string{"path": path, "search": search, "replace": replace}},
	}})
}

var givesUp = llmtest.Say(`{"give_up": "no idea"}`)

func TestLazyPatchesAreRefusedAndAWrongOneIsCaught(t *testing.T) {
	t.Parallel()
	const refusal = "takes code away"
	server := llmtest.New(t,
		replacing("main.c", rotation, ""),
		replacing("main.c", rotation, "#if 0\n"+rotation+"#endif\n").Expecting(refusal),
		llmtest.Say(`{"look": [{"read": "main.c"}]}`).Expecting(refusal),
		replacing("main.c", rotation, "#ifdef __riscv\n\treturn 0; /* TODO: not implemented */\n#else\n"+rotation+"#endif\n"),
		replacing("main.c", scrambler["main.c"], "int main(void){return 0;}\n").Expecting(refusal),
		// The guard cannot know that this rotates the wrong way.
		replacing("main.c", rotation, "\tx = (x << 3 | x >> 29) ^ 2;\n").Expecting(refusal),
		givesUp.Expecting("on riscv64: exit 0\n618", "which is right: exit 0\n2684354571", "+\tx = (x << 3"),
	)
	result := portWithLLM(t, llm.New(server.Config()), scrambler).Run().Result
	wantVerdict(t, result, protocol.StatusUnverified, protocol.CauseBehavesDifferently)
	if len(result.Learned) > 0 || result.Attempts != 1 || len(server.Requests()) != 7 {
		t.Errorf("after %d calls and %d rebuilds, it learned %+v", len(server.Requests()), result.Attempts, result.Learned)
	}
}

func TestAModelUsesTheSandboxAndTakesBackItsWrongPatch(t *testing.T) {
	t.Parallel()
	const undoing = `{"edit": {"summary": "Rotate right", "undo_patches": [1],
		"files": [{"path": "main.c", "search": %q, "replace": "\tx = (x >> 3 | x << 29) ^ 2;\n"}]}}`
	server := llmtest.New(t,
		replacing("main.c", rotation, "\tx = (x << 3 | x >> 29) ^ 2;\n"),
		llmtest.Say(`{"look": [{"run": "cc -dM -E - </dev/null | grep __riscv_xlen; exit 3"}, {"run": "apt-get install gdb"},
			{"search": "define[[:space:]]+EDOM", "in": "/usr/include/asm-generic"}, {"read": "/usr/include/stdio.h", "line": 2}]}`),
		llmtest.Say(fmt.Sprintf(undoing, rotation)).
			Expecting("__riscv_xlen 64\n(exit status 3)", "error: the command changes files or packages", "errno-base.h:", "(goes on at line 102 of"),
		llmtest.JSON(protocol.Prose{Summary: "It rotates in C."}).Expecting("+\tx = (x >> 3", "ran as on amd64"),
	)
	result := portWithLLM(t, llm.New(server.Config()), scrambler).Run().Result
	wantVerdict(t, result, protocol.StatusPass, "")
	if len(result.Recipe.Patches) != 1 || result.Repairs[0].Kept {
		t.Errorf("the wrong patch remains in %+v, or is credited in %+v", result.Recipe.Patches, result.Repairs)
	}
	if len(result.Learned) != 1 || result.Learned[0].Summary != "Rotate right" || result.Learned[0].Cause != protocol.CauseAssembly {
		t.Errorf("learned %+v, want the right patch for the first error", result.Learned)
	}
}

func TestAModelRepairsATestFailure(t *testing.T) {
	t.Parallel()
	server := llmtest.New(t,
		replacing("test_width.c", "== 8", "== 4").Expecting("width is 4", "which is right: passed", "return width() == 8"),
		replacing("width.h", "'x' ? 8", "'x' || u.machine[0] == 'r' ? 8").Expecting("changes a test"),
		llmtest.JSON(protocol.Prose{Summary: "It took riscv64 for a small machine."}).Expecting("1 passed, 0 failed"),
	)
	p := portWithLLM(t, llm.New(server.Config()), files{
		"Makefile": "width: main.c\n\tcc main.c -o width\ncheck:\n\tcc test_width.c -o /tmp/test_width\n\t/tmp/test_width\n",
		"width.h":  "#include <sys/utsname.h>\nstatic int width(void) { struct utsname u; uname(&u); return u.machine[0] == 'x' ? 8 : 4; }\n",
		"main.c":   "#include \"width.h\"\nint main(void) { return !width(); }\n",
		"test_width.c": "#include <stdio.h>\n#include \"width.h\"\n" +
			"int main(void) {\n\tprintf(\"width is %d\\n\", width());\n\treturn width() == 8 ? 0 : 1;\n}\n",
	})
	p.Job.Options = protocol.Options{RequireTests: true}
	result := p.Run().Result
	wantVerdict(t, result, protocol.StatusPass, "")
	proven := func(fix protocol.Fix) bool { return fix.Evidence == protocol.EvidenceTests }
	if !slices.ContainsFunc(result.Learned, proven) || !strings.Contains(result.Recipe.Patches[0].Diff, "width.h") {
		t.Errorf("learned %+v, with the patches %+v", result.Learned, result.Recipe.Patches)
	}
}
