package coordinator

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/portyard/portyard/coordinator/internal/notify"
	"github.com/portyard/portyard/coordinator/internal/retention"
	"github.com/portyard/portyard/internal/base/wait"
	"github.com/portyard/portyard/protocol"
)

const (
	scheduleInterval = 5 * time.Second
	noticeInterval   = time.Second
	spaceInterval    = time.Second
)

// Duties is what a coordinator does by itself when it is a service.
type Duties struct {
	Retention Retention
	// Disk is the disk under the store; nil when the server is external.
	Disk    *Disk
	Webhook Webhook
}

// Attend fires schedules, bisects their new failures, posts summaries and keeps the store within its limits, until ctx ends.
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
	notices := c.newNotifier(duties.Webhook)
	repeat(scheduleInterval, "cannot fire schedules", func(ctx context.Context) error {
		failed, err := c.schedules.Tick(ctx, c.now())
		for _, schedule := range failed {
			c.log.Error("a schedule cannot fire", "schedule", schedule.Name, "error", schedule.Problem)
			tasks.Go(func() { c.warn(notices.ScheduleFailed(ctx, schedule), "cannot post to the webhook") })
		}
		return err
	})
	repeat(noticeInterval, "cannot bisect", (&bisector{c: c, tasks: &tasks}).startDue)
	repeat(noticeInterval, "cannot post to the webhook", notices.PostFinishedRuns)
	space := c.newSpaceKeeper(duties)
	// Pruning can take minutes, and a disk can fill in seconds.
	repeat(spaceInterval, "cannot check the store's space", space.Guard)
	repeat(spaceInterval, "cannot prune the store", space.PruneIfDue)
}

func (c *Coordinator) newNotifier(hook Webhook) *notify.Notifier {
	return &notify.Notifier{Hook: hook, Fleet: localFleet{c}, Store: c.store, Log: c.log, Now: c.now, FirstWait: time.Second}
}

func (c *Coordinator) newSpaceKeeper(duties Duties) *retention.SpaceKeeper {
	return &retention.SpaceKeeper{
		Pruner: c.pruner, Staging: c.store.Staging, Retention: duties.Retention, Disk: duties.Disk, Pause: c.Pause, Log: c.log, Now: c.now,
	}
}

type fireRequest struct {
	Name string `json:"name"`
	Run  string `json:"run"`
}

func (c *Coordinator) fireSchedule(ctx context.Context, request fireRequest) (protocol.Run, error) {
	if c.config.Embedded {
		_, err := c.schedules.Get(ctx, request.Name)
		return protocol.Run{}, cmp.Or(err, errors.New("schedules run on a fleet: start 'portyard coordinator' first"))
	}
	if err := c.schedules.Fire(ctx, request.Name, request.Run); err != nil {
		return protocol.Run{}, err
	}
	return c.showRun(ctx, request.Run)
}
