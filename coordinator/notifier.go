package coordinator

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/portyard/portyard/internal/wait"
	"github.com/portyard/portyard/jetstream"
	"github.com/portyard/portyard/protocol"
)

const (
	// noticePatience is how long after a run's end its summary is still worth posting.
	noticePatience = 24 * time.Hour
	postedKey      = "posted"
)

// posted is the stored list of the recent notifications that need no further try.
type posted struct {
	Version int             `json:"version"`
	IDs     map[string]bool `json:"ids"`
}

// notifier posts each run's summary at least once, across restarts and outages of the receiver.
type notifier struct {
	c         *Coordinator
	hook      Webhook
	firstWait time.Duration

	bucket *jetstream.Bucket
	posted posted
}

// recentlyEnded returns the runs to tell of by their notifications' ids. A retry ends a run again.
func (n *notifier) recentlyEnded() map[string]protocol.Run {
	runs := map[string]protocol.Run{}
	n.c.locked(func() {
		for _, r := range n.c.runs {
			if run := r.record; run.Ended() && !run.Health && !run.Attached && time.Since(run.FinishedAt) < noticePatience {
				runs[fmt.Sprintf("%s.%d", run.ID, run.Round)] = run
			}
		}
	})
	return runs
}

func (n *notifier) load(ctx context.Context) error {
	bucket, err := n.c.store.Bucket(ctx, "notices")
	if err != nil {
		return err
	}
	n.posted = posted{Version: protocol.Version, IDs: map[string]bool{}}
	if _, err := bucket.Get(ctx, postedKey, &n.posted); err != nil && !errors.Is(err, ErrNotFound) {
		return err
	}
	n.bucket = bucket
	return nil
}

// postFinishedRuns also ticks runs off when there is no webhook, so that a new one gets no backlog.
func (n *notifier) postFinishedRuns(ctx context.Context) error {
	if n.bucket == nil {
		if err := n.load(ctx); err != nil {
			return err
		}
	}
	runs := n.recentlyEnded()
	maps.DeleteFunc(n.posted.IDs, func(id string, _ bool) bool { return runs[id].ID == "" })
	maps.DeleteFunc(runs, func(id string, _ protocol.Run) bool { return n.posted.IDs[id] })
	for _, id := range slices.SortedFunc(maps.Keys(runs), func(a, b string) int { return runs[a].FinishedAt.Compare(runs[b].FinishedAt) }) {
		if err := n.postRun(ctx, id, runs[id]); errors.Is(err, errRejected) || errors.Is(err, jetstream.ErrDamaged) {
			n.c.warn(err, "a run's summary was not posted", "run", runs[id].ID)
		} else if err != nil {
			wait.For(ctx, 30*n.firstWait)
			return err
		}
		n.posted.IDs[id] = true
		if err := n.bucket.Put(ctx, postedKey, n.posted); err != nil {
			return err
		}
	}
	return nil
}

func (n *notifier) postRun(ctx context.Context, id string, run protocol.Run) error {
	if n.hook.URL == "" {
		return nil
	}
	comparison, err := n.c.Client().Diff(ctx, "", run.ID)
	if err != nil {
		return err
	}
	return n.hook.post(ctx, runNotification(id, run, comparison), n.firstWait)
}

func (n *notifier) scheduleFailed(ctx context.Context, schedule protocol.Schedule) error {
	if n.hook.URL == "" {
		return nil
	}
	return n.hook.post(ctx, notification{
		Version: protocol.Version, ID: fmt.Sprintf("%s.%d", schedule.Name, time.Now().Unix()), Event: eventScheduleFailed, Schedule: schedule.Name,
		Text: chatText.Replace(fmt.Sprintf("Schedule %s cannot fire, and tries again each minute: %s", schedule.Name, schedule.Problem)),
	}, n.firstWait)
}
