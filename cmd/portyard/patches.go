package main

import (
	"fmt"
	"net/mail"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/portyard/portyard/coordinator"
	"github.com/portyard/portyard/internal/base/plain"
	"github.com/portyard/portyard/internal/base/usage"
	"github.com/portyard/portyard/internal/report"
	"github.com/portyard/portyard/protocol"
)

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
