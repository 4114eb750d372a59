package main

import (
	"fmt"
	"io"
	"os"

	"github.com/mattn/go-runewidth"
	"golang.org/x/term"

	"github.com/portyard/portyard/internal/plain"
	"github.com/portyard/portyard/protocol"
)

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
}

func usesColor(w io.Writer) bool { return isTerminal(w) && os.Getenv("NO_COLOR") == "" }

// terminalWidth is zero for anything but a terminal.
func terminalWidth(w io.Writer) int {
	if !isTerminal(w) {
		return 0
	}
	width, _, _ := term.GetSize(int(w.(*os.File).Fd()))
	return width
}

// fit cuts a line to a width, unless that is zero.
func fit(line string, width int) string {
	if width <= 0 {
		return line
	}
	return runewidth.Truncate(line, width, "...")
}

// paint colors a verdict.
func paint(color bool, status protocol.Status) string {
	const red, green, yellow = 31, 32, 33
	code, word := yellow, plain.Line(string(status))
	switch status {
	case protocol.StatusPass:
		code = green
	case protocol.StatusFail, protocol.StatusTimeout:
		code = red
	}
	if !color {
		return word
	}
	return fmt.Sprintf("\x1b[%dm%s\x1b[0m", code, word)
}
