package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/portyard/portyard/internal/local"
	"github.com/portyard/portyard/internal/report"
	"github.com/portyard/portyard/protocol"
)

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
	return child.Process.Release()
}
