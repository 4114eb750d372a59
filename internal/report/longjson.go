package report

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
)

// WriteLong writes what Indented would, without holding it all. The document's field named key is an empty list,
// whose place items take.
func WriteLong[T any](w io.Writer, document any, key string, items []T) error {
	frame, err := Indented(document)
	if err != nil {
		return err
	}
	// Only a field of the top level can follow a line break in this way.
	opening := fmt.Appendf(nil, "\n  %q: [", key)
	at := bytes.Index(frame, append(opening, ']'))
	if at < 0 {
		return fmt.Errorf("the document has no empty list %q", key)
	}
	var item bytes.Buffer
	encoder, out := json.NewEncoder(&item), bufio.NewWriterSize(w, 64<<10)
	encoder.SetIndent("    ", "  ")
	encoder.SetEscapeHTML(false)
	_, _ = out.Write(frame[:at+len(opening)]) // Flush reports the first error.
	for i := range items {
		item.Reset()
		if err := encoder.Encode(&items[i]); err != nil {
			return err
		}
		end := ","
		if i == len(items)-1 {
			end = "\n  "
		}
		_, _ = fmt.Fprintf(out, "\n    %s%s", bytes.TrimSpace(item.Bytes()), end)
	}
	_, _ = out.Write(frame[at+len(opening):])
	return out.Flush()
}

// WithoutResults returns the summary for WriteLong, under the key "results".
func (s Summary) WithoutResults() Summary {
	s.Results = []Row{}
	return s
}

// WriteJSON writes the summary as indented JSON.
func (s Summary) WriteJSON(w io.Writer) error {
	return WriteLong(w, s.WithoutResults(), "results", s.Results)
}
