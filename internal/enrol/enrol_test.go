package enrol

import (
	"strings"
	"testing"

	"github.com/portyard/portyard/coordinator"
	"github.com/portyard/portyard/internal/testing/fleettest"
	"github.com/portyard/portyard/protocol"
)

func TestTheHealthJobRunsOnTheNamedBoard(t *testing.T) {
	f := fleettest.Start(t, coordinator.Config{})
	f.Node(protocol.NodeInfo{Name: "sound", Target: protocol.TargetNative}, fleettest.Pass)
	f.Node(protocol.NodeInfo{Name: "broken", Target: protocol.TargetNative}, fleettest.Fail(protocol.CauseLink))

	job, err := runHealthJob(t.Context(), f.Client, "sound", "debian")
	if err != nil || job.Node != "sound" {
		t.Errorf("the job ran on %q with the error %v, want a pass on sound", job.Node, err)
	}
	_, err = runHealthJob(t.Context(), f.Client, "broken", "debian")
	if err == nil || !strings.Contains(err.Error(), "link-error") || !strings.Contains(err.Error(), "portyard logs") {
		t.Errorf("got %v, want the failure and how to read its log", err)
	}
}
