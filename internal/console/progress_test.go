package console

import (
	"strings"
	"testing"

	"github.com/portyard/portyard/protocol"
)

func TestProgressWithoutATerminalPrintsEachChangeOnce(t *testing.T) {
	var out strings.Builder
	run := protocol.Run{Tally: protocol.Tally{Total: 1}}
	progress := NewProgress(Screen{Writer: &out, Color: true}, run)
	defer progress.Close()
	running := protocol.JobRecord{ID: "1", Name: "zlib", Platform: "debian", State: protocol.JobRunning}
	running.Node = "builder"
	done := running
	done.State, done.Status, done.Evidence = protocol.JobDone, protocol.StatusPass, protocol.EvidenceRuns
	progress.Update(run, []protocol.JobRecord{running, running, done, done})
	want := "zlib (debian): started on builder\n[1/1] \x1b[32mPASS\x1b[0m zlib (debian) evidence: runs\n"
	if got := out.String(); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
