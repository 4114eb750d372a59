package port

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/portyard/portyard/protocol"
)

// maxLogBytes is far above any real build's log; a loop that prints reaches it in seconds.
const maxLogBytes = 256 << 20

// journal writes a port's log and trace, and times its phases.
type journal struct {
	session Session
	// overflow is called once the log has passed its limit.
	overflow func()

	mu       sync.Mutex
	size     int64
	lines    int
	midLine  bool
	phases   []protocol.PhaseTime
	phase    string
	since    time.Time
	warnings []string
}

// Write appends to the log. It never fails, as a build must not die of its log.
func (j *journal) Write(text []byte) (int, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.size += int64(len(text)); j.size > maxLogBytes {
		j.overflow()
		return len(text), nil
	}
	if len(text) > 0 {
		j.lines += bytes.Count(text, []byte("\n"))
		j.midLine = text[len(text)-1] != '\n'
		_, _ = j.session.Log().Write(text)
	}
	return len(text), nil
}

// printf writes a line of its own, and returns the number of the last line in the log.
func (j *journal) printf(format string, args ...any) int {
	j.mu.Lock()
	defer j.mu.Unlock()
	text := fmt.Sprintf(format, args...) + "\n"
	if j.midLine {
		text, j.midLine = "\n"+text, false
	}
	j.lines += bytes.Count([]byte(text), []byte("\n"))
	_, _ = j.session.Log().Write([]byte(text)) // the worker reports a log that cannot be written
	return j.lines
}

func (j *journal) event(event protocol.Event) {
	event.Version, event.Time = protocol.Version, time.Now().UTC()
	j.session.Event(event)
}

func (j *journal) warn(format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	if slices.Contains(j.warnings, text) {
		return
	}
	j.warnings = append(j.warnings, text)
	j.printf("==> warning: %s", text)
	j.event(protocol.Event{Kind: protocol.EventWarning, Text: text})
}

// enter ends the current phase and begins another. An empty name begins none.
func (j *journal) enter(phase string) {
	if phase == j.phase {
		return
	}
	now := time.Now()
	if j.phase != "" {
		index := slices.IndexFunc(j.phases, func(p protocol.PhaseTime) bool { return p.Name == j.phase })
		if index < 0 {
			index, j.phases = len(j.phases), append(j.phases, protocol.PhaseTime{Name: j.phase})
		}
		j.phases[index].Seconds += now.Sub(j.since).Seconds()
	}
	j.phase, j.since = phase, now
	if phase != "" {
		j.event(protocol.Event{Kind: protocol.EventPhase, Name: phase})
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

// lastLines returns the end of a command's output.
func lastLines(output string) string {
	const lines, most = 12, 2000
	all := strings.Split(strings.TrimSpace(output[max(0, len(output)-most):]), "\n")
	return strings.ToValidUTF8(strings.Join(all[max(0, len(all)-lines):], "\n"), "")
}
