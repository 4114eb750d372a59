package agents

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/portyard/portyard/internal/port/llm/llmtest"
	"github.com/portyard/portyard/internal/port/repair"
	"github.com/portyard/portyard/protocol"
)

// scriptedSession gives each proposal the next verdict.
type scriptedSession struct {
	repair.Workbench
	source    string
	problem   repair.Problem
	verdicts  []repair.Verdict
	proposals []repair.Proposal
}

var (
	firstError  = protocol.Failure{Cause: protocol.CauseCompile, Message: "../src/a.c:2:1: error: unknown cycle counter", Signature: "first"}
	secondError = protocol.Failure{Cause: protocol.CauseLink, Message: "undefined reference to tick", Signature: "second"}
)

func newSession(t *testing.T, attempts int, verdicts ...repair.Verdict) *scriptedSession {
	s := &scriptedSession{source: writeTree(t, map[string]string{"src/a.c": "int a;\n#error counter\n"}), verdicts: verdicts}
	built := filepath.Join(writeTree(t, map[string]string{"repos/demo/config.log": "no tick here\n"}), "repos/demo")
	s.problem = repair.Problem{
		Recipe: makeRecipe, Trial: repair.Trial{Failure: &firstError, Dir: built}, Workbench: s, Index: loadIndex, AttemptsLeft: attempts,
		Failed: []protocol.FailedRepair{{Signature: "first", Summary: "Define TICKS"}},
	}
	return s
}

func (s *scriptedSession) Source(context.Context, protocol.Recipe) (string, error) {
	return s.source, nil
}

func (s *scriptedSession) Problem() repair.Problem { return s.problem }

func (s *scriptedSession) Propose(_ context.Context, proposal repair.Proposal) (repair.Verdict, error) {
	verdict := s.verdicts[len(s.proposals)]
	s.proposals = append(s.proposals, proposal)
	if verdict.Refused == "" {
		s.problem.AttemptsLeft--
		s.problem.Tried = append(s.problem.Tried, protocol.Repair{Summary: proposal.Summary, Kept: verdict.Kept})
	}
	if verdict.Kept {
		s.problem.Recipe, s.problem.Trial = proposal.Recipe, verdict.Trial
	}
	return verdict, nil
}

var (
	addsFlag = llmtest.Say(`{"edit": {"summary": "Link libtick", "compiler": {"link": ["-ltick"]}}}`)
	undone   = repair.Verdict{Trial: repair.Trial{Failure: &secondError}}
)

func TestFixerLooksEditsAndSeesEachRebuild(t *testing.T) {
	server := llmtest.New(t,
		llmtest.Say(`{"look": [{"read": "config.log"}, {"provides": "zlib.h"}]}`).
			Expecting("unknown cycle counter", "2|#error counter", "failed in an earlier run: Define TICKS", "Use rdtime", "Rebuilds left: 5"),
		addsFlag.Expecting("no tick here", "zlib1g-dev"),
		llmtest.Say(`{"edit": {"summary": "Add a counter", "reason": "It knew x86 only.",
			"files": [{"path": "src/a.c", "search": "#error counter", "replace": "long tick(void);"}]}}`).Expecting("undone", secondError.Message),
		addsFlag.Expecting("no further: Link libtick", "kept: Add a counter", secondError.Message, "Rebuilds left: 3"),
	)
	session := newSession(t, 5, undone, repair.Verdict{Kept: true, Trial: undone.Trial}, repair.Verdict{Kept: true})
	team := newTeam(server, protocol.Options{},
		protocol.Fix{Error: "b.c:9: error: unknown cycle counter", Summary: "Use rdtime"},
		protocol.Fix{Cause: protocol.CauseCompile, Error: "error: no member named foo", Summary: "unrelated"})
	if err := team.Fixer().Fix(t.Context(), session); err != nil || len(session.proposals) != 3 {
		t.Fatalf("got %v after %d proposals", err, len(session.proposals))
	}
	if strings.Contains(server.Requests()[0].Prompt(), "unrelated") {
		t.Error("the fixer was shown an unrelated fix")
	}
	patch := session.problem.Recipe.Patches[0]
	if patch.Title != "Add a counter" || patch.Origin != protocol.OriginLLM || patch.Error != firstError.Message ||
		patch.Reason != "It knew x86 only." || !strings.Contains(patch.Diff, "-#error counter\n+long tick(void);\n") {
		t.Errorf("the patch is %+v", patch)
	}
}

