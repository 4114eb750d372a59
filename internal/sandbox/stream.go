package sandbox

import (
	"bytes"
	"io"
	"strings"
	"sync"
)

// tail keeps the end of what is written to it, for error messages.
type tail struct {
	mu   sync.Mutex
	data []byte
}

const (
	tailBytes = 2000
	tailLines = 12
)

func (t *tail) Write(data []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.data = append(t.data, data[max(0, len(data)-tailBytes):]...)
	t.data = t.data[max(0, len(t.data)-tailBytes):]
	return len(data), nil
}

func (t *tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	lines := strings.Split(string(bytes.TrimSpace(t.data)), "\n")
	return strings.Join(lines[max(0, len(lines)-tailLines):], "\n")
}

// pipe connects what produce writes to what consume reads, and returns the error that came first.
func pipe(produce func(io.Writer) error, consume func(io.Reader) error) error {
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

func orDiscard(w io.Writer) io.Writer {
	if w == nil {
		return io.Discard
	}
	return w
}
