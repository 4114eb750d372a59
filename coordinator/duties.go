package coordinator

import (
	"context"
	"sync"
	"time"

	"github.com/portyard/portyard/internal/wait"
	"github.com/portyard/portyard/jetstream"
)

const (
	scheduleInterval = 5 * time.Second
	noticeInterval   = time.Second
	spaceInterval    = time.Second
)

// serveOperations registers the requests for schedules, members and retention.
func (c *Coordinator) serveOperations(ctx context.Context) error {
	bucket, err := c.store.Bucket(ctx, "schedules")
	if err != nil {
		return err
	}
	// An earlier coordinator may have stopped while its disk was full.
	if err := c.store.Staging.Refuse(ctx, false); err != nil {
		return err
	}
	c.schedules = &scheduler{c: c, bucket: bucket, failedAt: map[string]time.Time{}}
	handle(c, opPutSchedule, c.schedules.put)
	handle(c, opSchedules, c.schedules.list)
	handle(c, opRemoveSchedule, c.schedules.remove)
	handle(c, opFireSchedule, c.schedules.fire)
	members := newMembership(c)
	handle(c, opAdmit, members.admit)
	handle(c, jetstream.OpJoin, members.join)
	handle(c, opRevoke, members.revoke)
	handle(c, opMembers, members.roster)
	handle(c, opPrune, func(ctx context.Context, retention Retention) (Pruned, error) {
		return c.prune(ctx, retention, 0, time.Now())
	})
	return nil
}

// Duties is what a coordinator does by itself when it is a service.
type Duties struct {
	Retention Retention
	// Disk is the disk under the store; nil when the server is external.
	Disk    *Disk
	Webhook Webhook
}

// Attend fires schedules, posts summaries and keeps the store within its limits, until ctx ends.
func (c *Coordinator) Attend(ctx context.Context, duties Duties) {
	var tasks sync.WaitGroup
	defer tasks.Wait()
	repeat := func(interval time.Duration, failure string, once func(context.Context) error) {
		tasks.Go(func() {
			for last := ""; ; {
				// A fault that lasts is logged once.
				if err := once(ctx); err == nil {
					last = ""
				} else if ctx.Err() == nil && err.Error() != last {
					last = err.Error()
					c.warn(err, failure)
				}
				if !wait.For(ctx, interval) {
					return
				}
			}
		})
	}
	notices := &notifier{c: c, hook: duties.Webhook, firstWait: time.Second}
	repeat(scheduleInterval, "cannot fire schedules", func(ctx context.Context) error {
		failed, err := c.schedules.tick(ctx, time.Now())
		for _, schedule := range failed {
			c.log.Error("a schedule cannot fire", "schedule", schedule.Name, "error", schedule.Problem)
			tasks.Go(func() { c.warn(notices.scheduleFailed(ctx, schedule), "cannot post to the webhook") })
		}
		return err
	})
	repeat(noticeInterval, "cannot post to the webhook", notices.postFinishedRuns)
	space := &spaceKeeper{c: c, retention: duties.Retention, disk: duties.Disk}
	// Pruning can take minutes, and a disk can fill in seconds.
	repeat(spaceInterval, "cannot check the store's space", space.guard)
	repeat(spaceInterval, "cannot prune the store", space.pruneIfDue)
}
