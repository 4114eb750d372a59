package console

import (
	"context"
	"log/slog"
	"os"
	"slices"

	"github.com/portyard/portyard/internal/base/plain"
)

// RouteLog shows what the embedded coordinator and nodes log above the live lines, and keeps it in
// the run's engine.log, until the returned function is called.
func RouteLog(level slog.Level, progress *Progress, engineLog string) (restore func()) {
	previous := slog.Default()
	console := &lineHandler{level: level, print: progress.Line}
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

// lineHandler prints a record as a line for people: no time, and no level unless it is a warning.
type lineHandler struct {
	level slog.Level
	print func(string)
	attrs []slog.Attr
}

func (h *lineHandler) Enabled(_ context.Context, level slog.Level) bool { return level >= h.level }

func (h *lineHandler) Handle(_ context.Context, record slog.Record) error {
	line := record.Message
	if record.Level >= slog.LevelWarn {
		line = "warning: " + line
	}
	for _, attr := range slices.AppendSeq(slices.Clone(h.attrs), record.Attrs) {
		line += " " + attr.String()
	}
	h.print(plain.Text(line))
	return nil
}

func (h *lineHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return &lineHandler{level: h.level, print: h.print, attrs: slices.Concat(h.attrs, attrs)}
}

func (h *lineHandler) WithGroup(string) slog.Handler { return h }

// QuietLogger is for the services inside a command, whose events the progress shows already. It passes
// their warnings to the current default logger, and all else at the debug level.
func QuietLogger() *slog.Logger { return slog.New(quietHandler{}) }

type quietHandler struct{ attributes []slog.Attr }

func demoted(level slog.Level) slog.Level {
	if level < slog.LevelWarn {
		return slog.LevelDebug
	}
	return level
}

func (quietHandler) Enabled(ctx context.Context, level slog.Level) bool {
	return slog.Default().Enabled(ctx, demoted(level))
}

func (h quietHandler) Handle(ctx context.Context, record slog.Record) error {
	record.Level = demoted(record.Level)
	return slog.Default().Handler().WithAttrs(h.attributes).Handle(ctx, record)
}

func (h quietHandler) WithAttrs(attributes []slog.Attr) slog.Handler {
	return quietHandler{slices.Concat(h.attributes, attributes)}
}

func (h quietHandler) WithGroup(string) slog.Handler { return h }
