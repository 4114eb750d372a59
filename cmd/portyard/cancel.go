package main

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/portyard/portyard/coordinator"
	"github.com/portyard/portyard/internal/report"
)

// cancelTimeout is how long cancel waits for nodes to stop their builds.
const cancelTimeout = 30 * time.Second

func newCancelCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "cancel RUN",
		Short:   "Stop a run's builds and skip the jobs that wait",
		Example: "  portyard cancel latest",
		Args:    cobra.ExactArgs(1),
		RunE:    withClient(cancelRun),
	}
}

func cancelRun(cmd *cobra.Command, client *coordinator.Client, args []string) error {
	run, err := client.Run(cmd.Context(), runID(args[0]))
	if err != nil {
		return err
	}
	if run.Ended() {
		say(cmd, "Run %s had ended already.", run.ID)
	} else if run, err = client.Cancel(cmd.Context(), run.ID); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(cmd.Context(), cancelTimeout)
	defer cancel()
	if ended, err := client.Watch(ctx, run.ID, nil); err == nil {
		run = ended
	} else {
		say(cmd, "The cancellation is recorded, and the remaining builds stop when their nodes hear of it.")
	}
	return printResult(cmd, map[string]any{"run": run.ID, "state": run.State, "tally": run.Tally},
		fmt.Sprintf("Run %s is %s: %s\n", run.ID, run.State, report.Tally(run.Tally)))
}
