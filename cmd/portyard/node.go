package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/portyard/portyard/coordinator"
	"github.com/portyard/portyard/internal/base/plain"
	"github.com/portyard/portyard/internal/base/usage"
	"github.com/portyard/portyard/internal/base/wait"
	"github.com/portyard/portyard/internal/console"
	"github.com/portyard/portyard/internal/daemon"
	"github.com/portyard/portyard/jetstream"
	"github.com/portyard/portyard/protocol"
)

type memberFlags struct {
	role, output string
	undo, wait   bool
}

func newNodeCommand() *cobra.Command {
	var f memberFlags
	cmd := &cobra.Command{Use: "node", Short: "Add, drain and remove the fleet's nodes", Example: "  portyard node add builder-1"}
	add := &cobra.Command{
		Use:   "add NAME",
		Short: "Issue the one file that a node, or another operator, needs to join",
		Example: `  portyard node add builder-1
  portyard node add alice --role operator --output alice.json`,
		Args: cobra.ExactArgs(1),
		RunE: withClient(f.add),
	}
	add.Flags().StringVar(&f.role, "role", string(jetstream.RoleNode),
		"`role`: node, operator (every client command), submitter (its own runs, for CI) or enroller (nodes enrol themselves with it)")
	add.Flags().StringVarP(&f.output, "output", "o", "", "`file` to write (default: NAME.json)")
	commandLineOnly(add.Flags(), "role", "output")
	drain := &cobra.Command{
		Use:   "drain NAME",
		Short: "Let a node finish its jobs, and give it no more",
		Example: `  portyard node drain builder-1 --wait
  portyard node drain builder-1 --undo`,
		Args: cobra.ExactArgs(1),
		RunE: withClient(f.drain),
	}
	drain.Flags().BoolVar(&f.undo, "undo", false, "give it jobs again; this also ends a quarantine")
	drain.Flags().BoolVar(&f.wait, "wait", false, "return once it holds no job")
	drain.MarkFlagsMutuallyExclusive("undo", "wait")
	commandLineOnly(drain.Flags(), "undo", "wait")
	cmd.AddCommand(add, drain, &cobra.Command{
		Use:     "remove NAME",
		Short:   "Revoke a join file at once, and requeue the node's jobs",
		Example: "  portyard node remove builder-1",
		Args:    cobra.ExactArgs(1),
		RunE:    withClient(removeNode),
	})
	return cmd
}

func (f *memberFlags) add(cmd *cobra.Command, client *coordinator.Client, args []string) error {
	name, role := args[0], jetstream.Role(f.role)
	if !slices.Contains([]jetstream.Role{jetstream.RoleNode, jetstream.RoleOperator, jetstream.RoleSubmitter, jetstream.RoleEnroller}, role) {
		return usage.Errorf("unknown role %q: choose node, operator, submitter or enroller", role)
	}
	if err := protocol.CheckName(string(role), name); err != nil {
		return usage.Mark(err)
	}
	path, err := filepath.Abs(cmp.Or(f.output, name+".json"))
	if err != nil {
		return err
	}
	// The file is claimed first, so that no key is admitted that cannot be saved.
	claimed, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if err != nil {
		return fmt.Errorf("%w: choose another file with --output", err)
	}
	_ = claimed.Close() // Nothing was written.
	file, err := client.Admit(cmd.Context(), role, name)
	if err != nil {
		return errors.Join(err, os.Remove(path))
	}
	if serverIsRemote() {
		if file.Servers, err = daemon.ServerURLs(nil, global.server); err != nil {
			return err
		}
	}
	if err := file.Write(path); err != nil {
		return err
	}
	use := "portyard agent-node --credentials " + filepath.Base(path)
	switch role {
	case jetstream.RoleOperator:
		use = "portyard runs --credentials " + filepath.Base(path)
	case jetstream.RoleSubmitter:
		use = "portyard run . --no-repair --credentials " + filepath.Base(path)
	}
	say(cmd, "Wrote %s, for the coordinator at %s.\nIt holds a secret key: move it to the machine that will use it, and there run\n  %s",
		path, strings.Join(file.Servers, ", "), use)
	roster, err := client.Roster(cmd.Context())
	if err != nil {
		return err
	}
	return reportChange(cmd, roster, map[string]any{"name": name, "role": role, "file": path, "servers": file.Servers})
}

func removeNode(cmd *cobra.Command, client *coordinator.Client, args []string) error {
	// Asked first, as an operator may be removing their own file.
	roster, err := client.Roster(cmd.Context())
	if err != nil {
		return err
	}
	if err := client.Revoke(cmd.Context(), args[0]); err != nil {
		return err
	}
	say(cmd, "Removed %s.", args[0])
	return reportChange(cmd, roster, map[string]any{"name": args[0], "removed": true})
}

func reportChange(cmd *cobra.Command, roster coordinator.Roster, document map[string]any) error {
	if roster.ServerConfig != "" {
		document["server_config"] = roster.ServerConfig
		say(cmd, "This takes effect once each NATS server has the coordinator's %s and has been reloaded twice.", roster.ServerConfig)
	}
	return printIfJSON(cmd, document)
}

func (f *memberFlags) drain(cmd *cobra.Command, client *coordinator.Client, args []string) error {
	ctx, name, drained := cmd.Context(), args[0], !f.undo
	if err := client.Drain(ctx, name, drained); err != nil {
		return err
	}
	if drained {
		say(cmd, "%s gets no more jobs, until `portyard node drain %[1]s --undo`.", name)
	} else {
		say(cmd, "%s gets jobs again.", name)
	}
	for f.wait {
		nodes, err := client.Nodes(ctx)
		if err != nil {
			return err
		}
		if !slices.ContainsFunc(nodes, func(node protocol.Node) bool { return node.Name == name && len(node.Jobs) > 0 }) {
			break
		}
		if !wait.For(ctx, time.Second) {
			return ctx.Err()
		}
	}
	return printIfJSON(cmd, map[string]any{"name": name, "drained": drained})
}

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
