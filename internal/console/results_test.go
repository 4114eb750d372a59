package console

import (
	"fmt"
	"strings"
	"testing"

	"github.com/portyard/portyard/internal/report"
	"github.com/portyard/portyard/protocol"
)

func TestLongRunGroupsItsWaitsAndFailures(t *testing.T) {
	var jobs []protocol.JobRecord
	for index := range 30 {
		jobs = append(jobs, protocol.JobRecord{Name: fmt.Sprint("p", index), Platform: "alpine", State: protocol.JobQueued, Waiting: "no node has alpine"})
	}
	for index, cause := range []protocol.Cause{protocol.CauseLink, protocol.CauseNetwork, protocol.CauseLink} {
		jobs = append(jobs, protocol.JobRecord{
			Name: fmt.Sprint("p", index), Platform: "debian", State: protocol.JobDone,
			Attempt: protocol.Attempt{Status: protocol.StatusFail, Cause: cause, Message: "\x1b[2Jtwo\nlines"},
		})
	}
	run := protocol.Run{ID: "night", Tally: protocol.Tally{Waiting: 30, Failed: 3}}
	got := Results(Screen{}, report.NewSummary(run, report.BriefRows(jobs)), nil)
	for _, want := range []string{
		"no node has alpine (30)\n    p0, p1,", "  link-error (2)\n    p0 (debian): two lines\n", "network (1, the infrastructure's fault)",
		"0 passed, 3 failed, 30 waiting", "portyard logs night p0 --platform debian`",
	} {
		if !strings.Contains(got, want) || strings.ContainsRune(got, '\x1b') || strings.Contains(got, "QUEUED") {
			t.Fatalf("want %q, no escapes and no waiting rows in:\n%s", want, got)
		}
	}
}
