package main

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	boardnode "github.com/portyard/portyard/board-node"
	"github.com/portyard/portyard/jetstream"
)

func init() { register(newBoardNodeCommand) }

func newBoardNodeCommand() *cobra.Command {
	var slots int
	var grace time.Duration
	cmd := &cobra.Command{
		Use:   "board-node",
		Short: "Build a fleet's native jobs on a RISC-V board",
		Long: "Build a fleet's native jobs on this RISC-V board, or with --ssh on one that cannot reach the fleet.\n" +
			"`portyard board add` installs the first kind as a service. On SIGTERM it takes no more jobs, and\n" +
			"hands back those that do not end within --grace.",
		Example: `  portyard board-node --credentials visionfive.json
  portyard board-node --credentials visionfive.json --ssh porter@visionfive`,
		Args: cobra.NoArgs,
	}
	cmd.Flags().String("ssh", "", "drive the board at `USER@HOST`")
	cmd.Flags().IntVar(&slots, "slots", 0, "jobs to build at once (default: by the board's cores and memory)")
	cmd.Flags().DurationVar(&grace, "grace", 0, "how long running jobs may go on after SIGTERM")
	addBoardFlags(cmd)
	addNodeServiceFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if slots < 0 || grace < 0 {
			return usageError("--slots and --grace cannot be negative")
		}
		cfg, err := thisBoardConfig(cmd)
		if address := flagText(cmd, "ssh"); address != "" {
			cfg, err = boardConfig(cmd, address)
		}
		if err != nil {
			return err
		}
		// Several boards may be driven from one machine, so its name would not tell them apart.
		if file, _, _ := chosenJoinFile(cmd); cfg.SSH != nil && file.Role != jetstream.RoleNode && flagText(cmd, "name") == "" {
			if err := cmd.Flags().Set("name", cfg.Name); err != nil {
				return err
			}
		}
		return runNodeService(cmd, func(ctx context.Context, conn *jetstream.Conn, _ string) error {
			cfg.Conn, cfg.Slots, cfg.Grace = conn, slots, grace
			return boardnode.Run(ctx, cfg)
		})
	}
	return cmd
}
