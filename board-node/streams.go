package boardnode

import (
	"errors"
	"io"
	"sync"
)

// sharedWriter is one of a program's two output streams. The pair write in turn, since they may
// lead to one writer, and stop for good once the caller has its writers back.
type sharedWriter struct {
	*writerGate
	to io.Writer
}

type writerGate struct {
	mu     sync.Mutex
	closed bool
}

func (w sharedWriter) Write(data []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed || w.to == nil {
		return len(data), nil
	}
	return w.to.Write(data)
}

func (g *writerGate) close() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.closed = true
}

// inputError is a failure to read a program's input.
type inputError struct{ error }

// feed passes on a program's input. Input that breaks off is not closed, since the program would
// take what it got for the whole.
func feed(input io.WriteCloser, source io.Reader, fail func(error)) {
	buffer := make([]byte, 256<<10)
	for source != nil {
		n, err := source.Read(buffer)
		if _, gone := input.Write(buffer[:n]); gone != nil || errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			fail(inputError{err})
			return
		}
	}
	_ = input.Close()
}
