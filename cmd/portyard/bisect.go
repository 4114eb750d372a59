package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	agentnode "github.com/portyard/portyard/agent-node"
	boardnode "github.com/portyard/portyard/board-node"
	"github.com/portyard/portyard/coordinator"
	"github.com/portyard/portyard/internal/base/plain"
	"github.com/portyard/portyard/internal/base/usage"
	"github.com/portyard/portyard/internal/local"
	"github.com/portyard/portyard/protocol"
)

func newBisectCommand() *cobra.Command {
	var f jobFlags
	cmd := &cobra.Command{
		Use:   "bisect RUN PKG",
		Short: "Find the commit that broke a package",
		Long: "Find the first commit that fails as a job did, since the package last passed. Commits that fail in\n" +
			"another way are skipped. It exits 0 if it names a commit or clears the source, and else 1.",
		Example: "  portyard bisect latest zlib\n  portyard bisect latest zlib --good v1.3 --json",
		Args:    cobra.ExactArgs(2),
	}
	f.addTo(cmd)
	good := cmd.Flags().String("good", "", "search from this `commit`, tag or branch (default: the revision that last passed)")
	commandLineOnly(cmd.Flags(), "good")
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
		request := probeRequest(cmd, fleet, job)
		request.Good = *good
		found, err := fleet.Client.Bisect(cmd.Context(), request)
		if errors.Is(err, coordinator.ErrNothingToBisect) {
			return usage.Mark(err)
		} else if err != nil {
			return err
		}
		err = printResult(cmd, found, bisectionText(found))
		if err == nil && found.Outcome != protocol.BisectFound && found.Outcome != protocol.BisectNotSource {
			return exitWith(exitFailed)
		}
		return err
	}
	return cmd
}

// probeRequest has a job's probes built by the fleet, or without one by nodes of this command.
func probeRequest(cmd *cobra.Command, fleet *local.Fleet, job protocol.JobRecord) coordinator.BisectRequest {
	request := coordinator.BisectRequest{Job: job, Say: func(format string, args ...any) {
		say(cmd, "%s", plain.Cut(plain.Line(fmt.Sprintf(format, args...)), 200))
	}}
	if !fleet.Embedded {
		return request
	}
	board := boardFlags{allowEmulated: &job.EmulatedBoard}
	request.Work = func(ctx context.Context, probe protocol.Run) (context.Context, func(), error) {
		state, err := stateHome()
		if err == nil {
			ctx, err = fleet.Work(ctx, probe, local.Nodes{
				Agent: agentnode.Config{Home: state.Root, Slots: 1, Release: release(), Settings: global.env},
				Board: func() (boardnode.Config, error) { return board.config(cmd, "") },
			})
		}
		return ctx, fleet.Stop, err
	}
	return request
}

func bisectionText(found protocol.Bisection) string {
	lines := []string{found.Name + ": " + found.Headline()}
	if found.Outcome == protocol.BisectFound {
		lines = append(lines, "commit "+found.FirstBad)
		for _, change := range found.Changes {
			lines = append(lines, "also changed: "+change)
		}
	}
	for _, commit := range found.Candidates {
		lines = append(lines, "candidate "+commit)
	}
	lines = append(lines, fmt.Sprintf("%s, %d skipped", plain.Count(found.Builds, "build"), found.Skipped))
	for i, line := range lines {
		lines[i] = plain.Line(line)
	}
	return strings.Join(lines, "\n  ") + "\n"
}
