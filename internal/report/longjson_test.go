package report

import (
	"bytes"
	"testing"

	"github.com/portyard/portyard/protocol"
)

func TestALongDocumentIsWrittenAsAShortOneIs(t *testing.T) {
	rows := []Row{{Name: "<a>", Repairs: []string{"one", "two"}}, {Name: "b"}, {Name: "c"}}
	for count := range len(rows) + 1 {
		summary := NewSummary(protocol.Run{ID: "\n  \"results\": []"}, rows[:count])
		want, err := Indented(summary)
		var got bytes.Buffer
		if writeErr := summary.WriteJSON(&got); err != nil || writeErr != nil || !bytes.Equal(got.Bytes(), want) {
			t.Errorf("with %d rows: %v, %v, got\n%s\nwant\n%s", count, err, writeErr, &got, want)
		}
	}
}
