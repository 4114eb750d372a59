package coordinator_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/portyard/portyard/internal/port"
	"github.com/portyard/portyard/internal/testing/fleettest"
	"github.com/portyard/portyard/protocol"
)

func TestADigestCountsTheJobsThatWaitAndLeavesOutPlainPasses(t *testing.T) {
	f := startFleet(t)
	names := []string{"failing", "conceding", "untested"}
	for len(names) < 25 {
		names = append(names, fmt.Sprint("plain", len(names)))
	}
	run := f.Submit(settings{}, f.Packages(names...)...)
	var reason string
	for _, name := range names {
		reason = f.AwaitJob(run, func(job protocol.JobRecord) bool { return job.Name == name && job.State == protocol.JobQueued }).Waiting
	}
	digest, err := f.Client.Digest(f.Ctx, run.ID)
	f.Must(err)
	same(t, "jobs named", len(digest.Jobs), 20)
	same(t, "jobs counted", digest.MoreWaiting, map[string]int{reason: 5})

	f.Node(nodeInfo{}, func(ctx context.Context, job protocol.Job, session port.Session) port.Outcome {
		outcome := fleettest.Pass(ctx, job, session)
		switch job.Package.Name {
		case "failing":
			return fleettest.Failure(protocol.CauseBuild)
		case "conceding":
			outcome.Result.Recipe.Concessions = []string{"no SIMD"}
		case "untested":
			outcome.Result.Tests = &protocol.Tests{Status: protocol.TestsFailed}
		}
		return outcome
	})
	f.Finish(run)
	digest, err = f.Client.Digest(f.Ctx, run.ID)
	f.Must(err)
	var shown []string
	for _, job := range digest.Jobs {
		shown = append(shown, job.Name)
	}
	same(t, "jobs of the ended run", shown, names[:3])
}
