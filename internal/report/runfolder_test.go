package report_test

import (
	"encoding/xml"
	"slices"
	"strings"
	"testing"

	"github.com/portyard/portyard/internal/report"
	"github.com/portyard/portyard/protocol"
)

func TestRunFolder(t *testing.T) {
	f := newFixture(t)
	var jobs []protocol.JobRecord
	var rows []report.Row
	add := func(name string) {
		f.job.Name, f.job.Index, f.job.ID = name, len(jobs), protocol.JobID(runID, len(jobs))
		jobs, rows = append(jobs, f.job), append(rows, f.write())
	}
	add("zlib")
	f.fail()
	f.job.Message = "a | b <c> \x00"
	add("broken")
	f.job.Cause = protocol.CauseNodeLost
	add("lost")
	f.job.Status, f.job.Cause, f.job.Result = protocol.StatusSkipped, protocol.CauseParked, nil
	add("parked")
	run := protocol.Run{
		Version: protocol.Version, ID: runID, State: protocol.RunFinished, CreatedAt: started, FinishedAt: ended,
		Tally: protocol.Tally{Total: 4, Passed: 1, Failed: 2, Parked: 1},
	}
	must(t, f.writer.Finish(run, jobs, rows))
	files := f.files("runs/" + runID)

	session := decode(t, files["session.json"])
	if session["id"] != runID || session["created_at"] != "2026-08-12T07:30:45Z" || len(session["jobs"].([]any)) != 4 {
		t.Errorf("session.json = %v", session)
	}
	var times []string
	for line := range strings.Lines(files["trace.jsonl"]) {
		event := decode(t, line)
		hasKeys(t, event, "version time kind job package platform target")
		times = append(times, event["time"].(string))
	}
	if len(times) != 18 || !slices.IsSorted(times) {
		t.Errorf("the trace has the times %v", times)
	}
	inOrder(t, files["trajectories/zlib@debian.jsonl"], `"kind":"command"`, `"kind":"llm"`, `"kind":"verdict"`)
	inOrder(t, files["engine.log"], "ERROR broken@debian: FAIL link-error", "    ld: zip.o")
	inOrder(t, files["summary.md"], "15:30:45+08:00", "1 passed, 2 failed, 1 parked", "1 of 3",
		"### link-error (1)", "| broken | debian | FAIL |", `a \| b &lt;c>`)
	hasKeys(t, decode(t, files["summary.json"])["results"].([]any)[0],
		"name platform target status cause cached attempts node duration_seconds cost_usd zip phases concessions")

	var junit struct {
		Tests    int      `xml:"tests,attr"`
		Failures int      `xml:"failures,attr"`
		Errors   int      `xml:"errors,attr"`
		Skipped  []string `xml:"testsuite>testcase>skipped"`
		Excerpts []string `xml:"testsuite>testcase>failure"`
	}
	must(t, xml.Unmarshal([]byte(files["junit.xml"]), &junit))
	if junit.Tests != 4 || junit.Failures != 1 || junit.Errors != 1 || len(junit.Skipped) != 1 || !strings.Contains(junit.Excerpts[0], "ld: zip.o") {
		t.Errorf("junit.xml = %+v", junit)
	}
}
