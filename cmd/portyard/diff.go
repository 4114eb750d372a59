package main

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/portyard/portyard/coordinator"
	"github.com/portyard/portyard/internal/base/usage"
	"github.com/portyard/portyard/internal/console"
	"github.com/portyard/portyard/protocol"
)

type diffFlags struct {
	schedule string
	exitCode bool
}

func newDiffCommand() *cobra.Command {
	var f diffFlags
	cmd := &cobra.Command{
		Use:   "diff [[EARLIER] RUN]",
		Short: "Show what broke, what was fixed and what changed since the run before",
		Long: "Diff compares a run, by default the latest, with the previous run of the same schedule or list.\n" +
			"Both count as they stand after their retries.",
		Example: `  portyard diff
  portyard diff --schedule nightly --exit-code
  portyard diff 20260811-020000+0000-nightly-ab12 20260812-020000+0000-nightly-cd34`,
		Args: cobra.MaximumNArgs(2),
		RunE: withClient(f.run),
	}
	cmd.Flags().StringVar(&f.schedule, "schedule", "", "take the latest run of the schedule of this `name`")
	cmd.Flags().BoolVar(&f.exitCode, "exit-code", false, "exit with 1 if a package or its tests newly fail")
	commandLineOnly(cmd.Flags(), "schedule", "exit-code")
	return cmd
}

func (f *diffFlags) run(cmd *cobra.Command, client *coordinator.Client, args []string) error {
	if f.schedule != "" && len(args) > 0 {
		return usage.Errorf("--schedule chooses the run: drop it, or the run's id")
	}
	ids := append(make([]string, 2-len(args)), args...)
	for i, id := range ids {
		if id == latestRun || id == "" && i == 1 && f.schedule == "" {
			run, err := meantRun(cmd, client, id)
			if err != nil {
				return err
			}
			ids[i] = run.ID
		}
	}
	if f.schedule != "" {
		runs, err := client.Runs(cmd.Context())
		if err != nil {
			return err
		}
		at := slices.IndexFunc(runs, func(run protocol.Run) bool { return run.Schedule == f.schedule })
		if at < 0 {
			return fmt.Errorf("no run of a schedule named %q: see `portyard schedule list`", f.schedule)
		}
		ids[1] = runs[at].ID
	}
	comparison, err := client.Diff(cmd.Context(), ids[0], ids[1])
	if err != nil {
		return err
	}
	err = printResult(cmd, comparison, console.Comparison(comparison))
	if err == nil && f.exitCode && len(comparison.NewlyFailing)+len(comparison.NewlyFailingTests) > 0 {
		return exitWith(exitFailed)
	}
	return err
}
