package daemon

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/portyard/portyard/coordinator"
	"github.com/portyard/portyard/internal/base/wait"
	"github.com/portyard/portyard/internal/home"
	"github.com/portyard/portyard/internal/ship/repository"
	"github.com/portyard/portyard/protocol"
)

const (
	publishInterval = 2 * time.Second
	publishRetry    = 5 * time.Minute
)

// publication is one ending of a run, with the settings that its schedule has now.
type publication struct {
	run      string
	round    int
	settings protocol.Publishing
}

// publishing is how a schedule's last publication went. A zero retryAt means well.
type publishing struct {
	publication
	retryAt time.Time
}

// publishSchedules publishes the last finished run of each schedule that asks for it, until ctx ends.
// Publishing a run twice changes nothing, so nothing need be remembered across a restart.
func publishSchedules(ctx context.Context, client *coordinator.Client, state home.Home) {
	last := map[string]publishing{}
	for wait.For(ctx, publishInterval) {
		schedules, _ := client.Schedules(ctx) // the scheduler reports a store that cannot be read
		schedules = slices.DeleteFunc(schedules, func(s protocol.Schedule) bool { return s.Publish == nil })
		if len(schedules) == 0 {
			continue
		}
		runs, _ := client.Runs(ctx)
		for _, schedule := range schedules {
			at := slices.IndexFunc(runs, func(run protocol.Run) bool { return run.Schedule == schedule.Name && run.State == protocol.RunFinished })
			if at < 0 {
				continue
			}
			due, was := publication{runs[at].ID, runs[at].Round, *schedule.Publish}, last[schedule.Name]
			if due == was.publication && (was.retryAt.IsZero() || time.Now().Before(was.retryAt)) {
				continue
			}
			last[schedule.Name] = publish(ctx, repository.Publisher{Publishing: due.settings, Store: client, Home: state}, due)
		}
	}
}

func publish(ctx context.Context, publisher repository.Publisher, due publication) publishing {
	report, err := publisher.Publish(ctx, due.run)
	if err != nil {
		if ctx.Err() == nil {
			slog.Error("a run cannot be published", "run", due.run, "dir", publisher.Dir, "error", err)
		}
		return publishing{due, time.Now().Add(publishRetry)}
	}
	for _, row := range report.Packages {
		if row.Outcome == repository.LeftOut {
			slog.Info("left out of the repository", "run", due.run, "name", row.Name, "platform", row.Platform, "reason", row.Notes[0])
		}
	}
	slog.Info("run published", "run", due.run, "dir", publisher.Dir, "key", report.Fingerprint,
		"published", report.Count(repository.Published), "left_out", report.Count(repository.LeftOut))
	return publishing{publication: due}
}
