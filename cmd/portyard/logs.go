package main

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/portyard/portyard/coordinator"
	"github.com/portyard/portyard/internal/console"
	"github.com/portyard/portyard/protocol"
)

// runningLogWindow is how long a running job's log is read for, when it is not followed.
const runningLogWindow = time.Second

func newLogsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "logs RUN PKG",
		Short:   "Print a job's build log",
		Example: "  portyard logs latest zlib\n  portyard logs ab12 jq --platform alpine -f",
		Args:    cobra.ExactArgs(2),
	}
	var chosen jobFlags
	chosen.addTo(cmd)
	follow := cmd.Flags().BoolP("follow", "f", false, "keep printing until the job ends")
	commandLineOnly(cmd.Flags(), "follow")
	cmd.RunE = withClient(func(cmd *cobra.Command, client *coordinator.Client, args []string) error {
		job, err := chosen.findJob(cmd, client, args[0], args[1])
		if err != nil {
			return err
		}
		write := func(w io.Writer) error { return copyLog(cmd, client, job, *follow, w) }
		if !global.json && !stdout(cmd).Terminal {
			return write(cmd.OutOrStdout())
		}
		return printLog(cmd, map[string]any{"job": job.ID, "name": job.Name}, write)
	})
	return cmd
}

// printLog prints what write copies: as text without escapes, or with --json as a field of document.
func printLog(cmd *cobra.Command, document map[string]any, write func(io.Writer) error) error {
	if !global.json {
		return console.WithoutEscapes(cmd.OutOrStdout(), write)
	}
	var log strings.Builder
	if err := write(&log); err != nil {
		return err
	}
	document["log"] = log.String()
	return printJSON(cmd, document)
}

func copyLog(cmd *cobra.Command, client *coordinator.Client, job protocol.JobRecord, follow bool, w io.Writer) error {
	ctx := cmd.Context()
	switch {
	case follow && job.State != protocol.JobDone:
		if job.Waiting != "" {
			say(cmd, "%s waits: %s", job.Name, job.Waiting)
		}
		return client.FollowLog(ctx, job.ID, w)
	case job.State == protocol.JobRunning:
		window, cancel := context.WithTimeout(ctx, runningLogWindow)
		defer cancel()
		if err := client.FollowLog(window, job.ID, w); window.Err() == nil || ctx.Err() != nil {
			return err
		}
		say(cmd, "%s is still running: -f follows it to its end.", job.Name)
		return nil
	}
	try := job.LastTry()
	if job.State != protocol.JobDone && len(job.Earlier) > 0 {
		say(cmd, "%s waits for another try. This is the log of its last.", job.Name)
	}
	log, stored := try.Objects[protocol.ObjectLog]
	switch {
	case !stored && try.Status == "":
		say(cmd, "%s has not started (%s): -f waits for its log.", job.Name, job.Waiting)
		return nil
	case !stored:
		_, err := fmt.Fprintf(w, "%s %s: %s\n", try.Status, try.Cause, try.Message)
		return err
	case try.From != "":
		say(cmd, "%s was not built in this run. This is the log of job %s.", job.Name, try.From)
	}
	if err := copyObject(ctx, client, log, w); err != nil {
		return fmt.Errorf("read the log of %s: %w", job.Name, err)
	}
	return nil
}

func copyObject(ctx context.Context, client *coordinator.Client, object protocol.Object, w io.Writer) error {
	content, err := client.Open(ctx, object)
	if err != nil {
		return err
	}
	defer func() { _ = content.Close() }()
	_, err = io.Copy(w, content)
	return err
}
