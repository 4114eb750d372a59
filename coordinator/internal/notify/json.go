package notify

import (
	"net/url"

	"github.com/portyard/portyard/coordinator/internal/compare"
	"github.com/portyard/portyard/protocol"
)

// notification is all that is told of an event. Its JSON is a contract.
type notification struct {
	Version int `json:"version"`
	// ID is the same when a notification is delivered twice.
	ID    string `json:"id"`
	Event string `json:"event"`
	// Text is the field that chat services show.
	Text     string              `json:"text"`
	Schedule string              `json:"schedule,omitempty"`
	Run      *protocol.Run       `json:"run,omitempty"`
	Diff     *compare.Comparison `json:"diff,omitempty"`
}

// wholeJSON is for programs, and for services that take Slack's text and ignore other fields.
var wholeJSON = kind{
	name:    "json",
	serves:  func(*url.URL) bool { return true },
	maxText: slack.maxText,
	escape:  slack.escape,
	link:    "%s %s",
	body:    func(n notification) any { return n },
}
