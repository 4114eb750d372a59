package engine

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"

	"github.com/portyard/portyard/internal/base/diskfull"
	"github.com/portyard/portyard/protocol"
)

// Capture runs a program and returns its output. A failure's error holds the end of its messages.
func Capture(ctx context.Context, host Host, stdin io.Reader, args ...string) (string, error) {
	var stdout bytes.Buffer
	err := Stream(ctx, host, Process{Args: args, Stdin: stdin, Stdout: &stdout})
	return stdout.String(), err
}

// Stream runs a process, for which any exit code but zero is an error.
func Stream(ctx context.Context, host Host, process Process) error {
	var messages Tail
	process.Stderr = io.MultiWriter(cmp.Or(process.Stderr, io.Discard), &messages)
	running, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	process.Stdout = stoppingWriter{cmp.Or(process.Stdout, io.Discard), stop}
	code, err := host.Run(running, process)
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case running.Err() != nil:
		return Classify(context.Cause(running))
	case err != nil:
		return Classify(err)
	case code != 0:
		return Classify(fmt.Errorf("%s exited with %d: %s", process.Args[0], code, messages.String()))
	}
	return nil
}

// stoppingWriter stops a process whose output cannot be written. `podman export` would wait for ever.
type stoppingWriter struct {
	to   io.Writer
	stop context.CancelCauseFunc
}

func (w stoppingWriter) Write(data []byte) (int, error) {
	n, err := w.to.Write(data)
	if err != nil {
		w.stop(err)
	}
	return n, err
}

// Classify gives err a cause, unless it has one or is nil.
func Classify(err error) error {
	if err == nil || errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	cause := protocol.CauseSandbox
	if diskfull.Is(err) {
		cause = protocol.CauseDiskFull
	}
	return &protocol.Error{Cause: protocol.CauseOf(err, cause), Err: err}
}

// Tail keeps the end of what is written to it, for error messages.
type Tail struct {
	mu   sync.Mutex
	data []byte
}

const (
	tailBytes = 2000
	tailLines = 12
)

func (t *Tail) Write(data []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.data = append(t.data, data[max(0, len(data)-tailBytes):]...)
	t.data = t.data[max(0, len(t.data)-tailBytes):]
	return len(data), nil
}

func (t *Tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	lines := strings.Split(string(bytes.TrimSpace(t.data)), "\n")
	return strings.Join(lines[max(0, len(lines)-tailLines):], "\n")
}

// Pipe connects what produce writes to what consume reads, and returns the error that came first.
func Pipe(produce func(io.Writer) error, consume func(io.Reader) error) error {
	reader, writer := io.Pipe()
	var first error
	var once sync.Once
	note := func(err error) {
		if err != nil {
			once.Do(func() { first = err })
		}
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		err := produce(writer)
		note(err)
		_ = writer.CloseWithError(err)
	}()
	err := consume(reader)
	note(err)
	if err == nil {
		// A reader of archives may stop before the padding.
		_, _ = io.Copy(io.Discard, reader)
	}
	_ = reader.CloseWithError(err)
	<-done
	return first
}
