package main

import (
	"encoding/json"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/portyard/portyard/internal/base/plain"
	"github.com/portyard/portyard/internal/console"
)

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

func stdout(cmd *cobra.Command) console.Screen {
	return console.NewScreen(cmd.OutOrStdout(), os.Getenv)
}

// sayer returns say for a service to report with.
func sayer(cmd *cobra.Command) func(string, ...any) {
	return func(format string, args ...any) { say(cmd, format, args...) }
}

func printText(cmd *cobra.Command, text string) error {
	_, err := io.WriteString(cmd.OutOrStdout(), text)
	return err
}

// printResult prints a command's result: the document with --json, and else the text.
func printResult(cmd *cobra.Command, document any, text string) error {
	if global.json {
		return printJSON(cmd, document)
	}
	return printText(cmd, text)
}

// printIfJSON is for a command that otherwise writes only to stderr.
func printIfJSON(cmd *cobra.Command, document any) error { return printResult(cmd, document, "") }

// printList is printResult for a table. Without rows, it says ifEmpty in the table's place.
func printList(cmd *cobra.Command, document any, header []string, rows [][]string, ifEmpty string) error {
	if len(rows) == 0 && !global.json {
		say(cmd, "%s", ifEmpty)
		return nil
	}
	return printResult(cmd, document, console.Table(header, rows))
}

// orEmpty makes a nil list print as [] in JSON.
func orEmpty[T any](items []T) []T { return append([]T{}, items...) }
