package e2e_test

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/portyard/portyard/internal/port/llm/llmtest"
	"github.com/portyard/portyard/internal/report"
	"github.com/portyard/portyard/internal/testing/testbed"
	"github.com/portyard/portyard/protocol"
)

func TestBusyHomeThenCtrlCThenResume(t *testing.T) {
	testbed.NeedContainers(t)
	t.Parallel()
	u := newUser(t, map[string]string{"slow/Makefile": gatedMakefile, "slow/main.c": mainC, "quick/Makefile": makefile, "quick/main.c": mainC})
	first := u.start("run", "./slow", "--json", "--no-tests")
	gate := first.untilGate()
	running := u.run(0, "status", "--json").summary()
	if running.Results[0].Status != "RUNNING" || u.containers(running.Run) == 0 {
		t.Fatalf("beside the run, status gives %+v", running)
	}
	follower := u.start("logs", running.Run, "slow", "-f")
	follower.untilItSays("at the gate")
	follower.pressCtrlC()
	follower.wait(130)

	second := u.run(0, "run", "./quick", "--no-tests")
	u.contains(second.stderr.String(), "joins it")
	u.contains(second.stdout.String(), "PASS", u.path("home/workspace/repos/quick"))

	first.pressCtrlC()
	interrupted := first.wait(130).summary()
	if left := u.containers(running.Run); left > 0 {
		t.Errorf("Ctrl-C left %d containers", left)
	}
	u.contains(first.stderr.String(), "--resume "+running.Run)
	u.contains(u.read(interrupted.Results[0].Files.Report), "INTERRUPTED")
	u.contains(u.read("home/workspace/output/batch_logs/slow.log"), "at the gate")

	// A new run leaves the interrupted one alone.
	u.contains(u.run(0, "run", "./quick", "--no-tests").stdout.String(), "cached")
	u.contains(u.run(0, "status", running.Run).stdout.String(), "interrupted", "1 waiting")

	_ = os.Remove(gate) // Its folder is usually gone.
	resumed := u.start("run", "--resume", "--json")
	u.must(os.Remove(resumed.untilGate()))
	if summary := resumed.wait(0).summary(); summary.Run != running.Run {
		t.Errorf("resumed %s", summary.Run)
	}
}

func TestDetachThenCancel(t *testing.T) {
	testbed.NeedContainers(t)
	t.Parallel()
	u := newUser(t, map[string]string{"slow/Makefile": gatedMakefile, "slow/main.c": mainC})
	run := strings.TrimSpace(u.run(0, "run", "./slow", "--detach").stdout.String())
	follower := u.start("logs", run, "slow", "-f")
	follower.untilItSays("at the gate")
	u.run(0, "cancel", run)
	follower.wait(0)
	if got := verdicts(u.run(0, "status", run, "--json").summary())["slow"]; got != "SKIPPED cancelled" || u.containers(run) > 0 {
		t.Errorf("the job is %s, with %d containers", got, u.containers(run))
	}
	// The background process must be gone before its home is deleted.
	u.eventually(func() bool { return !processMentions(run) })
	u.contains(u.read("home/runs/"+run+"/console.log"), "1 skipped")
}

func processMentions(text string) bool {
	processes, _ := os.ReadDir("/proc")
	for _, process := range processes {
		if arguments, _ := os.ReadFile("/proc/" + process.Name() + "/cmdline"); strings.Contains(string(arguments), text) {
			return true
		}
	}
	return false
}

// outcome is all of a port that must not depend on being disturbed.
type outcome struct {
	Status    protocol.Status
	Attempts  int `json:"attempt_count"`
	Calls     int `json:"api_calls_made"`
	Recipe    protocol.Recipe
	Artifacts []struct{ Path, SHA256 string } `json:"build_artifacts"`
}

func outcomes(u *user, summary report.Summary) map[string]outcome {
	all := map[string]outcome{}
	for _, row := range summary.Results {
		var read outcome
		u.must(json.Unmarshal([]byte(u.read(row.Files.State)), &read))
		all[row.Name] = read
	}
	return all
}

func TestKilledRunResumesToTheSameResults(t *testing.T) {
	testbed.NeedContainers(t)
	t.Parallel()
	sources := testbed.Tree(t, map[string]string{
		"list.txt":       "./gated\n./twice\n",
		"gated/Makefile": gatedMakefile, "gated/main.c": mainC,
		"twice/Makefile": makefile, "twice/main.c": "int fold(int);\nint main(void) { return fold(LANES); }\n",
	})
	const addFold = `{"edit": {"summary": "Add the portable fold", "reason": "Only x86 had one.",
		"files": [{"path": "main.c", "search": "int fold(int);", "replace": "int fold(int x) { return x - 1; }"}]}}`
	begin := func(model *llmtest.Server) (*user, *process) {
		u := newUser(t, nil)
		u.env = append(append(u.env, model.Env()...), "PORTYARD_WORKERS=1")
		return u, u.start("run", sources+"/list.txt", "--json", "--no-tests", "--package")
	}
	calm, undisturbed := begin(llmtest.New(t, llmtest.Say(addLanes), llmtest.Say(addFold), llmtest.Say(prose)))
	calm.must(os.Remove(undisturbed.untilGate()))

	// The script has no reply to spare, so a repair that is paid for twice fails the test.
	model := llmtest.New(t, llmtest.Say(addLanes), llmtest.Hang(), llmtest.Say(addFold).Expecting("undefined reference"), llmtest.Say(prose))
	u, p := begin(model)
	killAndResume := func() {
		p.kill()
		p = u.start("run", "--resume", "--json")
	}
	p.untilItSays("Run ")
	killAndResume() // before any build

	gate := p.untilGate()
	p.kill() // in mid-build
	_ = os.Rename(gate, gate+".stale")
	p = u.start("run", "--resume", "--json")
	u.must(os.Remove(p.untilGate()))

	p.until("the second repair", func() bool { return len(model.Requests()) == 2 })
	killAndResume() // in mid-repair, after the first job has ended

	p.untilItSays("[2/2]")
	_ = p.command.Process.Kill() // while it writes its files, unless it is quicker
	<-p.ended
	resumed := u.run(0, "run", "--resume", "--json").summary()

	if diff := cmp.Diff(outcomes(calm, undisturbed.wait(0).summary()), outcomes(u, resumed)); diff != "" {
		t.Error(diff)
	}
	if zips := u.files("home/workspace/packages"); len(zips) != 2 || u.containers(resumed.Run) > 0 {
		t.Errorf("there are %d zips and %d containers", len(zips), u.containers(resumed.Run))
	}
}
