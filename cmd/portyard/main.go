// Command portyard ports lists of packages to RISC-V.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/portyard/portyard/internal/base/heap"
	"github.com/portyard/portyard/internal/base/usage"
)

func main() {
	go heap.Bound()
	ctx, cancel := signalContext()
	code := execute(ctx, newRootCommand(), os.Args[1:])
	cancel()
	os.Exit(code)
}

// signalContext ends at the first SIGINT, SIGTERM or SIGHUP, so that a command can tidy up. A second
// Ctrl-C ends the process at once.
func signalContext() (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(context.Background())
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // nohup ignores it
		signal.Notify(signals, syscall.SIGHUP)
	}
	// Ctrl-C also ends the reader of a pipe, and a write to it must not cut the tidying short.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	go func() {
		<-signals
		cancel()
		first := time.Now()
		for received := range signals {
			// Wrappers such as timeout and go run deliver one Ctrl-C twice.
			if received == os.Interrupt && time.Since(first) > time.Second/2 {
				fmt.Fprintln(os.Stderr, "portyard: stopped without tidying up; `portyard clean` removes what is left")
				os.Exit(exitInterrupted)
			}
		}
	}()
	return ctx, cancel
}

// The exit codes.
const (
	exitOK          = 0
	exitFailed      = 1
	exitUsage       = 2
	exitUnverified  = 3
	exitInterrupted = 130
)

// exitError ends the program with a code. Without an err, it prints nothing.
type exitError struct {
	code int
	err  error
}

func (e *exitError) Error() string {
	if e.err == nil {
		return fmt.Sprintf("exit code %d", e.code)
	}
	return e.err.Error()
}

func (e *exitError) Unwrap() error { return e.err }

// exitWith sets the exit code of a command that has printed its own message.
func exitWith(code int) error {
	if code == exitOK {
		return nil
	}
	return &exitError{code: code}
}

// execute runs one command line and returns its exit code.
func execute(ctx context.Context, root *cobra.Command, args []string) int {
	started := false
	noteStart(root, &started)
	root.SetArgs(args)
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return exitOK
	}
	code, message := exitFailed, err.Error()
	exit, coded := errors.AsType[*exitError](err)
	switch {
	case coded && exit.err == nil:
		return exit.code
	case coded:
		code = exit.code
	case usage.Is(err):
		code = exitUsage
	case !started:
		code, message = exitUsage, fmt.Sprintf("%s\nSee `%s --help`.", strings.TrimSpace(message), cmd.CommandPath())
	case ctx.Err() != nil:
		code, message = exitInterrupted, "interrupted"
	case errors.Is(err, syscall.EPIPE):
		return exitFailed
	}
	say(cmd, "portyard: %s", message)
	return code
}

// noteStart records that a command's own code was reached. Any error before that is cobra's, about
// the command line. It also makes a group such as `cache` refuse a subcommand that it lacks.
func noteStart(cmd *cobra.Command, started *bool) {
	if !cmd.Runnable() {
		cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
		if cmd.HasParent() {
			cmd.Args = cobra.NoArgs
		}
	}
	if run := cmd.RunE; run != nil {
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			*started = true
			return run(cmd, args)
		}
	}
	for _, child := range cmd.Commands() {
		noteStart(child, started)
	}
}
