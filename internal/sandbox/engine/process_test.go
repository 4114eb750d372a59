package engine

import (
	"errors"
	"io"
	"testing"
)

func TestAPipeEndsWhenItsReaderFailsAndItsWriterWouldNot(t *testing.T) {
	refused := errors.New("refused")
	// Like `podman export`, it outlives its closed output.
	writer := Process{Args: []string{"sh", "-c", "trap '' PIPE; while :; do echo root; done"}}
	err := Pipe(func(w io.Writer) error {
		writer.Stdout = w
		return Stream(t.Context(), Local{}, writer)
	}, func(io.Reader) error { return refused })
	if !errors.Is(err, refused) {
		t.Fatalf("got %v, want the reader's error", err)
	}
}
