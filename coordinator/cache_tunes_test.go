package coordinator_test

import (
	"context"
	"testing"

	"github.com/portyard/portyard/coordinator"
	"github.com/portyard/portyard/internal/port"
	"github.com/portyard/portyard/internal/testing/fleettest"
	"github.com/portyard/portyard/protocol"
)

func TestOnlyASettledOptimizationIsAHit(t *testing.T) {
	statuses := map[string]string{"settled": protocol.OptimizationNoGain, "unsettled": protocol.OptimizationNotMeasured}
	f := fleettest.Start(t, coordinator.Config{})
	f.Node(protocol.NodeInfo{}, func(ctx context.Context, job protocol.Job, session port.Session) port.Outcome {
		outcome := fleettest.Pass(ctx, job, session)
		outcome.Result.Optimization = &protocol.Optimization{Status: statuses[job.Package.Name]}
		return outcome
	})
	optimize, packages := protocol.RunSettings{Options: protocol.Options{Optimize: true}}, f.Packages("settled", "unsettled")
	f.Port(optimize, packages...)
	same(t, "the second run", verdicts(f.Port(optimize, packages...)), "settled PASS cached, unsettled PASS")
}
