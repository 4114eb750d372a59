package main

import (
	"cmp"
	"time"

	"github.com/spf13/cobra"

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
	if s.Webhook.Dashboard == "" && s.HTTP != "off" {
		s.Webhook.Dashboard = "http://" + s.HTTP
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
