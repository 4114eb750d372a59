// Package diagnose reduces a build log to its first real error and a cause.
package diagnose

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/portyard/portyard/internal/base/plain"
	"github.com/portyard/portyard/internal/sandbox"
	"github.com/portyard/portyard/protocol"
)

const (
	maxLineBytes = 500
	linesBefore  = 6
	linesAfter   = 12
	exitKilled   = 137
)

// Step explains a failed command. LogLine counts the lines of output, and Phase and Command are
// left to the caller.
func Step(output string, exit sandbox.Exit) protocol.Failure {
	lines := strings.Split(Clean(output), "\n")
	for i, line := range lines {
		lines[i] = cut(line)
	}
	at := firstError(lines)
	failure := protocol.Failure{Cause: protocol.CauseBuild, Message: fmt.Sprintf("the command exited with code %d and no output", exit.Code)}
	if at >= 0 {
		failure.Message = message(lines, at)
		failure.Cause = classify(failure.Message, lines, at)
		if cause, line := environmentFault(lines, at); cause != "" {
			at, failure.Cause, failure.Message = line, cause, strings.TrimSpace(lines[line])
		}
		failure.LogLine = at + 1
		failure.Excerpt = strings.TrimRight(strings.Join(lines[max(at-linesBefore, 0):min(at+linesAfter+1, len(lines))], "\n"), "\n")
	}
	switch {
	case exit.Limit != "":
		failure.Cause, failure.Message = protocol.CauseResourceLimit, "the build passed its limit on "+exit.Limit
	case exit.OutOfMemory && failure.Cause != protocol.CauseOutOfMemory:
		failure.Cause, failure.Message = protocol.CauseOutOfMemory, "the kernel killed a process of the build for lack of memory"
	case exit.Code == exitKilled && failure.Cause == protocol.CauseBuild:
		// A timeout kills too, but the caller knows its own deadline and does not ask.
		failure.Cause, failure.Message = protocol.CauseOutOfMemory, "the command was killed, most likely for lack of memory"
	}
	failure.Signature = Signature(failure.Cause, failure.Message)
	return failure
}

var quotes = strings.NewReplacer("‘", "'", "’", "'", "\r\n", "\n", "\r", " ", "\x00", "")

// Clean removes colours and curly quotes, and keeps the number of lines.
func Clean(output string) string { return quotes.Replace(plain.StripEscapes(output)) }

func cut(line string) string { return plain.CutBytes(line, maxLineBytes, "") }

// message is the error's line, with the lines that finish its sentence.
func message(lines []string, at int) string {
	text := strings.TrimSpace(lines[at])
	// configure may print its error on the line of an unfinished check.
	text = text[max(strings.Index(text, "configure: error:"), 0):]
	if !strings.HasSuffix(text, ":") && !strings.HasSuffix(text, " requires") {
		return text
	}
	for _, line := range lines[at+1 : min(at+8, len(lines))] {
		if line != "" && line[0] != ' ' && line[0] != '\t' && line[0] != '*' && !strings.HasSuffix(text, ":") {
			break
		}
		text += " " + line
	}
	return cut(strings.Join(strings.Fields(text), " "))
}

var masks = []struct {
	pattern *regexp.Regexp
	with    string
}{
	{regexp.MustCompile(`^(?:\S*/)?(?:g?make(?:\[\d+\])?|cc1(?:plus)?|[\w-]*(?:gcc|cc|[gc]\+\+)): `), ""},
	{regexp.MustCompile(`\S+:\(\.[^)]*\):|[\w./@+~-]+:\d+(?::\d+)?:?`), ""},
	{regexp.MustCompile(`(^|[\s'"=(\[])\.{0,2}/(?:[^\s/'"]+/)*`), "$1"},
	{regexp.MustCompile(`\bcc\w{6}\.(\w)\b`), "temp.$1"},
	{regexp.MustCompile(`\b(?:0x[0-9a-f]+|[0-9a-f]{12,}|v?\d+(?:\.\d+)*)\b`), "N"},
}

// Signature is the same for the same error, whatever its paths and numbers.
func Signature(cause protocol.Cause, message string) string {
	for _, mask := range masks {
		message = mask.pattern.ReplaceAllString(message, mask.with)
	}
	sum := sha256.Sum256([]byte(strings.Join(slices.Insert(strings.Fields(message), 0, string(cause)), " ")))
	return hex.EncodeToString(sum[:8])
}
