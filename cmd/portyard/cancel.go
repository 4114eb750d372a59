package main

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/portyard/portyard/coordinator"
	"github.com/portyard/portyard/internal/report"
)

const (
	// cancelTimeout is how long cancel waits for nodes to stop their builds.
	cancelTimeout = 30 * time.Second
	// skipTimeout is how long it waits once they have, while the coordinator marks each job of a large run.
	skipTimeout = 5 * time.Second
)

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
	timeout, advice := cancelTimeout, "The cancellation is recorded, and the remaining builds stop when their nodes hear of it."
	if run.Tally.Running == 0 {
		timeout, advice = skipTimeout, "No build runs or will start. The coordinator goes on marking the jobs that waited as skipped."
	}
	ctx, cancel := context.WithTimeout(cmd.Context(), timeout)
	defer cancel()
	if last, _ := client.Watch(ctx, run.ID, nil); last.ID != "" { // The cancellation stands, whatever ends the wait.
		run = last
	}
	state := string(run.State)
	if !run.Ended() {
		state = "stopping"
		say(cmd, "%s", advice)
	}
	return printResult(cmd, map[string]any{"run": run.ID, "state": run.State, "tally": run.Tally},
		fmt.Sprintf("Run %s is %s: %s\n", run.ID, state, report.Tally(run.Tally)))
}
