package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/portyard/portyard/internal/plain"
	"github.com/portyard/portyard/internal/report"
	"github.com/portyard/portyard/protocol"
)

// afterInterrupt bounds the writing of an interrupted run's files.
const afterInterrupt = 30 * time.Second

// waitFlags say how a command sees a run to its end.
type waitFlags struct {
	workers int
	detach  bool
	// zip packages every build, even if the run did not ask for that.
	zip bool
}

func addWaitFlags(cmd *cobra.Command) *waitFlags {
	var w waitFlags
	cmd.Flags().IntVar(&w.workers, "workers", 0, "jobs to build at once, without --server (default: by cores and memory)")
	cmd.Flags().BoolVar(&w.detach, "detach", false, "print the run's id and return, while the run goes on")
	cmd.Flags().Bool("allow-emulated", false, "without --server, accept a board that is not RISC-V hardware, and mark its results")
	return &w
}

func (w *waitFlags) check() error {
	if w.workers < 0 {
		return usageError("--workers cannot be negative")
	}
	return nil
}

// follow sees a submitted run through: it works on it, shows progress, writes its files and prints
// its results. The error carries the exit code.
func (w *waitFlags) follow(cmd *cobra.Command, fleet *fleet, run protocol.Run) error {
	if w.detach {
		return w.leave(cmd, fleet, run)
	}
	files, err := newRunFiles(cmd, fleet.Client, run)
	if err != nil {
		return err
	}
	files.writer.Zip, files.writer.Unpack = w.zip, run.Tally.Total == 1
	say(cmd, "Run %s: %s", run.ID, plain.Count(run.Tally.Total, "job"))
	stopped := w.watch(cmd, fleet, run, files)

	ctx := cmd.Context()
	if stopped != nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), afterInterrupt)
		defer cancel()
	}
	summary, err := files.finish(ctx, stopped != nil)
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
	return withFileProblems(verdictCode(summary.Results), files.problems())
}

// watch returns when the run has ended, or with the reason why it stopped waiting.
func (w *waitFlags) watch(cmd *cobra.Command, fleet *fleet, run protocol.Run, files *runFiles) error {
	progress := newProgress(cmd, run)
	defer progress.close()
	defer routeLog(cmd, progress, files.writer.EngineLog())()
	defer fleet.Stop()

	ctx := cmd.Context()
	if !run.Ended() {
		var err error
		if ctx, err = fleet.Work(ctx, run, w.workers); err != nil {
			return err
		}
	}
	_, err := fleet.Client.Watch(ctx, run.ID, func(run protocol.Run, changed []protocol.JobRecord) {
		progress.update(run, changed)
		files.update(cmd.Context(), run, changed)
	})
	if err == nil {
		files.wait()
		return cmd.Context().Err()
	}
	if cmd.Context().Err() != nil && fleet.Embedded {
		progress.line("Stopping the builds. Press Ctrl-C again to leave at once.")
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

// withFileProblems keeps a script from taking a run for whole when files that it asked for are missing.
func withFileProblems(code int, problems error) error {
	if problems == nil {
		return exitWith(code)
	}
	if code != exitFailed && errors.Is(problems, report.ErrZip) {
		code = exitUsage
	}
	return &exitError{cmp.Or(code, exitFailed), fmt.Errorf("not every file was written; `portyard fetch` tries again:\n%w", problems)}
}
