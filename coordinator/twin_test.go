package coordinator_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/portyard/portyard/internal/port"
	"github.com/portyard/portyard/internal/testing/fleettest"
	"github.com/portyard/portyard/protocol"
)

// comparing passes every package but "differs", whose 30 tests fail only on RISC-V. Each twin prints its package's name.
func comparing(ctx context.Context, job protocol.Job, session port.Session) port.Outcome {
	outcome := fleettest.Pass(ctx, job, session)
	result := &outcome.Result
	result.Evidence, result.Tests = protocol.EvidenceRuns, &protocol.Tests{}
	result.Twin = &protocol.Twin{Observed: &protocol.Observations{Starts: map[string][]protocol.Ending{"a": {{Stdout: job.Package.Name}}}}}
	if job.Package.Name == "differs" {
		result.Status, result.Cause = protocol.StatusUnverified, protocol.CauseBehavesDifferently
		for i := range 30 {
			failed := protocol.TestCase{Name: fmt.Sprint("t", i), Status: protocol.TestsFailed, Fails: protocol.FailsOnRISCV}
			result.Tests.AddCase(failed)
		}
		result.Tests.Counts = protocol.CountTests(result.Tests.Cases())
	}
	return outcome
}

func TestARecordKeepsTheEvidenceInBrief(t *testing.T) {
	f := startFleet(t)
	f.Node(nodeInfo{}, comparing)
	jobs := f.Port(settings{}, f.Packages("alike", "differs")...)
	same(t, "evidence", []protocol.Evidence{jobs[0].Evidence, jobs[1].Evidence}, []protocol.Evidence{protocol.EvidenceRuns, ""})
	same(t, "counts", jobs[1].TestCounts, protocol.TestCounts{Failed: 30, OnlyRISCV: 30})
	same(t, "named failures", len(jobs[1].RISCVFailures), 20)
	same(t, "a cached pass's evidence", f.Port(settings{}, f.Packages("alike")...)[0].Evidence, protocol.EvidenceRuns)
}

func TestABoardGetsTheTwinThatQEMUObserved(t *testing.T) {
	f := startFleet(t)
	f.Node(nodeInfo{}, comparing)
	board := f.Node(nodeInfo{Name: "board", Target: protocol.TargetNative}, fleettest.Pass)
	packages := f.Packages("alike", "differs", "edited", "patched", "unbuilt")
	f.Port(settings{}, packages[:4]...)
	f.Edit("edited", "another revision")
	packages[3].Patches = []protocol.Patch{{Diff: "x", Origin: protocol.OriginPerson}}
	f.Port(settings{Targets: []protocol.Target{protocol.TargetNative}}, packages...)
	got := map[string]string{}
	for _, job := range board.Jobs() {
		if job.Twin != nil {
			got[job.Package.Name] = job.Twin.Starts["a"][0].Stdout
		}
	}
	same(t, "twins", got, map[string]string{"alike": "alike", "differs": "differs"})
}
