package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	agentnode "github.com/portyard/portyard/agent-node"
	boardnode "github.com/portyard/portyard/board-node"
	"github.com/portyard/portyard/internal/base/plain"
	"github.com/portyard/portyard/internal/base/usage"
	"github.com/portyard/portyard/internal/console"
	"github.com/portyard/portyard/internal/local"
	"github.com/portyard/portyard/internal/report"
	"github.com/portyard/portyard/protocol"
)

// writeAfterInterrupt bounds the writing of an interrupted run's files.
const writeAfterInterrupt = 30 * time.Second

// waitFlags say how a command waits for a run.
type waitFlags struct {
	workers int
	detach  bool
	// zip packages every build, even if the run did not ask for that.
	zip   bool
	board boardFlags
}

func addWaitFlags(cmd *cobra.Command) *waitFlags {
	var w waitFlags
	cmd.Flags().IntVar(&w.workers, "workers", 0, "jobs to build at once, without --server (default: by cores and memory)")
	cmd.Flags().BoolVar(&w.detach, "detach", false, "print the run's id and return, while the run goes on")
	w.board.allowEmulated = cmd.Flags().Bool("allow-emulated", false,
		"without --server, accept a board that is not RISC-V hardware, and mark its results")
	return &w
}

// withFleet opens the fleet, has start begin or reopen a run on the given targets, and follows that run.
func (w *waitFlags) withFleet(cmd *cobra.Command, targets []protocol.Target, start func(*local.Fleet) (protocol.Run, error)) error {
	if w.workers < 0 {
		return usage.Errorf("--workers cannot be negative")
	}
	fleet, err := openFleet(cmd)
	if err != nil {
		return err
	}
	defer fleet.Close()
	// Without a board, the run would be left with jobs that nothing here can build.
	if fleet.Embedded && slices.Contains(targets, protocol.TargetNative) {
		if _, err := w.board.config(cmd, ""); err != nil {
			return err
		}
	}
	run, err := start(fleet)
	if err != nil {
		return err
	}
	return w.follow(cmd, fleet, run)
}

// follow waits for a submitted run: it starts any nodes of its own, shows progress, writes its files and prints
// its results. The error carries the exit code.
func (w *waitFlags) follow(cmd *cobra.Command, fleet *local.Fleet, run protocol.Run) error {
	if w.detach {
		return w.leaveRunning(cmd, fleet, run)
	}
	state, err := stateHome()
	if err != nil {
		return err
	}
	files, err := report.NewRunFiles(cmd.Context(), state, fleet.Client, run)
	if err != nil {
		return err
	}
	files.Writer.Zip, files.Writer.Unpack = w.zip, run.Tally.Total == 1
	say(cmd, "Run %s: %s", run.ID, plain.Count(run.Tally.Total, "job"))
	stopped := w.watch(cmd, fleet, run, files)

	ctx := cmd.Context()
	if stopped != nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), writeAfterInterrupt)
		defer cancel()
	}
	summary, err := files.Finish(ctx, stopped != nil)
	if err == nil {
		err = printOutcome(cmd, files, summary)
	}
	switch {
	case cmd.Context().Err() != nil && fleet.Embedded:
		return &exitError{exitInterrupted, fmt.Errorf("interrupted; `portyard run --resume %s` finishes the run", run.ID)}
	case cmd.Context().Err() != nil:
		return &exitError{exitInterrupted, fmt.Errorf("interrupted, but the fleet goes on; `portyard cancel %s` stops it", run.ID)}
	case stopped != nil:
		return fmt.Errorf("%w\nAfterwards, `portyard run --resume %s` finishes the run", stopped, run.ID)
	case err != nil:
		return err
	}
	return withFileProblems(verdictCode(summary.Results), files.Problems())
}

