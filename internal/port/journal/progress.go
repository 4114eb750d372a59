package journal

import (
	"io"
	"strings"

	"github.com/portyard/portyard/protocol"
)

// Progress returns a writer for the lines in which a sandbox tells of slow preparations. All go to the log.
// Those about an image, which can take minutes, are also shown to whoever follows the job.
func (j *Journal) Progress() io.Writer { return progress{j} }

type progress struct{ journal *Journal }

func (p progress) Write(line []byte) (int, error) {
	// An image's own build output is indented.
	if text := string(line); strings.Contains(text, " image ") && !strings.HasPrefix(text, " ") && !strings.HasPrefix(text, "Note:") {
		sentence, _, _ := strings.Cut(strings.TrimSpace(text), ". ")
		p.journal.Event(protocol.Event{Kind: protocol.EventProgress, Text: strings.TrimSuffix(sentence, ".")})
	}
	return p.journal.Write(line)
}
