// Package testlog reads the result of each test case from what a test runner prints.
package testlog

import (
	"bytes"
	"fmt"
	"io"
	"strings"

	"github.com/portyard/portyard/internal/base/plain"
	"github.com/portyard/portyard/protocol"
)

// Limits on what a suite can make the node hold.
const (
	maxCases       = 200_000
	maxLineBytes   = 64 << 10
	maxNameBytes   = 300
	maxOutputBytes = 2000
)

// WholeSuite names the case that stands for a suite's exit status, where no other case explains it.
const WholeSuite = "(the whole suite)"

// A format reads one runner's lines, and reports whether a line was its own.
type format interface {
	read(r *Reader, line string) bool
}

// formatsOf returns the formats that a framework's output can hold. A make target or a person's
// command can start any runner.
func formatsOf(framework string) []format {
	switch framework {
	case "ctest":
		return []format{ctest}
	case "meson":
		return []format{meson}
	case "go":
		return []format{&goTest{}}
	case "cargo":
		return []format{&cargo{}}
	case "pytest":
		return []format{pytest, pytestCollection}
	default:
		return []format{&goTest{}, ctest, meson, automake, autotest, &cargo{}, pytest, tap}
	}
}

// Reader collects cases from a suite's output as it is written.
type Reader struct {
	text    io.Writer
	formats []format
	partial []byte
	cases   []protocol.TestCase
	seen    map[string]int
	// shown is the current line as a person should read it. A format may rewrite it.
	shown string
	// open is the index of the failed case that the following lines belong to, or -1.
	open int
	// repeating is set once the runner has begun its summary.
	repeating bool
}

// NewReader returns a Reader that copies the output to text, with Go's JSON turned back into text.
func NewReader(framework string, text io.Writer) *Reader {
	return &Reader{text: text, formats: formatsOf(framework), seen: map[string]int{}, open: -1}
}

// Write implements io.Writer. It never fails.
func (r *Reader) Write(data []byte) (int, error) {
	for piece := range bytes.Lines(data) {
		r.partial = append(r.partial, piece...)
		if piece[len(piece)-1] == '\n' || len(r.partial) > maxLineBytes {
			r.endLine()
		}
	}
	return len(data), nil
}

func (r *Reader) endLine() {
	r.shown, r.partial = string(r.partial), r.partial[:0]
	if !r.readResult(strings.TrimRight(plain.StripEscapes(r.shown), "\r\n")) && r.open >= 0 {
		r.cases[r.open].Output = keepEnd(r.cases[r.open].Output + r.shown)
	}
	_, _ = io.WriteString(r.text, r.shown) // results do not depend on the log
}

func (r *Reader) readResult(line string) bool {
	for _, f := range r.formats {
		if f.read(r, line) {
			return true
		}
	}
	return false
}

// add records a case. A name that is taken gets a number, as two folders may each have a test "basic".
func (r *Reader) add(c protocol.TestCase) {
	r.open = -1
	// Failures may pass the limit for a while, since losing one could hide a difference.
	if len(r.cases) >= 2*maxCases || len(r.cases) >= maxCases && c.Status != protocol.TestsFailed {
		return
	}
	c.Name = plain.CutBytes(c.Name, maxNameBytes, "")
	r.seen[c.Name]++
	if n := r.seen[c.Name]; n > 1 {
		c.Name = fmt.Sprintf("%s (%d)", c.Name, n)
	}
	if c.Status == protocol.TestsFailed {
		r.open = len(r.cases)
	}
	r.cases = append(r.cases, c)
}

// Cases returns what was read, once the suite has ended.
func (r *Reader) Cases() []protocol.TestCase {
	if len(r.partial) > 0 {
		r.endLine()
	}
	return r.cases
}

func keepEnd(text string) string { return plain.TailBytes(text, maxOutputBytes) }