func TestFixerAlwaysStops(t *testing.T) {
	refused := repair.Verdict{Refused: "built before"}
	for name, test := range map[string]struct {
		reply           llmtest.Reply
		verdict         repair.Verdict
		options         protocol.Options
		calls, proposed int
		cause           protocol.Cause
		warning         string
	}{
		"attempts spent":  {reply: addsFlag, verdict: undone, calls: 3, proposed: 3},
		"repeats itself":  {reply: addsFlag, verdict: refused, calls: 2, proposed: 2},
		"gives up":        {reply: llmtest.Say(`{"give_up": "it needs a JIT"}`), calls: 1, warning: "it needs a JIT"},
		"only ever looks": {reply: llmtest.Say(`{"look": [{"read": "."}]}`), calls: 18, warning: "no more looking"},
		"hides a failure": {reply: llmtest.Say(`{"edit": {"summary": "x", "steps": [{"phase": "build", "command": "make || true"}]}}`), calls: 6, warning: "hides a failure"},
		"deletes tests":   {reply: llmtest.Say(`{"edit": {"summary": "x", "steps": [{"phase": "build", "command": "rm -r tests; make"}]}}`), calls: 6, warning: "skips tests"},
		"leaves the tree": {reply: llmtest.Say(`{"edit": {"summary": "x", "files": [{"path": "../x", "content": "x"}]}}`), calls: 6, warning: "outside"},
		"outage":          {reply: llmtest.Error(503, "down"), calls: 3, cause: protocol.CauseLLMUnavailable},
		"budget":          {reply: addsFlag, verdict: undone, options: protocol.Options{JobBudgetTokens: 2900}, calls: 1, proposed: 1, cause: protocol.CauseBudget},
	} {
		t.Run(name, func(t *testing.T) {
			server := llmtest.New(t, test.reply.Forever())
			session, team := newSession(t, 3, test.verdict, test.verdict, test.verdict), newTeam(server, test.options)
			err := team.Fixer().Fix(t.Context(), session)
			if protocol.CauseOf(err, "") != test.cause || (err == nil) != (test.cause == "") {
				t.Errorf("got %v, want the cause %q", err, test.cause)
			}
			result := protocol.Result{Status: protocol.StatusFail}
			team.Finish(t.Context(), &result)
			if len(server.Requests()) != test.calls || len(session.proposals) != test.proposed || !strings.Contains(strings.Join(result.Warnings, ""), test.warning) {
				t.Errorf("%d calls, %d proposals, warnings %q", len(server.Requests()), len(session.proposals), result.Warnings)
			}
		})
	}
}

func TestBuiltTreeSwappedForALinkIsNotRead(t *testing.T) {
	workspace := writeTree(t, map[string]string{"repos/keep": ""})
	if err := os.Symlink(writeTree(t, map[string]string{"private": private}), workspace+"/repos/demo"); err != nil {
		t.Fatal(err)
	}
	if New(Config{Name: "demo"}).builtTree(workspace + "/repos/demo").Has("private") {
		t.Error("opened a folder outside the workspace")
	}
}

func TestNoLLMMeansNoFixer(t *testing.T) {
	if team := newTeam(llmtest.New(t), protocol.Options{NoLLM: true}); team.Fixer() != nil || team.CanPlan() {
		t.Error("the team would make calls")
	}
}
