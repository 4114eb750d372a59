package main

import (
	"fmt"
	"io"
	"os"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/portyard/portyard/internal/base/plain"
	"github.com/portyard/portyard/internal/base/usage"
	"github.com/portyard/portyard/internal/daemon"
	"github.com/portyard/portyard/jetstream"
)

func newBackupCommand() *cobra.Command {
	var backup daemon.Backup
	cmd := &cobra.Command{
		Use:   "backup FILE",
		Short: "Save the recipes, runs, schedules and credentials to one file",
		Long: "Save the recipes, runs, schedules and credentials to one file. Run it on the coordinator's host, with its\n" +
			"home; the coordinator may keep running. The file holds the fleet's keys.",
		Example: `  portyard backup portyard.backup
  portyard backup small.backup --no-outputs`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			backup.Path = args[0]
			if backup.Home, err = stateHome(); err != nil {
				return err
			}
			report, err := backup.Write(cmd.Context())
			if err != nil {
				return err
			}
			say(cmd, "Saved %s to %s.", describeBackup(report.BackupSummary), backup.Path)
			for _, damage := range report.Damaged {
				say(cmd, "Left out %s.", damage)
			}
			sayDamage(cmd, report.StoreDamage)
			return printIfJSON(cmd, report)
		},
	}
	cmd.Flags().BoolVar(&backup.NoOutputs, "no-outputs", false, "leave out build outputs and sandbox images, which can be built again")
	cmd.Flags().BoolVar(&backup.Force, "force", false, "replace FILE, once the new backup is whole")
	return cmd
}

func describeBackup(summary jetstream.BackupSummary) string {
	return fmt.Sprintf("%s, %s (%s) and %s", plain.Count(summary.Records, "record"), plain.Count(summary.Objects, "object"),
		humanize.IBytes(uint64(summary.ObjectBytes)), plain.Count(summary.Credentials, "credentials file"))
}

func newRestoreCommand() *cobra.Command {
	var nats daemon.ExternalNATS
	cmd := &cobra.Command{
		Use:   "restore FILE",
		Short: "Fill an empty home or NATS cluster from a backup",
		Long: "Fill an empty home or NATS cluster from a backup, before the coordinator starts. The whole file is checked\n" +
			"first, and no record is ever overwritten. A home that has credentials keeps them.",
		Example: `  portyard restore portyard.backup --home /var/lib/portyard
  portyard restore portyard.backup --nats tls://nats1:4222 --replicas 3`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return restore(cmd, args[0], nats) },
	}
	cmd.Flags().StringVar(&nats.URL, "nats", "", "restore to the external NATS servers at these `URLs`")
	cmd.Flags().StringVar(&nats.CAFile, "nats-ca", "", "PEM `file` of the CA of the external servers' own certificates")
	cmd.Flags().IntVar(&nats.Replicas, "replicas", 0, "`number` of the cluster's servers that hold each record (default: 1)")
	return cmd
}

func restore(cmd *cobra.Command, path string, nats daemon.ExternalNATS) error {
	file, err := os.Open(path)
	if err != nil {
		return usage.Mark(err)
	}
	defer func() { _ = file.Close() }()
	summary, err := jetstream.CheckBackup(io.NewSectionReader(file, 0, 1<<62))
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	state, err := stateHome()
	if err != nil {
		return err
	}
	if err := (daemon.Restore{Home: state, NATS: nats, File: file, Say: sayer(cmd)}).Run(cmd.Context()); err != nil {
		return err
	}
	say(cmd, "Restored %s, as of %s.", describeBackup(summary), summary.CreatedAt.Local().Format("2006-01-02 15:04 MST"))
	if summary.LeftOut > 0 {
		say(cmd, "The backup lacks %s that had been damaged: see `portyard fsck`.", plain.Count(summary.LeftOut, "item"))
	}
	return printIfJSON(cmd, summary)
}
