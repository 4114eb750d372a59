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

	"github.com/portyard/portyard/internal/report"
	"github.com/portyard/portyard/protocol"
)

// leave prints a run's id and returns. Without a fleet to go on with the run, it starts a process that does.
func (w *waitFlags) leave(cmd *cobra.Command, fleet *fleet, run protocol.Run) error {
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
	if wantsJSON(cmd) {
		return printJSON(cmd, report.NewSummary(run, briefRows(jobs)))
	}
	_, err = fmt.Fprintln(cmd.OutOrStdout(), run.ID)
	return err
}

func (w *waitFlags) resumeInBackground(cmd *cobra.Command, run protocol.Run) error {
	state, err := stateHome(cmd)
	if err != nil {
		return err
	}
	program, programErr := os.Executable()
	if err := errors.Join(programErr, os.MkdirAll(state.Run(run.ID), 0o755)); err != nil {
		return err
	}
	console, err := os.OpenFile(filepath.Join(state.Run(run.ID), "console.log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	defer func() { _ = console.Close() }()
	child := exec.Command(program, "run", "--resume", run.ID, "--home", state.Root, "--server=", "--detach=false",
		"--workers", strconv.Itoa(w.workers), "--package="+strconv.FormatBool(w.zip), "--allow-emulated="+flagText(cmd, "allow-emulated"))
	child.Stdout, child.Stderr, child.SysProcAttr = console, console, &syscall.SysProcAttr{Setsid: true}
	if err := child.Start(); err != nil {
		return err
	}
	say(cmd, "Process %d builds in the background, and writes to %s.", child.Process.Pid, console.Name())
	return child.Process.Release()
}
