// Command portyard ports lists of packages to RISC-V.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"
)

func main() {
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
