package main

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/portyard/portyard/coordinator"
	"github.com/portyard/portyard/internal/console"
	"github.com/portyard/portyard/internal/report"
	"github.com/portyard/portyard/jetstream"
	"github.com/portyard/portyard/protocol"
)

const (
	// Each job's details cost a request, so a larger run than this shows only some.
	maxDetailedJobs     = 1000
	maxDetailedFailures = 50
)

func newStatusCommand() *cobra.Command {
	var details bool
	cmd := &cobra.Command{
		Use:   "status [RUN]",
		Short: "Show a run's jobs, why they wait, and its failures by cause",
		Long: "Show a run's jobs, why they wait, and its failures by cause. RUN is an id, a unique start or end of\n" +
			"one, or latest, which is the default.",
		Example: "  portyard status\n  portyard status ab12 --json",
		Args:    cobra.MaximumNArgs(1),
		RunE: withClient(func(cmd *cobra.Command, client *coordinator.Client, args []string) error {
			return showStatus(cmd, client, cmp.Or(args...), details)
		}),
	}
	cmd.Flags().BoolVar(&details, "details", false,
		fmt.Sprintf("show every job with its repairs and log excerpt, even in a run of over %d jobs", maxDetailedJobs))
	return cmd
}

func showStatus(cmd *cobra.Command, client *coordinator.Client, id string, details bool) error {
	state, err := stateHome()
	if err != nil {
		return err
	}
	run, err := meantRun(cmd, client, id)
	if errors.Is(err, coordinator.ErrNotFound) {
		sayDamage(cmd, knownDamage(cmd, client)) // It may be why the run is not there.
	}
	if err != nil {
		return err
	}
	details = details || run.Tally.Total <= maxDetailedJobs
	var shown coordinator.Digest
	if details || global.json {
		shown.Jobs, err = client.Jobs(cmd.Context(), run.ID)
	} else {
		shown, err = client.Digest(cmd.Context(), run.ID)
	}
	if err != nil {
		return err
	}
	summary := report.NewSummary(run, describeJobs(cmd, &report.Writer{Home: state, Store: client, Run: run.ID}, shown.Jobs, details))
	if _, err := os.Stat(state.Run(run.ID)); err == nil {
		summary.Folder = state.Run(run.ID)
	}
	damage := knownDamage(cmd, client)
	if global.json {
		return report.WriteLong(cmd.OutOrStdout(), struct {
			report.Summary
			StoreDamage []jetstream.Damage `json:"store_damage,omitempty"`
		}{summary.WithoutResults(), damage}, "results", summary.Results)
	}
	text := fmt.Sprintf("Run %s: %s, started %s\n\n", run.ID, run.State, run.CreatedAt.Local().Format(listedTime))
	text += console.Results(stdout(cmd), summary, shown.MoreWaiting)
	if len(shown.Jobs) < run.Tally.Total {
		text += "A run this large is shown without its plain passes: --details lists them.\n"
	}
	if run.State == protocol.RunInterrupted {
		text += fmt.Sprintf("Finish it with `portyard run --resume %s`.\n", run.ID)
	}
	if summary.Folder != "" {
		text += fmt.Sprintf("Its files are in %s\n", state.ShownRun(run.ID))
	}
	return printText(cmd, text+damageNotice(damage))
}

func describeJobs(cmd *cobra.Command, writer *report.Writer, jobs []protocol.JobRecord, all bool) []report.Row {
	rows := report.BriefRows(jobs)
	var group errgroup.Group
	group.SetLimit(8)
	wanted := detailedRows(rows, all)
	for index, job := range jobs {
		if job.State == protocol.JobRunning && !job.StartedAt.IsZero() {
			rows[index].DurationSeconds = max(0, time.Since(job.StartedAt).Seconds())
		}
		wanted[index] = wanted[index] || global.json && writer.HasZip(job)
		rows[index].Brief = job.Result != nil && job.State == protocol.JobDone && !wanted[index]
		if wanted[index] && job.State == protocol.JobDone && (global.json || !job.Cached) {
			group.Go(func() (err error) {
				rows[index], err = writer.Describe(cmd.Context(), job)
				return err
			})
		}
	}
	if err := group.Wait(); err != nil {
		slog.Warn("some details are missing", "error", err)
	}
	return rows
}

// detailedRows chooses the jobs whose results are worth reading.
func detailedRows(rows []report.Row, all bool) []bool {
	wanted, failures := make([]bool, len(rows)), 0
	for index, row := range rows {
		if row.Failed() {
			failures++
		}
		wanted[index] = all || row.Failed() && failures <= maxDetailedFailures
	}
	return wanted
}
