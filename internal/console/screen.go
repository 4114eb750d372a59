// Package console formats runs, tables and logs for a person at a terminal. What it quotes is untrusted, so it
// removes control sequences.
package console

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/mattn/go-runewidth"
	"golang.org/x/term"

	"github.com/portyard/portyard/internal/base/plain"
	"github.com/portyard/portyard/protocol"
)

// Screen is an output stream, and what it can show. A Screen with only a Writer shows plain text.
type Screen struct {
	io.Writer
	Terminal, Color bool
}

// NewScreen finds out what w can show. getenv supplies TERM and NO_COLOR.
func NewScreen(w io.Writer, getenv func(string) string) Screen {
	file, ok := w.(*os.File)
	terminal := ok && term.IsTerminal(int(file.Fd())) && getenv("TERM") != "dumb"
	return Screen{Writer: w, Terminal: terminal, Color: terminal && getenv("NO_COLOR") == ""}
}

// statusLine cuts a line to a terminal's width, and colors the status in it.
func (s Screen) statusLine(line string, status protocol.Status) string {
	if file, ok := s.Writer.(*os.File); ok && s.Terminal {
		if width, _, _ := term.GetSize(int(file.Fd())); width > 0 {
			line = runewidth.Truncate(line, width, "...")
		}
	}
	if !s.Color {
		return line
	}
	const red, green, yellow = 31, 32, 33
	code := yellow
	switch status {
	case protocol.StatusPass:
		code = green
	case protocol.StatusFail, protocol.StatusTimeout:
		code = red
	}
	return strings.Replace(line, string(status), fmt.Sprintf("\x1b[%dm%s\x1b[0m", code, status), 1)
}

// Table aligns rows in columns, under a header.
func Table(header []string, rows [][]string) string {
	var lines [][]string
	var widths []int
	for _, row := range append([][]string{header}, rows...) {
		cells := make([]string, len(row))
		for column, cell := range row {
			if column == len(widths) {
				widths = append(widths, 0)
			}
			cells[column] = plain.Line(cell)
			widths[column] = max(widths[column], runewidth.StringWidth(cells[column]))
		}
		if len(cells) > 0 {
			lines = append(lines, cells)
		}
	}
	var table strings.Builder
	for _, cells := range lines {
		for column, cell := range cells {
			cells[column] = runewidth.FillRight(cell, widths[column])
		}
		table.WriteString(strings.TrimRight(strings.Join(cells, "  "), " ") + "\n")
	}
	return table.String()
}

// WithoutEscapes passes what write writes to a terminal, line by line, without control sequences.
func WithoutEscapes(terminal io.Writer, write func(io.Writer) error) error {
	reader, writer := io.Pipe()
	defer func() { _ = reader.Close() }()
	go func() { writer.CloseWithError(write(writer)) }()
	for lines := bufio.NewReaderSize(reader, 64<<10); ; {
		line, err := lines.ReadSlice('\n')
		if _, err := io.WriteString(terminal, plain.Text(string(line))); err != nil {
			return err
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return err
		}
	}
}

// ReadAnswer returns the next line of in, trimmed. The end of the input is an empty answer.
func ReadAnswer(ctx context.Context, in io.Reader) (string, error) {
	answer := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(in).ReadString('\n')
		answer <- strings.TrimSpace(line)
	}()
	select {
	case line := <-answer:
		return line, nil
	case <-ctx.Done():
		return "", ctx.Err()
	}
}
