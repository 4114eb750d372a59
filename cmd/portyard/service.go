package main

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"github.com/spf13/cobra"

	agentnode "github.com/portyard/portyard/agent-node"
	boardnode "github.com/portyard/portyard/board-node"
	"github.com/portyard/portyard/coordinator"
	"github.com/portyard/portyard/internal/base/usage"
	"github.com/portyard/portyard/internal/daemon"
	"github.com/portyard/portyard/jetstream"
)

func newCoordinatorCommand() *cobra.Command {
	s := &daemon.Coordinator{Retention: coordinator.Retention{MaxAge: 30 * day}, Reserve: 2 << 30, Release: release()}
	var logFormat string
	cmd := &cobra.Command{
		Use:   "coordinator",
		Short: "Run a fleet's coordinator",
		Long: "Run a fleet's coordinator: it keeps the queue and the results, fires schedules, and posts summaries\n" +
			"to $PORTYARD_WEBHOOK_URL. Its first start creates a CA and credentials/operator.json in its home.\n" +
			"It builds nothing itself: add nodes with `portyard node add`.",
		Example: `  portyard coordinator
  portyard coordinator --advertise farm.example.org:4222 --keep 60d --store-size 500GB
  portyard coordinator --nats tls://nats1:4222,tls://nats2:4222,tls://nats3:4222 --replicas 3`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return runCoordinator(cmd, s, logFormat) },
	}
	flags := cmd.Flags()
	flags.StringVar(&s.Listen, "listen", "0.0.0.0:"+jetstream.DefaultPort, "`address` for nodes and clients, with TLS and keys")
	flags.StringSliceVar(&s.Advertise, "advertise", nil, "`addresses` to write into join files (default: this host's name, or --nats)")
	flags.StringVar(&s.NATS.URL, "nats", "", "use the external NATS servers at these `URLs` instead of the embedded one")
	flags.StringVar(&s.NATS.CAFile, "nats-ca", "", "PEM `file` of the CA of the external servers' own certificates")
	flags.IntVar(&s.NATS.Replicas, "replicas", 0, "`number` of the cluster's servers that hold each record (default: as it is, at first 1)")
	flags.BoolVar(&s.OnlyInit, "init", false, "write the credentials and the external servers' configuration, and exit")
	flags.StringVar(&s.EnrollerFile, "enroller-file", "", "keep a join `file` here with which nodes enrol themselves")
	flags.DurationVar(&s.Lease, "lease", time.Minute, "how long a silent node keeps its jobs")
	flags.Var((*age)(&s.Retention.MaxAge), "keep", "how long runs, logs and outputs are kept; 0 for ever")
	flags.Var((*byteSize)(&s.Retention.MaxBytes), "store-size", "most that logs, results and outputs may take (default: what the disk holds)")
	flags.Var((*byteSize)(&s.Reserve), "reserve", "disk space that is kept free for job records")
	flags.StringVar(&s.HTTP, "http", "127.0.0.1:8420", "loopback `address` for the dashboard, /healthz and /metrics, or off")
	addLogFormatFlag(cmd, &logFormat)
	addPublicFlag(cmd, &s.Dashboard)
	commandLineOnly(flags, "init")
	return cmd
}

func runCoordinator(cmd *cobra.Command, s *daemon.Coordinator, logFormat string) (err error) {
	switch {
	case s.NATS.Replicas < 0 || s.NATS.Replicas > 5:
		return usage.Errorf("--replicas must be from 1 to 5")
	case s.NATS.URL == "" && (s.NATS.Replicas > 1 || s.NATS.CAFile != ""):
		return usage.Errorf("--replicas and --nats-ca are for an external cluster: name it with --nats")
	case s.Lease < time.Second:
		return usage.Errorf("--lease must be at least 1s")
	}
	if s.Webhook, err = coordinator.WebhookFromEnv(); err != nil {
		return usage.Mark(err)
	}
	if s.Home, err = stateHome(); err != nil {
		return err
	}
	if s.NATS.URL == "" && daemon.StoreIsExternal(s.Home) {
		return usage.Errorf("this home's store is on an external server: pass --nats, or use another --home")
	}
	if err := cmp.Or(setLogFormat(cmd, logFormat), findDashboardToken(&s.Dashboard)); err != nil {
		return err
	}
	s.Sources, s.Say = sourceSettings(s.Home), sayer(cmd)
	return s.Run(cmd.Context())
}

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

func addLogFormatFlag(cmd *cobra.Command, format *string) {
	cmd.Flags().StringVar(format, "log-format", "text", "`format` of the log on stderr: text or json")
}

func setLogFormat(cmd *cobra.Command, format string) error {
	if format == "json" {
		slog.SetDefault(slog.New(slog.NewJSONHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: logLevel()})))
	} else if format != "text" {
		return usage.Errorf("unknown log format %q: choose text or json", format)
	}
	return nil
}

// nodeFlags are the flags that agent-node and board-node share.
type nodeFlags struct {
	service   daemon.Node
	slots     int
	grace     time.Duration
	logFormat string
}

// addNodeFlags takes what the default of --slots follows, for the help.
func addNodeFlags(cmd *cobra.Command, slotsFollow string) *nodeFlags {
	f := &nodeFlags{service: daemon.Node{CacheSize: 20 << 30}}
	flags := cmd.Flags()
	flags.IntVar(&f.slots, "slots", 0, "jobs to build at once (default: by "+slotsFollow+")")
	flags.DurationVar(&f.grace, "grace", 0, "how long running jobs may go on after SIGTERM")
	flags.StringVar(&f.service.HTTP, "http", "off", "loopback `address` for /healthz and /metrics, or off")
	flags.StringVar(&f.service.Name, "name", "", "the node's `name` (default: the join file's, else the host's)")
	flags.Var((*byteSize)(&f.service.CacheSize), "cache-size",
		"most that downloaded sources, modules and packages may take; 0 for no limit")
	addLogFormatFlag(cmd, &f.logFormat)
	return f
}

// prepare checks the flags, sets up the log and completes f.service.
func (f *nodeFlags) prepare(cmd *cobra.Command) (err error) {
	if f.slots < 0 || f.grace < 0 {
		return usage.Errorf("--slots and --grace cannot be negative")
	}
	if err := setLogFormat(cmd, f.logFormat); err != nil {
		return err
	}
	if f.service.JoinFile, err = chosenJoinFile(); err != nil {
		return err
	}
	f.service.CacheFolders = append(global.env.Sandbox.TrimmableFolders(), global.env.Sources.TrimmableFolders()...)
	f.service.Server = global.server
	f.service.Home, err = stateHome()
	return err
}
