package port

import (
	"io"
	"time"

	"github.com/portyard/portyard/internal/repair/diagnose"
	"github.com/portyard/portyard/internal/sandbox"
	"github.com/portyard/portyard/protocol"
)

// execution is a command that has run.
type execution struct {
	command  string
	exit     sandbox.Exit
	output   capture
	duration time.Duration
	// logLine is the line of the log after which its output stands.
	logLine int
}

// execute runs a command, and records it in the log and the trace.
func (w *workbench) execute(name, command string, run func(output io.Writer) (sandbox.Exit, error)) (*execution, error) {
	done := &execution{command: command, logLine: w.journal.printf("==> %s: %s", name, command)}
	w.last = done
	start := time.Now()
	var err error
	done.exit, err = run(io.MultiWriter(w.journal, &done.output))
	done.duration = time.Since(start)
	if err != nil {
		done.exit.Code = -1
	} else if done.failed() {
		w.journal.printf("==> %s failed with exit code %d", name, done.exit.Code)
	}
	w.journal.event(protocol.Event{Kind: protocol.EventCommand, Name: name, Text: command, ExitCode: done.exit.Code, Seconds: done.duration.Seconds()})
	return done, err
}

func (e *execution) failed() bool { return e.exit.Code != 0 || e.exit.Limit != "" }

func (e *execution) diagnose(phase protocol.Phase) *protocol.Failure {
	failure := diagnose.Step(e.output.String(), e.exit)
	failure.Phase, failure.Command = phase, e.command
	if failure.LogLine > 0 {
		failure.LogLine = e.logLine + e.output.line(failure.LogLine)
	}
	return &failure
}

// failure logs an error that no command printed.
func (w *workbench) failure(cause protocol.Cause, message string) *protocol.Failure {
	return &protocol.Failure{
		Cause: cause, Message: message, Excerpt: message,
		LogLine:   w.journal.printf("==> error: %s", message),
		Signature: diagnose.Signature(cause, message),
	}
}
