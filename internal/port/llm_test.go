package port_test

import (
	"strings"
	"testing"

	"github.com/portyard/portyard/internal/port/llm"
	"github.com/portyard/portyard/internal/port/llm/llmtest"
	"github.com/portyard/portyard/internal/testing/testbed"
	"github.com/portyard/portyard/protocol"
)

// twoFaults needs a constant that only a reader can choose, then a file that its Makefile omits.
func twoFaults(preface string) files {
	return files{
		"Makefile": "SOURCES = main.c\nlanes: $(SOURCES)\n\tcc $(SOURCES) -o lanes\n",
		"lanes.h":  preface + "#ifdef __x86_64__\nenum { LANES = 4 };\n#define fold(x) (x)\n#else\nint fold(int);\n#endif\n",
		"main.c":   "#include \"lanes.h\"\nint main(void) { return fold(LANES) == 0; }\n",
		"plain.c":  "int fold(int x) { return x; }\n",
	}
}

func portWithLLM(t *testing.T, client *llm.Client, source files) *testbed.Port {
	t.Helper()
	p := testbed.NewPort(t, testbed.Tree(t, source))
	p.Config.LLM = client
	return p
}

func TestLLMRepairIsPaidForOnce(t *testing.T) {
	t.Parallel()
	server := llmtest.New(t,
		llmtest.Say(`{"look": [{"search": "LANES"}, {"read": "lanes.h"}]}`).Expecting("'LANES' undeclared"),
		llmtest.Say(`{"edit": {"summary": "Go on", "steps": [{"phase": "build", "command": "make || true"}]}}`).Expecting("enum { LANES = 4 };"),
		llmtest.Say(`{"edit": {"summary": "Define WIDE", "compiler": {"c": ["-DWIDE"]}}}`).Expecting("hides a failure"),
		llmtest.Error(429, "slow down"),
		llmtest.Say(`{"edit": {"summary": "Use one lane without SIMD", "reason": "Only x86 had a count.",
			"files": [{"path": "lanes.h", "search": "#else\n", "replace": "#else\nenum { LANES = 1 };\n"}]}}`).Expecting("has been undone"),
		llmtest.Say(`{"edit": {"summary": "Build the portable fold", "reason": "It was never compiled.",
			"files": [{"path": "Makefile", "search": "= main.c", "replace": "= main.c plain.c"}]}}`).Expecting("undefined reference"),
		llmtest.JSON(protocol.Prose{Summary: "It needed its portable path."}).Expecting("Build the portable fold"),
	)
	client := llm.New(server.Config())
	first := portWithLLM(t, client, twoFaults(""))
	repaired := first.Run().Result
	wantVerdict(t, repaired, protocol.StatusPass, "")
	if repaired.Attempts != 3 || len(repaired.Recipe.Patches) != 2 || len(repaired.Recipe.Compiler.C) != 0 ||
		len(repaired.Learned) != 2 || repaired.Prose == nil || repaired.Usage.Calls != 6 {
		t.Fatalf("the result is %+v with the recipe %+v", repaired, repaired.Recipe)
	}
	logged := 0
	for _, event := range first.Events {
		if event.Kind == protocol.EventLLM {
			logged++
		}
	}
	if logged != len(server.Requests()) || strings.Contains(first.Text.String(), llmtest.Key) {
		t.Errorf("%d of %d calls are in the trace, or the key is in the log", logged, len(server.Requests()))
	}

	// The script has ended, so any further call fails the test.
	for name, remember := range map[string]func(*testbed.Port){
		"its recipe":        func(p *testbed.Port) { p.Job.Known = repaired.Recipe },
		"the fleet's fixes": func(p *testbed.Port) { p.StoredFixes = repaired.Learned },
	} {
		next := portWithLLM(t, client, twoFaults("/* Release 2 */\n\n"))
		remember(next)
		result := next.Run().Result
		wantVerdict(t, result, protocol.StatusPass, "")
		if result.Source.Revision == repaired.Source.Revision || result.Usage.Calls != 0 || result.Attempts != 0 {
			t.Errorf("from %s: revision %s took %d calls and %d attempts", name, result.Source.Revision, result.Usage.Calls, result.Attempts)
		}
	}
}

func TestLLMOutageCostsOnlyTheJobsThatNeedIt(t *testing.T) {
	t.Parallel()
	client := llm.New(llmtest.New(t, llmtest.Error(503, "down").Forever()).Config())
	broken := portWithLLM(t, client, twoFaults("")).Run().Result
	wantVerdict(t, broken, protocol.StatusFail, protocol.CauseLLMUnavailable)
	if broken.Attempts != 0 {
		t.Errorf("the outage spent %d attempts", broken.Attempts)
	}
	sound := portWithLLM(t, client, files{"a.c": helloC, "Makefile": makefile("cc a.c -o a")}).Run().Result
	wantVerdict(t, sound, protocol.StatusPass, "")
}

func TestLLMBudgetEndsTheJob(t *testing.T) {
	t.Parallel()
	p := portWithLLM(t, llm.New(llmtest.New(t).Config()), twoFaults(""))
	p.Job.Options.JobBudgetUSD = 0.001
	wantVerdict(t, p.Run().Result, protocol.StatusFail, protocol.CauseBudget)
}

func TestLLMPlansAnOddBuild(t *testing.T) {
	t.Parallel()
	server := llmtest.New(t,
		llmtest.Say(`{"purpose": "Greets.", "build_system": "script", "buildable": true}`).Expecting("sh forge"),
		llmtest.Say(`{"plan": {"build_system": "script", "steps": [{"phase": "build", "command": "sh forge"}], "test": "sh check.sh"}}`),
		llmtest.JSON(protocol.Prose{Summary: "It builds with its own script."}),
	)
	source := files{"README": "Type sh forge.\n", "forge": "cc -x c hello.src -o hello\n", "hello.src": helloC, "check.sh": "./hello\n"}
	p := portWithLLM(t, llm.New(server.Config()), source)
	p.Job.Options.NoTests = false
	result := p.Run().Result
	wantVerdict(t, result, protocol.StatusPass, "")
	if len(result.Learned) != 1 || result.Learned[0].Evidence != protocol.EvidenceTests ||
		result.Learned[0].Role != "scout" || result.Survey.Purpose != "Greets." {
		t.Errorf("learned %+v, with the purpose %q", result.Learned, result.Survey.Purpose)
	}
}
