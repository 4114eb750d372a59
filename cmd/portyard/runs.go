package main

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/portyard/portyard/coordinator"
	"github.com/portyard/portyard/internal/base/plain"
	"github.com/portyard/portyard/internal/report"
	"github.com/portyard/portyard/protocol"
)

// listedTime is local time with its offset.
const listedTime = "2006-01-02 15:04:05 -0700"

func newRunsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "runs",
		Short:   "List runs, newest first",
		Example: "  portyard runs\n  portyard runs --limit 1 --json",
		Args:    cobra.NoArgs,
	}
	limit := cmd.Flags().UintP("limit", "n", 0, "list only the newest `N` runs")
	commandLineOnly(cmd.Flags(), "limit")
	cmd.RunE = withClient(func(cmd *cobra.Command, client *coordinator.Client, _ []string) error {
		runs, err := client.Runs(cmd.Context())
		if err != nil {
			return err
		}
		if *limit > 0 && *limit < uint(len(runs)) {
			runs = runs[:*limit]
		}
		var rows [][]string
		for _, run := range runs {
			took := ""
			if run.Ended() {
				took = plain.Seconds(run.FinishedAt.Sub(run.CreatedAt).Seconds())
			} else if run.State == protocol.RunRunning {
				took = plain.Seconds(time.Since(run.CreatedAt).Seconds())
			}
			rows = append(rows, []string{run.ID, run.CreatedAt.Local().Format(listedTime), string(run.State), took, report.Tally(run.Tally)})
		}
		return printList(cmd, map[string]any{"runs": orEmpty(runs)},
			[]string{"RUN", "STARTED", "STATE", "TIME", "JOBS"}, rows,
			"There are no runs yet. Start one with `portyard run smoke`.")
	})
	return cmd
}
