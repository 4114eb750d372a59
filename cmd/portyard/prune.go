package main

import (
	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/portyard/portyard/coordinator"
	"github.com/portyard/portyard/internal/base/plain"
)

func newPruneCommand() *cobra.Command {
	var retention coordinator.Retention
	cmd := &cobra.Command{
		Use:   "prune",
		Short: "Remove old runs, logs and outputs from the store",
		Long: "Remove old runs, logs and outputs from the store, but never a recipe. A coordinator does this by itself.\n" +
			"Without flags, only what nothing refers to is removed.",
		Example: "  portyard prune --keep 14d --store-size 20GB",
		Args:    cobra.NoArgs,
		RunE: withClient(func(cmd *cobra.Command, client *coordinator.Client, _ []string) error {
			pruned, err := client.Prune(cmd.Context(), retention)
			if err != nil {
				return err
			}
			say(cmd, "Removed %s and %s of %s.", plain.Count(pruned.Runs, "run"), plain.Count(pruned.Objects, "object"), humanize.IBytes(uint64(pruned.Bytes)))
			return printIfJSON(cmd, pruned)
		}),
	}
	cmd.Flags().Var((*age)(&retention.MaxAge), "keep", "remove what is older than this, such as 30d")
	cmd.Flags().Var((*byteSize)(&retention.MaxBytes), "store-size", "remove what was used longest ago until the store is well under this size")
	commandLineOnly(cmd.Flags(), "keep", "store-size")
	return cmd
}
