package main

import (
	"cmp"
	"errors"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/portyard/portyard/coordinator"
	"github.com/portyard/portyard/internal/base/plain"
	"github.com/portyard/portyard/internal/daemon"
	"github.com/portyard/portyard/protocol"
)

func newPruneCommand() *cobra.Command {
	var retention coordinator.Retention
	cmd := &cobra.Command{
		Use:   "prune",
		Short: "Remove old runs, with their logs, outputs and files",
		Long: "Remove old runs, logs and outputs from the store, and those runs' files from the home. It never removes\n" +
			"a recipe, or a run that can be resumed. A coordinator does this by itself.\n" +
			"Without flags, only what nothing refers to is removed.",
		Example: "  portyard prune --keep 14d --store-size 20GB",
		Args:    cobra.NoArgs,
		RunE: withClient(func(cmd *cobra.Command, client *coordinator.Client, _ []string) error {
			return prune(cmd, client, retention)
		}),
	}
	cmd.Flags().Var((*age)(&retention.MaxAge), "keep", "remove what is older than this, such as 30d")
	cmd.Flags().Var((*byteSize)(&retention.MaxBytes), "store-size", "remove what was used longest ago until the store is well under this size")
	commandLineOnly(cmd.Flags(), "keep", "store-size")
	return cmd
}

func prune(cmd *cobra.Command, client *coordinator.Client, retention coordinator.Retention) error {
	state, stateErr := stateHome()
	runs, err := client.Runs(cmd.Context())
	if err := cmp.Or(stateErr, err); err != nil {
		return err
	}
	pruned, storeErr := client.Prune(cmd.Context(), retention)
	folders, err := daemon.PruneRunFiles(cmd.Context(), state, client, retention.MaxAge, runs)
	if err := errors.Join(storeErr, err); err != nil {
		return err
	}
	say(cmd, "Removed %s and %s of %s, and the files of %s.", plain.Count(pruned.Runs, "run"),
		plain.Count(pruned.Objects, "object"), humanize.IBytes(uint64(pruned.Bytes)), plain.Count(folders, "run"))
	for _, run := range runs {
		if run.State == protocol.RunInterrupted {
			say(cmd, "Run %s can be resumed, so it stays. `portyard cancel %[1]s` gives it up.", run.ID)
		}
	}
	return printIfJSON(cmd, struct {
		coordinator.Pruned
		Folders int `json:"folders"`
	}{pruned, folders})
}
