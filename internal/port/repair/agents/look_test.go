package agents

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/portyard/portyard/internal/port/llm/llmtest"
	"github.com/portyard/portyard/internal/port/repair"
	"github.com/portyard/portyard/protocol"
)

var configLog = strings.Repeat("checking something... yes\n", 500) + "ld: cannot find -luuid\n" + strings.Repeat("| #define HAVE_X 1\n", 90) +
	"configure:77: error: required function not found\n" + strings.Repeat("ac_cv_x=yes\n", 300)

func builtWith(t *testing.T, name, text string) string {
	return filepath.Join(writeTree(t, map[string]string{"repos/demo/" + name: text}), "repos/demo")
}

func TestLooksReachTheFailedBuildAndSayWhatTheyLeaveOut(t *testing.T) {
	team := New(Config{Name: "demo"})
	d := team.newDesk(writeTree(t, map[string]string{"a.c": strings.Repeat("x x\n", 300), "b.c": "\n\nuuid\n"}), makeRecipe, nil)
	d.built.Tree = team.builtTree(builtWith(t, "config.log", configLog))
	for request, want := range map[look]string{
		{Search: "uuid", In: "config.log"}: "config.log:501: ld: cannot find -luuid",
		{Search: "uuid"}:                   "b.c:3: uuid\n(in what the failed build wrote:)\nconfig.log:501",
		{Search: "x", In: "a.c"}:           "a.c:40: x x\n" + stoppedEarly,
		{Read: "config.log"}:               "501|ld: cannot find -luuid\n592|configure:77: error",
		{Read: "config.log", Line: 1}:      "(goes on at line 201 of 892)",
		{Read: "a.c", Line: 100}:           "300|x x\n",
	} {
		if _, text, err := d.answer(t.Context(), request); !strings.Contains(text, want) || err != nil {
			t.Errorf("%+v: got %q, %v; want %q in it", request, text, err, want)
		}
	}
}

func TestFirstPromptHoldsTheLikelyAnswer(t *testing.T) {
	session := newSession(t, 1)
	session.source = writeTree(t, map[string]string{
		"debian/control": "Source: demo\nBuild-Depends: a,\n uuid-dev\nHomepage: none\n", "go.mod": "module demo\n",
		"configure": "case $(uname -m) in\n*) echo Unsupported architecture: $m\nesac\n",
	})
	p := &session.problem
	p.Trial = repair.Trial{Failure: &protocol.Failure{Phase: protocol.PhaseConfigure, Message: "later"}, Dir: builtWith(t, "config.log", configLog)}
	p.Recipe.Patches = []protocol.Patch{{Title: "Shim it", Diff: "+#include <shim.h>\n", Origin: protocol.OriginRule}}
	p.Abandoned = &repair.Abandoned{Recipe: makeRecipe, Failure: protocol.Failure{Message: "Unsupported architecture: riscv64"}}
	server := llmtest.New(t, llmtest.Say(`{"give_up": "no"}`).Expecting(
		"Build-Depends: a,\n uuid-dev\n</data>", "module demo", "cannot find -luuid", "Patch 1, by a rule: Shim it", "+#include <shim.h>", "1|case $(uname -m)"))
	if err := newTeam(server, protocol.Options{}).Fixer().Fix(t.Context(), session); err != nil {
		t.Fatal(err)
	}
	if text := server.Requests()[0].Text(); strings.Index(text, "Unsupported architecture: riscv64") > strings.Index(text, "error: later") ||
		!strings.Contains(text, "#if 0") || !strings.Contains(text, "__riscv_xlen") {
		t.Errorf("the first error does not lead, or the instructions lack the limits or the machine:\n%s", text)
	}
}

func TestFlagsAreUndoneAsWritten(t *testing.T) {
	recipe := makeRecipe
	recipe.Compiler = protocol.CompilerFlags{C: []string{"-include", "a.h", "-include", "b.h"}, Drop: []string{"-msse*"}}
	after, err := edit{UndoFlags: []string{"-include a.h", "-msse*"}}.undo(recipe.Clone())
	if err != nil || !slices.Equal(after.Compiler.C, []string{"-include", "b.h"}) || len(after.Compiler.Drop) > 0 {
		t.Errorf("got %+v, %v", after.Compiler, err)
	}
}

func TestNoCallWhereThereIsNothingToDecide(t *testing.T) {
	for _, trial := range []repair.Trial{
		{Failure: &protocol.Failure{Cause: protocol.CausePatch}},
		{
			Failure: &protocol.Failure{Cause: protocol.CauseTestsFailed}, Faults: []string{"a"},
			Tests: &protocol.Tests{CaseList: &[]protocol.TestCase{{Name: "a", Fails: protocol.FailsEverywhere}}},
		},
	} {
		session := newSession(t, 1)
		session.problem.Trial = trial
		if err := newTeam(llmtest.New(t), protocol.Options{}).Fixer().Fix(t.Context(), session); err != nil {
			t.Errorf("%s: %v", trial.Failure.Cause, err)
		}
	}
	result := passed(makeRecipe)
	result.Verification.RISCV64[0].Path = "stage/usr/bin/demo"
	if err := newTeam(llmtest.New(t), protocol.Options{}).curate(t.Context(), &result); err != nil {
		t.Errorf("a program and its installed copy: %v", err)
	}
}
