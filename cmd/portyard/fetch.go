package main

import (
	"cmp"
	"errors"
	"io"

	"github.com/spf13/cobra"

	"github.com/portyard/portyard/internal/home"
	"github.com/portyard/portyard/internal/report"
	"github.com/portyard/portyard/protocol"
)

func init() { register(newFetchCommand) }

func newFetchCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "fetch RUN [PKG]",
		Short: "Write a run's files on this machine",
		Long: "Write a run's files on this machine, from what the store holds: guides, reports, logs, and the zips of\n" +
			"a run that had --package. Naming a package also unpacks its build.",
		Example: "  portyard fetch latest --package\n  portyard fetch ab12 zlib --output ./results",
		Args:    cobra.RangeArgs(1, 2),
		RunE:    fetchRun,
	}
	addJobFlags(cmd)
	flags := cmd.Flags()
	flags.Bool("package", false, "write a zip of each build, even if the run did not ask for it")
	flags.Bool("unpack", false, "unpack every build into the workspace's repos folder")
	flags.StringP("output", "o", "", "write under this `folder` (default: the state home)")
	commandLineOnly(flags, "unpack", "output")
	return cmd
}

func fetchRun(cmd *cobra.Command, args []string) error {
	destination, err := home.Find(cmp.Or(flagText(cmd, "output"), flagText(cmd, "home")))
	if err != nil {
		return err
	}
	client, disconnect, err := connect(cmd)
	if err != nil {
		return err
	}
	defer disconnect()
	run, err := findRun(cmd, client, args[0])
	if err != nil {
		return err
	}
	name := optionalArgument(args, 1)
	jobs, err := findJobs(cmd, client, run, name)
	if err != nil {
		return err
	}
	files, err := newRunFilesIn(cmd.Context(), destination, client, run)
	if err != nil {
		return err
	}
	files.writer.Zip, files.writer.Unpack = flagIsOn(cmd, "package"), flagIsOn(cmd, "unpack") || name != "" || run.Tally.Total == 1
	summary, err := fetchJobs(cmd, files, run, jobs)
	if err != nil {
		return err
	}
	if !run.Ended() {
		say(cmd, "The run has not ended: %s.", report.Tally(run.Tally))
	}
	if wantsJSON(cmd) {
		err = printJSON(cmd, summary)
	} else {
		_, err = io.WriteString(cmd.OutOrStdout(), formatPlaces(files, summary.Results))
	}
	return errors.Join(err, files.problems())
}

// fetchJobs leaves the run's summaries alone unless it writes every job.
func fetchJobs(cmd *cobra.Command, files *runFiles, run protocol.Run, jobs []protocol.JobRecord) (report.Summary, error) {
	if len(jobs) == run.Tally.Total {
		return files.finish(cmd.Context(), false)
	}
	summary := report.NewSummary(run, files.writeAll(cmd.Context(), jobs))
	summary.Folder = files.writer.Home.Run(run.ID)
	return summary, nil
}
