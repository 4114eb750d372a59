package coordinator_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/portyard/portyard/coordinator"
	"github.com/portyard/portyard/internal/port"
	"github.com/portyard/portyard/internal/testing/fleettest"
	"github.com/portyard/portyard/protocol"
)

func TestAJobGoesToTheNodeWithItsCompileCacheIfThatIsFree(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t, coordinator.Config{})
	script := func(ctx context.Context, job protocol.Job, session port.Session) port.Outcome {
		if job.Package.Name == "endless" {
			return fleettest.Hang(ctx, job, session)
		}
		outcome := fleettest.Pass(ctx, job, session)
		outcome.Result.DurationSeconds = 600
		return outcome
	}
	for _, name := range []string{"one", "two", "three"} {
		f.Node(protocol.NodeInfo{Name: name}, script)
		f.AwaitNode(name, protocol.NodeReady)
	}
	packages := f.Packages("a")
	night := func(revision int) string {
		f.Edit("a", fmt.Sprint(revision))
		return f.Port(protocol.RunSettings{}, packages...)[0].Node
	}
	warm := night(0)
	for revision := 1; revision < 5; revision++ {
		if node := night(revision); node != warm {
			t.Fatalf("revision %d went to %s, and not to %s", revision, node, warm)
		}
	}
	busy := f.Submit(protocol.RunSettings{Options: protocol.Options{Node: warm}}, f.Packages("endless")...)
	f.AwaitJob(busy, func(job protocol.JobRecord) bool { return job.State == protocol.JobRunning })
	if node := night(5); node == warm {
		t.Errorf("it went to the busy node %s", node)
	}
}
