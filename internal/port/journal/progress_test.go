package journal

import (
	"bytes"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/portyard/portyard/protocol"
)

type recorder struct {
	log   bytes.Buffer
	shown []string
}

func (r *recorder) Log() io.Writer             { return &r.log }
func (r *recorder) Event(event protocol.Event) { r.shown = append(r.shown, event.Text) }

func TestAnImagesBuildIsShownAndAllOfItLogged(t *testing.T) {
	const told = "Building the image base:1.2. This happens once.\n  making the image now\nBuilt the image in 2m0s.\nNote: this image is emulated.\n"
	var sink recorder
	journal := New(&sink, time.Hour, func(error) {})
	defer func() { _ = journal.Clock.Pause() }()
	for line := range strings.Lines(told) {
		if _, err := io.WriteString(journal.Progress(), line); err != nil {
			t.Fatal(err)
		}
	}
	if want := []string{"Building the image base:1.2", "Built the image in 2m0s"}; !slices.Equal(sink.shown, want) || sink.log.String() != told {
		t.Errorf("it showed %q, and logged %q", sink.shown, &sink.log)
	}
}
