package main

import (
	"cmp"
	"errors"
	"fmt"
	"net/mail"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/portyard/portyard/coordinator"
	"github.com/portyard/portyard/internal/base/usage"
	"github.com/portyard/portyard/internal/console"
	"github.com/portyard/portyard/internal/home"
	"github.com/portyard/portyard/internal/plain"
	"github.com/portyard/portyard/internal/report"
	"github.com/portyard/portyard/protocol"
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

type patchesFlags struct {
	jobFlags
	output, author string
}

func newPatchesCommand() *cobra.Command {
	var f patchesFlags
	cmd := &cobra.Command{
		Use:   "patches RUN PKG",
		Short: "Write a port's source changes as a series for git am",
		Long: "Write a port's source changes as a series for git am, each with its error, its reason and its origin.\n" +
			"The series goes to stdout, or with --output into one file for each patch.",
		Example: "  portyard patches latest zlib | git am\n  portyard patches ab12 zlib --output patches --author 'A. Porter <porter@example.org>'",
		Args:    cobra.ExactArgs(2),
		RunE:    withClient(f.run),
	}
	f.addTo(cmd)
	cmd.Flags().StringVarP(&f.output, "output", "o", "", "write numbered files into this `folder`")
	cmd.Flags().StringVar(&f.author, "author", report.DefaultAuthor, "the patches' author, as an `address`")
	commandLineOnly(cmd.Flags(), "output")
	return cmd
}

func (f *patchesFlags) run(cmd *cobra.Command, client *coordinator.Client, args []string) error {
	author, err := mail.ParseAddress(f.author)
	if err != nil {
		return usage.Errorf("--author is no address: write it as 'Name <name@example.org>'")
	}
	job, err := f.findJob(cmd, client, args[0], args[1])
	if err != nil {
		return err
	}
	if !report.HasFiles(job) {
		return fmt.Errorf("%s has not been built in run %s, so it has no patches yet", job.Name, job.Run)
	}
	port, err := report.Load(cmd.Context(), client, job, protocol.JobSpec{})
	if err != nil {
		return err
	}
	series := report.PatchSeries(port, author.String())
	if len(series) == 0 {
		say(cmd, "The recipe of %s changes no source file.", job.Name)
	} else if port.Result.Status != protocol.StatusPass {
		say(cmd, "warning: %s did not pass, so these patches are not proven.", job.Name)
	}
	return printSeries(cmd, series, f.output)
}

func printSeries(cmd *cobra.Command, series []report.Mail, folder string) error {
	var out []byte
	listed := []map[string]string{}
	for _, patch := range series {
		if folder == "" {
			out = append(out, patch.Content...)
		} else {
			patch.Filename = filepath.Join(folder, patch.Filename)
			if err := os.MkdirAll(folder, 0o755); err != nil {
				return err
			}
			if err := os.WriteFile(patch.Filename, patch.Content, 0o644); err != nil {
				return err
			}
			out = fmt.Appendln(out, patch.Filename)
		}
		listed = append(listed, map[string]string{"file": patch.Filename, "content": string(patch.Content)})
	}
	if stdout(cmd).Terminal {
		out = []byte(plain.Text(string(out)))
	}
	return printResult(cmd, map[string]any{"patches": listed}, string(out))
}
