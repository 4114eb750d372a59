// Package journal keeps the record of one port: its log, trace, phase times and time limit.
package journal

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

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

	mu      sync.Mutex
	size    int64
	lines   int
	midLine bool
	logErr  error
	Phases  []protocol.PhaseTime
	// pinned counts the calls of Within that have not ended.
	pinned   int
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
		j.appendLocked(text)
	}
	return len(text), nil
}

func (j *Journal) appendLocked(text []byte) {
	if _, err := j.sink.Log().Write(text); j.logErr == nil {
		j.logErr = err
	}
}

// LogError returns the first failure to write the log.
func (j *Journal) LogError() error {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.logErr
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
	j.appendLocked([]byte(text))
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
	if slices.Contains(j.Warnings, text) || j.pinned > 0 && j.phase == PhaseTwin {
		return
	}
	j.Warnings = append(j.Warnings, text)
	j.Printf("==> warning: %s", text)
	j.Event(protocol.Event{Kind: protocol.EventWarning, Text: text})
}

// Enter ends the current phase and begins another. An empty name begins none.
func (j *Journal) Enter(phase string) {
	if phase == j.phase || j.pinned > 0 {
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

// PhaseTwin is the twin's build, whose warnings are not the port's.
const PhaseTwin = "twin"

// Within counts all time to one phase, until the returned function is called.
func (j *Journal) Within(phase string) (end func()) {
	j.Enter(phase)
	j.pinned++
	return func() { j.pinned-- }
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
