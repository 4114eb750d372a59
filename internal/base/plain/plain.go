// Package plain makes text fit for people to read: untrusted text that cannot steer a terminal, and
// short forms of times and counts. It also reads the files and sizes that people write.
package plain

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

var escapeSequence = regexp.MustCompile(`\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(\x07|\x1b\\))`)

// StripEscapes drops a terminal's escape sequences.
func StripEscapes(text string) string {
	if !strings.Contains(text, "\x1b") {
		return text
	}
	return escapeSequence.ReplaceAllString(text, "")
}

// Text drops escape sequences and control characters, but keeps newlines and tabs.
func Text(text string) string {
	return strings.Map(func(r rune) rune {
		if r != '\n' && r != '\t' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) {
			return -1
		}
		return r
	}, StripEscapes(text))
}

// Line is Text on one line.
func Line(text string) string { return strings.Join(strings.Fields(Text(text)), " ") }

// Head returns the first limit characters of text, and how many it left out.
func Head(text string, limit int) (head string, omitted int) {
	count := 0
	for offset := range text {
		if count == limit {
			return text[:offset], utf8.RuneCountInString(text[offset:])
		}
		count++
	}
	return text, 0
}

// Cut returns the first limit characters of text, and marks a cut with "...".
func Cut(text string, limit int) string {
	if head, omitted := Head(text, limit); omitted > 0 {
		return head + "..."
	}
	return text
}

// Tail returns the last limit characters of text.
func Tail(text string, limit int) string {
	runes := []rune(text)
	return string(runes[max(0, len(runes)-limit):])
}

// CutBytes returns at most limit bytes of text as valid UTF-8, and adds mark if it cut any.
func CutBytes(text string, limit int, mark string) string {
	if len(text) > limit {
		text = text[:limit] + mark
	}
	return strings.ToValidUTF8(text, "")
}

// TailBytes returns at most the last limit bytes of text, as valid UTF-8.
func TailBytes(text string, limit int) string {
	return strings.ToValidUTF8(text[max(0, len(text)-limit):], "")
}

// Seconds writes a duration as 0.4s, 42s, 3m07s or 2h05m.
func Seconds(seconds float64) string {
	whole := int(seconds + 0.5)
	switch {
	case seconds < 9.95:
		return fmt.Sprintf("%.1fs", max(seconds, 0))
	case whole < 60:
		return fmt.Sprintf("%ds", whole)
	case whole < 3600:
		return fmt.Sprintf("%dm%02ds", whole/60, whole%60)
	default:
		return fmt.Sprintf("%dh%02dm", whole/3600, whole%3600/60)
	}
}

// Count writes "1 job" or "2 jobs".
func Count(count int, noun string) string {
	switch {
	case count == 1:
	case strings.HasSuffix(noun, "ry"):
		noun = strings.TrimSuffix(noun, "y") + "ies"
	case strings.HasSuffix(noun, "ch"):
		noun += "es"
	default:
		noun += "s"
	}
	return fmt.Sprintf("%d %s", count, noun)
}
