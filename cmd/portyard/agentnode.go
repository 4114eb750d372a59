package main

import (
	"context"

	"github.com/spf13/cobra"

	agentnode "github.com/portyard/portyard/agent-node"
	"github.com/portyard/portyard/jetstream"
)

func init() { register(newAgentNodeCommand) }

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
	cmd.Flags().IntVar(&config.Slots, "slots", 0, "jobs to build at once (default: by cores and memory)")
	cmd.Flags().StringSliceVar(&platforms, "platform", nil, "`distributions` to take jobs for (default: all)")
	cmd.Flags().DurationVar(&config.Grace, "grace", 0, "how long running jobs may go on after SIGTERM")
	addNodeServiceFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if config.Slots < 0 || config.Grace < 0 {
			return usageError("--slots and --grace cannot be negative")
		}
		if config.Platforms, err = parsePlatforms(platforms); err != nil {
			return err
		}
		state, err := stateHome(cmd)
		if err != nil {
			return err
		}
		return runNodeService(cmd, func(ctx context.Context, conn *jetstream.Conn, _ string) error {
			config.Conn, config.Home = conn, state.Root
			return agentnode.Run(ctx, config)
		})
	}
	return cmd
}
