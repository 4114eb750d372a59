package main

import (
	"github.com/spf13/cobra"

	"github.com/portyard/portyard/internal/base/usage"
	"github.com/portyard/portyard/internal/report"
	"github.com/portyard/portyard/protocol"
)

func newReportCommand() *cobra.Command {
	var f jobFlags
	cmd := &cobra.Command{
		Use:   "report RUN PKG",
		Short: "Print a bug report for a package's own tracker",
		Long: "Print a bug report in Markdown: the error, the commit if it has been bisected, how amd64 fares, how to\n" +
			"reproduce it without Portyard, and any patches. If the job had no amd64 twin, one is built first.",
		Example: "  portyard report latest zlib > issue.md",
		Args:    cobra.ExactArgs(2),
	}
	f.addTo(cmd)
	noTwin := cmd.Flags().Bool("no-twin", false, "build nothing, and leave amd64 out if it is not known")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		fleet, err := openFleet(cmd)
		if err != nil {
			return err
		}
		defer fleet.Close()
		job, err := f.findJob(cmd, fleet.Client, args[0], args[1])
		if err != nil {
			return err
		}
		run, err := fleet.Client.Run(cmd.Context(), job.Run)
		if err != nil {
			return err
		}
		port, err := report.Load(cmd.Context(), fleet.Client, job, protocol.JobSpec{})
		if err != nil {
			return err
		}
		if !report.ConcernsUpstream(port) {
			return usage.Errorf("%s has no failure of its own and no patch to report: see `portyard status %s`", job.Name, run.ID)
		}
		if !*noTwin && !run.Kind.Aside() {
			if port.Result.Twin, err = fleet.Client.Twin(cmd.Context(), probeRequest(cmd, fleet, job)); err != nil {
				return err
			}
		}
		title, body := report.Upstream(port, run.BisectionOf(job))
		return printResult(cmd, map[string]string{"title": title, "body": body}, "# "+title+"\n\n"+body)
	}
	return cmd
}
