package coordinator_test

import (
	"context"
	"testing"

	"github.com/portyard/portyard/internal/port"
	"github.com/portyard/portyard/internal/testing/fleettest"
	"github.com/portyard/portyard/protocol"
)

func TestAFollowerSeesThatAnImageIsBeingBuilt(t *testing.T) {
	f := startFleet(t)
	f.Node(nodeInfo{}, func(ctx context.Context, job protocol.Job, session port.Session) port.Outcome {
		session.Event(protocol.Event{Kind: protocol.EventPhase, Name: "sandbox"})
		session.Event(protocol.Event{Kind: protocol.EventProgress, Text: "Building the image base"})
		return fleettest.Hang(ctx, job, session)
	})
	f.AwaitJob(f.Submit(settings{}, f.Packages("a")...), func(job protocol.JobRecord) bool { return job.Phase == "Building the image base" })
}
