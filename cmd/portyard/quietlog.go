package main

import (
	"context"
	"log/slog"
)

// quietLogger is for services inside a command, whose news a person sees in its progress. It passes
// their warnings to whatever the default logger is by then, and the rest only with --verbose.
func quietLogger() *slog.Logger { return slog.New(quietHandler{}) }

type quietHandler struct{ attributes []slog.Attr }

func quieted(level slog.Level) slog.Level {
	if level < slog.LevelWarn {
		return slog.LevelDebug
	}
	return level
}

func (quietHandler) Enabled(ctx context.Context, level slog.Level) bool {
	return slog.Default().Enabled(ctx, quieted(level))
}

func (h quietHandler) Handle(ctx context.Context, record slog.Record) error {
	record.Level = quieted(record.Level)
	return slog.Default().Handler().WithAttrs(h.attributes).Handle(ctx, record)
}

func (h quietHandler) WithAttrs(attributes []slog.Attr) slog.Handler {
	return quietHandler{append(h.attributes[:len(h.attributes):len(h.attributes)], attributes...)}
}

func (h quietHandler) WithGroup(string) slog.Handler { return h }
