package coordinator

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/portyard/portyard/protocol"
)

func TestNotableJobsLeaveOutOnlyPlainPasses(t *testing.T) {
	done := func(name string, try protocol.Attempt) protocol.JobRecord {
		return protocol.JobRecord{Name: name, State: protocol.JobDone, Attempt: try}
	}
	kept := []protocol.JobRecord{
		done("conceded", protocol.Attempt{Status: protocol.StatusPass, Concessions: []string{"no SIMD"}}),
		done("tests failed", protocol.Attempt{Status: protocol.StatusPass, Tests: protocol.TestsFailed}),
		done("failed", protocol.Attempt{Status: protocol.StatusFail, Message: "error"}),
		{Name: "running", State: protocol.JobRunning, Attempt: protocol.Attempt{Node: "node"}},
		{Name: "waiting", State: protocol.JobQueued, Waiting: "no node", Attempt: protocol.Attempt{Target: protocol.TargetNative}},
	}
	all := append([]protocol.JobRecord{done("plain", protocol.Attempt{Status: protocol.StatusPass})}, kept...)
	if diff := cmp.Diff(kept, notable(all)); diff != "" {
		t.Error(diff)
	}
}
