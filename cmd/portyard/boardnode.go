package main

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	boardnode "github.com/portyard/portyard/board-node"
	"github.com/portyard/portyard/jetstream"
)

func newBoardNodeCommand() *cobra.Command {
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
	address := cmd.Flags().String("ssh", "", "drive the board at `USER@HOST`")
	board, node := addBoardFlags(cmd), addNodeFlags(cmd, "the board's cores and memory")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := node.prepare(cmd); err != nil {
			return err
		}
		cfg, err := board.complete(boardnode.Config{Name: "board"})
		if *address != "" {
			cfg, err = board.config(cmd, *address)
		}
		if err != nil {
			return err
		}
		// Several boards may be driven from one machine, so its name would not tell them apart.
		if file := node.service.JoinFile; cfg.SSH != nil && (file == nil || file.Role != jetstream.RoleNode) {
			node.service.Name = cmp.Or(node.service.Name, cfg.Name)
		}
		return node.service.Run(cmd.Context(), func(ctx context.Context, conn *jetstream.Conn) error {
			cfg.Conn, cfg.Slots, cfg.Grace = conn, node.slots, node.grace
			return boardnode.Run(ctx, cfg)
		})
	}
	return cmd
}
