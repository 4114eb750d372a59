package daemon

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/portyard/portyard/coordinator"
	"github.com/portyard/portyard/internal/base/wait"
	"github.com/portyard/portyard/internal/home"
	"github.com/portyard/portyard/internal/report"
	"github.com/portyard/portyard/protocol"
)

// PruneRunFiles removes a home's files of the runs that the store no longer has: of those in known, which it had
// before, and of any whose files are older than keep, unless that is zero.
func PruneRunFiles(
	ctx context.Context, state home.Home, client *coordinator.Client, keep time.Duration, known []protocol.Run,
) (int, error) {
	stored, err := client.Runs(ctx)
	if err != nil {
		return 0, err
	}
	return report.PruneFiles(state, func(id string, written time.Time) bool {
		hasID := func(run protocol.Run) bool { return run.ID == id }
		old := keep > 0 && time.Since(written) > keep
		return !slices.ContainsFunc(stored, hasID) && (old || slices.ContainsFunc(known, hasID))
	})
}

// pruneRunFilesHourly follows the store's own pruning, until ctx ends.
func (c *Coordinator) pruneRunFilesHourly(ctx context.Context, client *coordinator.Client) {
	for known := []protocol.Run(nil); ; {
		stored, _ := client.Runs(ctx) // The same error is logged below.
		removed, err := PruneRunFiles(ctx, c.Home, client, c.Retention.MaxAge, known)
		if err != nil && ctx.Err() == nil {
			slog.Warn("cannot remove the files of old runs", "error", err)
		} else if removed > 0 {
			slog.Info("run folders pruned", "folders", removed)
		}
		if known = stored; !wait.For(ctx, time.Hour) {
			return
		}
	}
}
