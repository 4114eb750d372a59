package journal

import (
	"io"
	"math"
	"time"

	"github.com/portyard/portyard/internal/base/plain"
	"github.com/portyard/portyard/internal/port/diagnose"
	"github.com/portyard/portyard/internal/sandbox"
	"github.com/portyard/portyard/protocol"
)

// Command is a command that has run. Its exit code is -1 if it did not end by itself.
type Command struct {
	sandbox.Exit
	Text     string
	Duration time.Duration
	output   capture
	// logLine is the line of the log after which its output stands.
	logLine int
}

// Run runs a command, and records it in the log and the trace.
func (j *Journal) Run(name, command string, run func(output io.Writer) (sandbox.Exit, error)) (*Command, error) {
	return j.RunLogging(math.MaxInt, name, command, run)
}

// RunLogging is Run for a command of whose output only the first limit bytes belong in the log.
func (j *Journal) RunLogging(limit int, name, command string, run func(output io.Writer) (sandbox.Exit, error)) (*Command, error) {
	log := &limitedLog{journal: j, room: limit}
	done := &Command{Text: command, logLine: j.Printf("==> %s: %s", name, command)}
	j.Last = done
	start := time.Now()
	var err error
	done.Exit, err = run(io.MultiWriter(log, &done.output))
	done.Duration = time.Since(start)
	if log.room < 0 {
		j.Printf("==> the log leaves out %d MiB of that output, which ended:\n%s", -log.room>>20, plain.TailBytes(done.Output(), 4000))
	}
	if err != nil {
		done.Code = -1
	} else if done.Failed() {
		j.Printf("==> %s failed with exit code %d", name, done.Code)
	}
	j.Event(protocol.Event{Kind: protocol.EventCommand, Name: name, Text: command, ExitCode: done.Code, Seconds: done.Duration.Seconds()})
	return done, err
}

// limitedLog drops what comes after its room is used up.
type limitedLog struct {
	journal *Journal
	room    int
}

func (l *limitedLog) Write(text []byte) (int, error) {
	if l.room -= len(text); l.room < 0 {
		return len(text), nil
	}
	return l.journal.Write(text)
}

// Failed reports whether the command failed or passed a limit.
func (c *Command) Failed() bool { return c.Code != 0 || c.Limit != "" }

// Output returns what it printed, with the middle cut out past 4 MiB.
func (c *Command) Output() string { return c.output.String() }

// Diagnose returns its first real error.
func (c *Command) Diagnose(phase protocol.Phase) *protocol.Failure {
	failure := diagnose.Step(c.output.String(), c.Exit)
	failure.Phase, failure.Command = phase, c.Text
	if failure.LogLine > 0 {
		failure.LogLine = c.logLine + c.output.line(failure.LogLine)
	}
	return &failure
}

// Failure logs an error that no command printed.
func (j *Journal) Failure(cause protocol.Cause, message string) *protocol.Failure {
	return &protocol.Failure{
		Cause: cause, Message: message, Excerpt: message,
		LogLine:   j.Printf("==> error: %s", message),
		Signature: diagnose.Signature(cause, message),
	}
}
