package main

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"github.com/mattn/go-runewidth"
	"github.com/spf13/cobra"

	"github.com/portyard/portyard/internal/plain"
)

// wantsJSON reports whether stdout must be one JSON document.
func wantsJSON(cmd *cobra.Command) bool { return flagIsOn(cmd, "json") }

func printJSON(cmd *cobra.Command, document any) error {
	encoder := json.NewEncoder(cmd.OutOrStdout())
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(document)
}

// say writes a line of progress or advice to stderr.
func say(cmd *cobra.Command, format string, args ...any) {
	_, _ = fmt.Fprintln(cmd.ErrOrStderr(), plain.Text(fmt.Sprintf(format, args...))) // There is nowhere to report a broken stderr.
}

// printTable writes aligned columns to stdout. Cells may hold untrusted text.
func printTable(cmd *cobra.Command, header []string, rows [][]string) error {
	_, err := io.WriteString(cmd.OutOrStdout(), formatTable(header, rows))
	return err
}

func formatTable(header []string, rows [][]string) string {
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
