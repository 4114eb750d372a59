// Package journal keeps the record of one port: its log, trace, phase times and time limit.
package journal

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/portyard/portyard/internal/repair/diagnose"
	"github.com/portyard/portyard/internal/sandbox"
	"github.com/portyard/portyard/protocol"
)

// Sink receives the log and the trace.
type Sink interface {
	Log() io.Writer
	Event(event protocol.Event)
}

// maxLogBytes is far above any real build's log; a loop that prints reaches it in seconds.
const maxLogBytes = 256 << 20

// Journal writes a port's log and trace, and times its phases.
type Journal struct {
	sink Sink
	// stop ends the port.
	stop  func(cause error)
	Clock *Clock
	// Last is the latest command, for explaining a timeout.
	Last *Command

	mu       sync.Mutex
	size     int64
	lines    int
	midLine  bool
	Phases   []protocol.PhaseTime
	phase    string
	since    time.Time
	Warnings []string
}

// New starts a journal and its clock. It calls stop when the port passes the limit on its time or its log.
func New(sink Sink, limit time.Duration, stop func(cause error)) *Journal {
	return &Journal{sink: sink, stop: stop, Clock: startClock(limit, func() {
		stop(protocol.Errorf(protocol.CauseTimeout, "stopped after %s: raise timeout_seconds if the build is only slow", limit))
	})}
}

// Write appends to the log. It never fails, as a build must not die of its log.
func (j *Journal) Write(text []byte) (int, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.size += int64(len(text)); j.size > maxLogBytes {
		j.stop(protocol.Errorf(protocol.CauseResourceLimit, "the build printed more than %d MiB", maxLogBytes>>20))
		return len(text), nil
	}
	if len(text) > 0 {
		j.lines += bytes.Count(text, []byte("\n"))
		j.midLine = text[len(text)-1] != '\n'
		_, _ = j.sink.Log().Write(text)
	}
	return len(text), nil
}

// Printf writes a line of its own, and returns the number of the last line in the log.
func (j *Journal) Printf(format string, args ...any) int {
	j.mu.Lock()
	defer j.mu.Unlock()
	text := fmt.Sprintf(format, args...) + "\n"
	if j.midLine {
		text, j.midLine = "\n"+text, false
	}
	j.lines += bytes.Count([]byte(text), []byte("\n"))
	_, _ = j.sink.Log().Write([]byte(text))
	return j.lines
}

// Event adds to the trace.
func (j *Journal) Event(event protocol.Event) {
	event.Version, event.Time = protocol.Version, time.Now().UTC()
	j.sink.Event(event)
}

// Warn records a warning once.
func (j *Journal) Warn(format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	if slices.Contains(j.Warnings, text) {
		return
	}
	j.Warnings = append(j.Warnings, text)
	j.Printf("==> warning: %s", text)
	j.Event(protocol.Event{Kind: protocol.EventWarning, Text: text})
}

// Enter ends the current phase and begins another. An empty name begins none.
func (j *Journal) Enter(phase string) {
	if phase == j.phase {
		return
	}
	now := time.Now()
	if j.phase != "" {
		index := slices.IndexFunc(j.Phases, func(p protocol.PhaseTime) bool { return p.Name == j.phase })
		if index < 0 {
			index, j.Phases = len(j.Phases), append(j.Phases, protocol.PhaseTime{Name: j.phase})
		}
		j.Phases[index].Seconds += now.Sub(j.since).Seconds()
	}
	j.phase, j.since = phase, now
	if phase != "" {
		j.Event(protocol.Event{Kind: protocol.EventPhase, Name: phase})
	}
}

// capture keeps both ends of a command's output.
type capture struct {
	head, tail []byte
	// cutLines counts the lines between them that were dropped.
	cutLines int
}

const captureHalf = 2 << 20

func (c *capture) Write(text []byte) (int, error) {
	room := min(captureHalf-len(c.head), len(text))
	c.head, c.tail = append(c.head, text[:room]...), append(c.tail, text[room:]...)
	if len(c.tail) > 2*captureHalf {
		cut := len(c.tail) - captureHalf
		c.cutLines += bytes.Count(c.tail[:cut], []byte("\n"))
		c.tail = append(c.tail[:0], c.tail[cut:]...)
	}
	return len(text), nil
}

func (c *capture) String() string { return string(c.head) + string(c.tail) }

// line turns a line number in String into one in the whole output.
func (c *capture) line(number int) int {
	if number > bytes.Count(c.head, []byte("\n"))+1 {
		return number + c.cutLines
	}
	return number
}

// Clock is a job's time limit. It stops while the node prepares a sandbox, as a first image build
// is not the package's time.
type Clock struct {
	timer *time.Timer
	ends  time.Time
}

func startClock(limit time.Duration, expire func()) *Clock {
	return &Clock{timer: time.AfterFunc(limit, expire), ends: time.Now().Add(limit)}
}

// Left returns the time until the limit.
func (c *Clock) Left() time.Duration { return time.Until(c.ends) }

// Pause stops the clock until the returned function is called.
func (c *Clock) Pause() (resume func()) {
	left := c.Left()
	c.timer.Stop()
	return func() {
		c.ends = time.Now().Add(left)
		c.timer.Reset(left)
	}
}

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
	done := &Command{Text: command, logLine: j.Printf("==> %s: %s", name, command)}
	j.Last = done
	start := time.Now()
	var err error
	done.Exit, err = run(io.MultiWriter(j, &done.output))
	done.Duration = time.Since(start)
	if err != nil {
		done.Code = -1
	} else if done.Failed() {
		j.Printf("==> %s failed with exit code %d", name, done.Code)
	}
	j.Event(protocol.Event{Kind: protocol.EventCommand, Name: name, Text: command, ExitCode: done.Code, Seconds: done.Duration.Seconds()})
	return done, err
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
