package main

import (
	"log/slog"
	"time"

	"github.com/spf13/cobra"

	"github.com/portyard/portyard/internal/base/usage"
	"github.com/portyard/portyard/internal/daemon"
)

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
