package main

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/portyard/portyard/coordinator"
	"github.com/portyard/portyard/internal/console"
	"github.com/portyard/portyard/internal/plain"
	"github.com/portyard/portyard/protocol"
)

func newNodesCommand() *cobra.Command {
	var members bool
	cmd := &cobra.Command{
		Use:   "nodes",
		Short: "List the fleet's nodes, and say why any is not working",
		Example: `  portyard nodes
  portyard nodes --members`,
		Args: cobra.NoArgs,
		RunE: withClient(func(cmd *cobra.Command, client *coordinator.Client, _ []string) error {
			if members {
				return listMembers(cmd, client)
			}
			return listNodes(cmd, client)
		}),
	}
	cmd.Flags().BoolVar(&members, "members", false, "list everyone who holds a join file instead")
	return cmd
}

func listNodes(cmd *cobra.Command, client *coordinator.Client) error {
	nodes, err := client.Nodes(cmd.Context())
	if err != nil {
		return err
	}
	var rows [][]string
	for _, node := range nodes {
		rows = append(rows, nodeRow(node))
	}
	header := []string{"NAME", "STATE", "TARGET", "PLATFORMS", "CORE", "ISA", "JOBS", "LOAD", "SEEN", "NOTE"}
	return printList(cmd, map[string]any{"nodes": nodes}, header, rows,
		"No node has joined yet. `portyard node add NAME` makes a join file for one.")
}

func nodeRow(node protocol.Node) []string {
	var platforms []string
	for _, platform := range node.Platforms {
		platforms = append(platforms, string(platform))
	}
	core, load, seen := cmp.Or(node.Core, "-"), fmt.Sprintf("%.1f", node.Load), "never"
	if node.EmulatedBoard {
		core = strings.TrimSpace(node.Core + " (emulated)")
	}
	if node.TemperatureC > 0 {
		load += fmt.Sprintf(", %.0f°C", node.TemperatureC)
	}
	if !node.LastContact.IsZero() {
		seen = humanize.Time(node.LastContact)
	}
	return []string{
		node.Name, string(node.State), string(node.Target), strings.Join(platforms, ","), core, plain.Cut(cmp.Or(node.ISA, "-"), 40),
		fmt.Sprintf("%d/%d", len(node.Jobs), node.Slots), load, seen, node.Reason,
	}
}

func listMembers(cmd *cobra.Command, client *coordinator.Client) error {
	roster, err := client.Roster(cmd.Context())
	if err != nil {
		return err
	}
	var rows [][]string
	for _, member := range roster.Members {
		rows = append(rows, []string{member.Name, string(member.Role), member.Key})
	}
	return printResult(cmd, roster, console.Table([]string{"NAME", "ROLE", "PUBLIC KEY"}, rows))
}
