package report

import (
	"bytes"
	"cmp"
	"fmt"
	"mime"
	"regexp"
	"strings"
	"time"

	"github.com/portyard/portyard/internal/base/plain"
	"github.com/portyard/portyard/protocol"
)

// Mail is one patch of a series, as `git format-patch` would write it.
type Mail struct {
	Filename string
	Content  []byte
}

// DefaultAuthor signs a series when the porter gives no name. The domain is reserved, so mail goes nowhere.
const DefaultAuthor = "Portyard <portyard@portyard.invalid>"

var notInSubjectFile = regexp.MustCompile(`[^A-Za-z0-9_]+`)

// PatchSeries returns the recipe's patches as mails for `git am`. The author is a From header's value.
func PatchSeries(port Port, author string) []Mail {
	patches := port.recipe().Patches
	series := make([]Mail, len(patches))
	for index, patch := range patches {
		title := cmp.Or(plain.Line(patch.Title), "Build on riscv64")
		var mail bytes.Buffer
		fmt.Fprintf(&mail, "From %040d Mon Sep 17 00:00:00 2001\nFrom: %s\nDate: %s\n", 0, author, port.ended().Format(time.RFC1123Z))
		fmt.Fprintf(&mail, "Subject: [PATCH %d/%d] %s\n", index+1, len(patches), mime.QEncoding.Encode("UTF-8", title))
		mail.WriteString("MIME-Version: 1.0\nContent-Type: text/plain; charset=UTF-8\n")
		writeMailBody(&mail, patchMessage(port, patch)+"---\n"+withGitHeader(patch.Diff))
		name := strings.Trim(notInSubjectFile.ReplaceAllString(title, "-"), "-")
		series[index] = Mail{fmt.Sprintf("%04d-%s.patch", index+1, cmp.Or(name[:min(len(name), 52)], "patch")), mail.Bytes()}
	}
	return series
}

func patchMessage(port Port, patch protocol.Patch) string {
	var message strings.Builder
	if patch.Reason != "" {
		message.WriteString(wrap("Reason: "+plain.Line(patch.Reason)) + "\n")
	}
	if patch.Error != "" {
		fmt.Fprintf(&message, "The riscv64 build on %s failed with:\n\n", port.Job.Platform)
		for line := range strings.Lines(plain.Text(strings.TrimSpace(patch.Error))) {
			message.WriteString(strings.TrimRight("    "+line, " \t\n") + "\n")
		}
		message.WriteString("\n")
	}
	origin := string(cmp.Or(patch.Origin, protocol.OriginPerson))
	if patch.Origin == protocol.OriginLLM {
		origin = "LLM"
	}
	return message.String() + "Origin: " + plain.Line(origin) + "\n"
}

// gitMarker matches the words that, at the start of a line, git takes for the end of a message or a mail.
var gitMarker = regexp.MustCompile(`^(---|diff$|Index:|From$)`)

func wrap(paragraph string) string {
	var wrapped strings.Builder
	width := 0
	for word := range strings.FieldsSeq(paragraph) {
		if width > 0 && width+1+len(word) > 72 && !gitMarker.MatchString(word) {
			wrapped.WriteString("\n")
			width = 0
		} else if width > 0 {
			wrapped.WriteString(" ")
			width++
		}
		wrapped.WriteString(word)
		width += len(word)
	}
	return wrapped.String() + "\n"
}

// withGitHeader drops any text before the diff itself, such as the headers of a mail that a porter supplied.
func withGitHeader(diff string) string {
	offset := 0
	for line := range strings.Lines(diff) {
		if strings.HasPrefix(line, "diff ") || (strings.HasPrefix(line, "--- ") && strings.HasPrefix(diff[offset+len(line):], "+++ ")) {
			return strings.TrimSuffix(diff[offset:], "\n") + "\n"
		}
		offset += len(line)
	}
	return diff
}

// writeMailBody encodes a body only if it must: `git am` strips plain carriage returns, and then a
// patch to a file with CRLF line ends does not apply.
func writeMailBody(mail *bytes.Buffer, body string) {
	if !strings.Contains(body, "\r") {
		mail.WriteString("Content-Transfer-Encoding: 8bit\n\n" + body + "\n")
		return
	}
	mail.WriteString("Content-Transfer-Encoding: quoted-printable\n\n" + strings.NewReplacer("=", "=3D", "\r", "=0D").Replace(body) + "\n")
}
