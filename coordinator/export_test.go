package coordinator

import (
	"context"
	"time"

	"github.com/portyard/portyard/coordinator/internal/retention"
	"github.com/portyard/portyard/protocol"
)

// These do a service's duties once, for the tests that run a whole fleet.

func (c *Coordinator) PruneAt(ctx context.Context, limits Retention, now time.Time) (Pruned, error) {
	return c.pruner.Prune(ctx, limits, 0, now)
}

func (c *Coordinator) FireAt(ctx context.Context, now time.Time) ([]protocol.Schedule, error) {
	return c.schedules.Tick(ctx, now)
}

func (c *Coordinator) PostOnce(ctx context.Context, hook Webhook) error {
	notifier := c.newNotifier(hook)
	notifier.FirstWait = time.Millisecond
	return notifier.PostFinishedRuns(ctx)
}

func (c *Coordinator) SpaceKeeper(limits Retention) *retention.SpaceKeeper {
	return c.newSpaceKeeper(Duties{Retention: limits})
}

func (c *Coordinator) Pruner() *retention.Pruner { return c.pruner }

func (c *Coordinator) PutPendingJob(ctx context.Context, run string, index int, pkg protocol.Package) error {
	record := newRecord(run, index, protocol.JobSpec{Package: pkg, Platform: "debian", Target: protocol.TargetQEMU})
	return c.jobRecords.Put(ctx, jobKey(record), record)
}
