// Package notify posts the summaries of runs, and the failures of schedules, to a webhook.
package notify

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/portyard/portyard/coordinator/internal/compare"
	"github.com/portyard/portyard/internal/base/wait"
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

// Fleet is what notifications tell of.
type Fleet interface {
	compare.Source
	// EndedSince returns the runs that ended after a time.
	EndedSince(since time.Time) []protocol.Run
}

// Notifier posts each run's summary at least once, across restarts and outages of the receiver.
type Notifier struct {
	Hook  Webhook
	Fleet Fleet
	Store *jetstream.Store
	Log   *slog.Logger
	Now   func() time.Time
	// FirstWait is the wait after a failed request. It doubles with each.
	FirstWait time.Duration

	bucket *jetstream.Bucket
	posted posted
}

// recentlyEnded returns the runs to post, by their notifications' ids. A retry ends a run again, under a new id.
func (n *Notifier) recentlyEnded() map[string]protocol.Run {
	runs := map[string]protocol.Run{}
	for _, run := range n.Fleet.EndedSince(n.Now().Add(-noticePatience)) {
		if !run.Health && !run.Attached && !run.Kind.Aside() && !run.AwaitsBisection() {
			runs[fmt.Sprintf("%s.%d", run.ID, run.Round)] = run
		}
	}
	return runs
}

func (n *Notifier) load(ctx context.Context) error {
	bucket, err := n.Store.Bucket(ctx, "notices")
	if err != nil {
		return err
	}
	n.posted = posted{Version: protocol.Version, IDs: map[string]bool{}}
	if _, err := bucket.Get(ctx, postedKey, &n.posted); err != nil && !errors.Is(err, jetstream.ErrNotFound) {
		return err
	}
	n.bucket = bucket
	return nil
}

// PostFinishedRuns posts the summaries that are due. Without a webhook it marks them as posted,
// so that one set later gets no backlog.
func (n *Notifier) PostFinishedRuns(ctx context.Context) error {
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
			n.Log.Warn("a run's summary was not posted", "run", runs[id].ID, "error", err)
		} else if err != nil {
			wait.For(ctx, 30*n.FirstWait)
			return err
		}
		n.posted.IDs[id] = true
		if err := n.bucket.Put(ctx, postedKey, n.posted); err != nil {
			return err
		}
	}
	return nil
}

func (n *Notifier) postRun(ctx context.Context, id string, run protocol.Run) error {
	if n.Hook.URL == "" {
		return nil
	}
	comparison, err := compare.Diff(ctx, n.Fleet, "", run.ID)
	if err != nil {
		return err
	}
	jobs, err := n.Fleet.Jobs(ctx, run.ID)
	if err != nil {
		return err
	}
	whole := notification{Version: protocol.Version, ID: id, Event: eventRunFinished, Schedule: run.Schedule, Run: &run, Diff: &comparison}
	return n.Hook.post(ctx, whole, runMessage(run, jobs, comparison), n.FirstWait)
}

// ScheduleFailed posts that a schedule cannot fire.
func (n *Notifier) ScheduleFailed(ctx context.Context, schedule protocol.Schedule) error {
	if n.Hook.URL == "" {
		return nil
	}
	return n.Hook.post(ctx, notification{
		Version: protocol.Version, ID: fmt.Sprintf("%s.%d", schedule.Name, n.Now().Unix()), Event: eventScheduleFailed, Schedule: schedule.Name,
	}, message{heading: entry{
		subject: "Schedule " + schedule.Name, news: "cannot fire, and tries again each minute: " + schedule.Problem,
	}}, n.FirstWait)
}
