package main

import (
	"cmp"
	"errors"

	"github.com/spf13/cobra"

	"github.com/portyard/portyard/coordinator"
	"github.com/portyard/portyard/internal/console"
	"github.com/portyard/portyard/internal/home"
	"github.com/portyard/portyard/internal/report"
)

type fetchFlags struct {
	jobFlags
	zip, unpack bool
	output      string
}

func newFetchCommand() *cobra.Command {
	var f fetchFlags
	cmd := &cobra.Command{
		Use:   "fetch RUN [PKG]",
		Short: "Write a run's files on this machine",
		Long: "Write a run's files on this machine, from what the store holds: guides, reports, logs, and the zips of\n" +
			"a run that had --package. Naming a package also unpacks its build.",
		Example: "  portyard fetch latest --package\n  portyard fetch ab12 zlib --output ./results",
		Args:    cobra.RangeArgs(1, 2),
		RunE:    withClient(f.run),
	}
	f.addTo(cmd)
	flags := cmd.Flags()
	flags.BoolVar(&f.zip, "package", false, "write a zip of each build, even if the run did not ask for it")
	flags.BoolVar(&f.unpack, "unpack", false, "unpack every build into the workspace's repos folder")
	flags.StringVarP(&f.output, "output", "o", "", "write under this `folder` (default: the state home)")
	commandLineOnly(flags, "unpack", "output")
	return cmd
}

func (f *fetchFlags) run(cmd *cobra.Command, client *coordinator.Client, args []string) error {
	destination, err := home.Find(cmp.Or(f.output, global.home))
	if err != nil {
		return err
	}
	run, err := client.Run(cmd.Context(), runID(args[0]))
	if err != nil {
		return err
	}
	name := cmp.Or(args[1:]...)
	jobs, err := f.findJobs(cmd, client, run, name)
	if err != nil {
		return err
	}
	files, err := report.NewRunFiles(cmd.Context(), destination, client, run)
	if err != nil {
		return err
	}
	files.Writer.Zip, files.Writer.Unpack = f.zip, f.unpack || name != "" || run.Tally.Total == 1
	// The run's summaries are left alone unless every job is written.
	var summary report.Summary
	if len(jobs) < run.Tally.Total {
		summary = report.NewSummary(run, files.WriteAll(cmd.Context(), jobs))
		summary.Folder = destination.Run(run.ID)
	} else if summary, err = files.Finish(cmd.Context(), false); err != nil {
		return err
	}
	if !run.Ended() {
		say(cmd, "The run has not ended: %s.", report.Tally(run.Tally))
	}
	return errors.Join(printResult(cmd, summary, console.Places(files.Writer, summary.Results)), files.Problems())
}
