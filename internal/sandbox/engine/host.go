package engine

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"
)

// Host is the machine on which containers run.
type Host interface {
	// Run runs a program and returns its exit code. It returns when the program ends, even if
	// Stdin is still open. An error means that it could not be run, or that ctx ended.
	Run(ctx context.Context, process Process) (int, error)
	// Path returns the absolute path at which the host mirrors a local folder.
	Path(dir string) string
	// Push makes the mirror match the local folder, and Pull the reverse.
	Push(ctx context.Context, dir string) error
	Pull(ctx context.Context, dir string) error
	// Remove deletes the mirror, and never the local folder.
	Remove(ctx context.Context, dir string) error
}

// Process is a program for a Host to run.
type Process struct {
	Args   []string
	Stdin  io.Reader
	Stdout io.Writer
	Stderr io.Writer
	// Terminal says that the streams are the caller's terminal.
	Terminal bool
}

// Local is the machine that this process runs on.
type Local struct{}

// stopGrace is how long a program may tidy up after SIGTERM.
const stopGrace = 10 * time.Second

// Run implements Host.
func (Local) Run(ctx context.Context, process Process) (int, error) {
	cmd := exec.CommandContext(ctx, process.Args[0], process.Args[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = process.Stdin, process.Stdout, process.Stderr
	cmd.WaitDelay = stopGrace
	// Podman's monitor leaves a file named oom in its folder when a container runs out of memory.
	cmd.Dir = os.TempDir()
	if !process.Terminal {
		// In a group of its own, the program misses Ctrl-C, and its owner decides how it ends.
		cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
		cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
	}
	err := cmd.Run()
	if ctx.Err() != nil {
		return -1, ctx.Err()
	}
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		if status, ok := exit.Sys().(syscall.WaitStatus); ok && status.Signaled() {
			return 128 + int(status.Signal()), nil
		}
		return exit.ExitCode(), nil
	}
	if errors.Is(err, exec.ErrWaitDelay) {
		return 0, nil
	}
	return 0, err
}

// Path implements Host: a local folder is its own mirror.
func (Local) Path(dir string) string { return dir }

// Push implements Host.
func (Local) Push(context.Context, string) error { return nil }

// Pull implements Host.
func (Local) Pull(context.Context, string) error { return nil }

// Remove implements Host.
func (Local) Remove(context.Context, string) error { return nil }
