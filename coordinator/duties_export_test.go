package coordinator

import (
	"context"
	"time"

	"github.com/portyard/portyard/protocol"
)

// These do a service's duties once, at a time of the test's choosing.

func (c *Coordinator) PruneAt(ctx context.Context, retention Retention, now time.Time) (Pruned, error) {
	return c.prune(ctx, retention, 0, now)
}

func (c *Coordinator) FireAt(ctx context.Context, now time.Time) ([]protocol.Schedule, error) {
	return c.schedules.tick(ctx, now)
}

func (c *Coordinator) PostOnce(ctx context.Context, hook Webhook) error {
	return (&notifier{c: c, hook: hook, firstWait: time.Millisecond}).postFinishedRuns(ctx)
}

func (c *Coordinator) GuardOnce(ctx context.Context, retention Retention) error {
	return (&spaceKeeper{c: c, retention: retention, paused: c.Stats().Paused}).guard(ctx)
}
