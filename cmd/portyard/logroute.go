package main

import (
	"context"
	"log/slog"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/portyard/portyard/internal/plain"
)

// routeLog shows what the embedded coordinator and nodes log above the live lines, and keeps it in
// the run's engine.log, until the returned function is called.
func routeLog(cmd *cobra.Command, progress *progress, engineLog string) (restore func()) {
	level, previous := logLevel(cmd), slog.Default()
	console := &consoleHandler{level: level, print: progress.line}
	file, err := os.OpenFile(engineLog, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
	if err != nil {
		slog.SetDefault(slog.New(console))
		slog.Warn("cannot write the engine log", "error", err)
		return func() { slog.SetDefault(previous) }
	}
	inUTC := func(_ []string, attr slog.Attr) slog.Attr {
		if attr.Value.Kind() == slog.KindTime {
			attr.Value = slog.TimeValue(attr.Value.Time().UTC())
		}
		return attr
	}
	slog.SetDefault(slog.New(slog.NewMultiHandler(console, slog.NewTextHandler(file, &slog.HandlerOptions{Level: level, ReplaceAttr: inUTC}))))
	return func() {
		slog.SetDefault(previous)
		_ = file.Close() // Each line was written unbuffered.
	}
}

func logLevel(cmd *cobra.Command) slog.Level {
	if flagIsOn(cmd, "verbose") {
		return slog.LevelDebug
	}
	return slog.LevelInfo
}

// consoleHandler prints a record as a line for people: no time, and no level unless it is a warning.
type consoleHandler struct {
	level slog.Level
	print func(string)
	attrs []slog.Attr
}

func (h *consoleHandler) Enabled(_ context.Context, level slog.Level) bool { return level >= h.level }

func (h *consoleHandler) Handle(_ context.Context, record slog.Record) error {
	line := record.Message
	if record.Level >= slog.LevelWarn {
		line = "warning: " + line
	}
	for _, attr := range h.attrs {
		line += " " + attr.String()
	}
	record.Attrs(func(attr slog.Attr) bool {
		line += " " + attr.String()
		return true
	})
	h.print(plain.Text(line))
	return nil
}

func (h *consoleHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return &consoleHandler{level: h.level, print: h.print, attrs: slices.Concat(h.attrs, attrs)}
}

func (h *consoleHandler) WithGroup(string) slog.Handler { return h }
