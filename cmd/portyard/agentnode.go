package main

import (
	"context"

	"github.com/spf13/cobra"

	agentnode "github.com/portyard/portyard/agent-node"
	"github.com/portyard/portyard/jetstream"
)

func newAgentNodeCommand() *cobra.Command {
	config := agentnode.Config{Release: release()}
	var platforms []string
	cmd := &cobra.Command{
		Use:   "agent-node",
		Short: "Build a fleet's QEMU jobs on this machine",
		Long: "Build a fleet's QEMU jobs on this machine. It waits for the coordinator, and rides out its outages.\n" +
			"On SIGTERM it takes no more jobs, and hands back those that do not end within --grace.",
		Example: `  portyard agent-node --credentials builder-1.json
  portyard agent-node --credentials builder-1.json --slots 8 --platform debian --grace 10m`,
		Args: cobra.NoArgs,
	}
	cmd.Flags().StringSliceVar(&platforms, "platform", nil, "`distributions` to take jobs for (default: all)")
	node := addNodeFlags(cmd, "cores and memory")
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if config.Platforms, err = parsePlatforms(platforms); err != nil {
			return err
		}
		if err := node.prepare(cmd); err != nil {
			return err
		}
		return node.service.Run(cmd.Context(), func(ctx context.Context, conn *jetstream.Conn) error {
			config.Conn, config.Home, config.Slots, config.Grace = conn, node.service.Home.Root, node.slots, node.grace
			config.Settings = global.env
			return agentnode.Run(ctx, config)
		})
	}
	return cmd
}