// watch returns when the run has ended, or with the reason why it stopped waiting.
func (w *waitFlags) watch(cmd *cobra.Command, fleet *local.Fleet, run protocol.Run, files *report.RunFiles) error {
	progress := console.NewProgress(console.NewScreen(cmd.ErrOrStderr(), os.Getenv), run)
	defer progress.Close()
	defer console.RouteLog(logLevel(), progress, files.Writer.EngineLog())()
	defer fleet.Stop()

	ctx, err := fleet.Work(cmd.Context(), run, local.Nodes{
		Agent: agentnode.Config{Home: files.Writer.Home.Root, Slots: w.workers, Release: release(), Settings: global.env},
		Board: func() (boardnode.Config, error) { return w.board.config(cmd, "") },
	})
	if err != nil {
		return err
	}
	_, err = fleet.Client.Watch(ctx, run.ID, func(run protocol.Run, changed []protocol.JobRecord) {
		progress.Update(run, changed)
		files.Update(cmd.Context(), run, changed)
	})
	if err == nil {
		files.Wait()
		return cmd.Context().Err()
	}
	if cmd.Context().Err() != nil && fleet.Embedded {
		progress.Line("Stopping the builds. Press Ctrl-C again to leave at once.")
	}
	return cmp.Or(context.Cause(ctx), err)
}

func verdictCode(rows []report.Row) int {
	code, counted := exitOK, 0
	for _, row := range rows {
		switch {
		case row.Cause == protocol.CauseParked:
			continue
		case row.Status == protocol.StatusUnverified:
			code = exitUnverified
		case row.Status != protocol.StatusPass:
			return exitFailed
		}
		counted++
	}
	if code == exitUnverified && counted > 1 {
		return exitFailed
	}
	return code
}

// withFileProblems makes the exit code non-zero when some of the run's files could not be written.
func withFileProblems(code int, problems error) error {
	if problems == nil {
		return exitWith(code)
	}
	if code != exitFailed && errors.Is(problems, report.ErrZip) {
		code = exitUsage
	}
	return &exitError{cmp.Or(code, exitFailed), fmt.Errorf("not every file was written; `portyard fetch` tries again:\n%w", problems)}
}

// printOutcome prints a run's results, and where its files are.
func printOutcome(cmd *cobra.Command, files *report.RunFiles, summary report.Summary) error {
	if global.json {
		say(cmd, "%s", console.TallyLine(summary))
		return summary.WriteJSON(cmd.OutOrStdout())
	}
	return printText(cmd, "\n"+console.Results(stdout(cmd), summary, nil)+"\n"+console.Places(files.Writer, summary.Results))
}

// leaveRunning prints a run's id and returns. Without a fleet to go on with the run, it starts a process that does.
func (w *waitFlags) leaveRunning(cmd *cobra.Command, fleet *local.Fleet, run protocol.Run) error {
	jobs, err := fleet.Client.Jobs(cmd.Context(), run.ID)
	if err != nil {
		return err
	}
	if fleet.Embedded {
		fleet.Close()
		if err := w.resumeInBackground(cmd, run); err != nil {
			return fmt.Errorf("cannot go on in the background, so finish with `portyard run --resume %s`: %w", run.ID, err)
		}
	}
	say(cmd, "The run goes on. `portyard status %s` shows how far it is.", run.ID)
	return printResult(cmd, report.NewSummary(run, report.BriefRows(jobs)), run.ID+"\n")
}

func (w *waitFlags) resumeInBackground(cmd *cobra.Command, run protocol.Run) error {
	state, err := stateHome()
	if err != nil {
		return err
	}
	program, programErr := os.Executable()
	if err := errors.Join(programErr, os.MkdirAll(state.Run(run.ID), 0o755)); err != nil {
		return err
	}
	output, err := os.OpenFile(filepath.Join(state.Run(run.ID), "console.log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	defer func() { _ = output.Close() }()
	child := exec.Command(program, "run", "--resume", run.ID, "--home", state.Root, "--server=", "--detach=false",
		"--workers", strconv.Itoa(w.workers), "--package="+strconv.FormatBool(w.zip))
	if allowed := w.board.allowEmulated; allowed != nil {
		child.Args = append(child.Args, "--allow-emulated="+strconv.FormatBool(*allowed))
	}
	child.Stdout, child.Stderr, child.SysProcAttr = output, output, &syscall.SysProcAttr{Setsid: true}
	if err := child.Start(); err != nil {
		return err
	}
	say(cmd, "Process %d builds in the background, and writes to %s.", child.Process.Pid, output.Name())
	// The dashboard outlives its children, and must reap them. An exit of 1 or 3 is a verdict.
	go func() {
		if err := child.Wait(); !slices.Contains([]int{exitOK, exitFailed, exitUnverified}, child.ProcessState.ExitCode()) {
			slog.Error("a background build stopped early", "run", run.ID, "error", err, "log", output.Name())
		}
	}()
	return nil
}
