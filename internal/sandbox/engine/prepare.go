package engine

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

// This file serves slow preparations that jobs share, such as an image or a package list.

// Lock keeps other jobs and processes from making the same thing. It calls waiting if one is at it.
func (e *Engine) Lock(ctx context.Context, subject string, waiting func()) (unlock func(), err error) {
	if !e.IsLocal() {
		subject += " on " + e.Node
	}
	dir := filepath.Join(e.CacheDir, "locks")
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, Classify(err)
	}
	lock := flock.New(filepath.Join(dir, ShortDigest(subject)))
	locked, err := lock.TryLock()
	if err == nil && !locked {
		waiting()
		_, err = lock.TryLockContext(ctx, 100*time.Millisecond)
	}
	if err != nil {
		return nil, Classify(err)
	}
	return func() { _ = lock.Close() }, nil
}

// ShortDigest returns 16 hexadecimal digits that stand for text.
func ShortDigest(text string) string { return fmt.Sprintf("%.8x", sha256.Sum256([]byte(text))) }

// failureMemory is how long a failed preparation is not tried again, so that the rest of a list fails fast.
const failureMemory = 30 * time.Second

type failure struct {
	err error
	at  time.Time
}

// UnlessJustFailed runs prepare, or returns its error of a moment ago for the same subject.
func (e *Engine) UnlessJustFailed(ctx context.Context, subject string, prepare func() error) error {
	if last, ok := e.failures.Load(subject); ok && time.Since(last.(failure).at) < failureMemory {
		return last.(failure).err
	}
	err := prepare()
	if err != nil && ctx.Err() == nil {
		e.failures.Store(subject, failure{err: err, at: time.Now()})
		return err
	}
	return ctx.Err()
}

// Quiet is the progress of work that nobody waits for. Tell does not log it either.
var Quiet io.Writer = struct{ io.Writer }{io.Discard}

// Tell reports a slow preparation or a fallback: to progress, if set, and to the node's log once.
func (e *Engine) Tell(progress io.Writer, format string, args ...any) {
	if progress == Quiet {
		return
	}
	message := fmt.Sprintf(format, args...)
	fmt.Fprintln(cmp.Or(progress, io.Discard), message)
	if _, logged := e.logged.LoadOrStore(message, true); !logged {
		slog.Info(message)
	}
}
