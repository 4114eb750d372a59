// Package stanza reads paragraphs of "Name: value" fields, the form of Debian's and Alpine's indexes.
// It parses only the fields that are asked for, since an index has tens of megabytes.
package stanza

import (
	"bufio"
	"io"
	"strings"
)

// longestLine is well above the longest Provides line in Debian's archive.
const longestLine = 4 << 20

// Stanza is the text of one paragraph, with a newline before each line.
type Stanza string

// Read calls each for every paragraph of content.
func Read(content io.Reader, each func(Stanza)) error {
	return ReadWithEnds(content, func(s Stanza, _ int) { each(s) })
}

// ReadWithEnds also gives the offset at which each paragraph ends.
func ReadWithEnds(content io.Reader, each func(s Stanza, end int)) error {
	lines, offset := bufio.NewScanner(content), 0
	lines.Buffer(make([]byte, 64<<10), longestLine)
	lines.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		advance, line, err := bufio.ScanLines(data, atEOF)
		offset += advance
		return advance, line, err
	})
	var text []byte
	for more := true; more; {
		if more = lines.Scan(); more && len(lines.Bytes()) > 0 {
			text = append(append(text, '\n'), lines.Bytes()...)
		} else if len(text) > 0 {
			each(Stanza(text), offset)
			text = text[:0]
		}
	}
	return lines.Err()
}

// Field returns the first line of a field, or "" if there is none. It does not keep s in memory.
func (s Stanza) Field(name string) string {
	_, rest, _ := strings.Cut(string(s), "\n"+name+":")
	value, _, _ := strings.Cut(rest, "\n")
	return strings.Clone(strings.TrimSpace(value))
}

// Lines returns the indented lines that continue a field.
func (s Stanza) Lines(name string) []string {
	_, rest, _ := strings.Cut(string(s), "\n"+name+":")
	var lines []string
	for _, line := range strings.Split(rest, "\n")[1:] {
		if !strings.HasPrefix(line, " ") && !strings.HasPrefix(line, "\t") {
			break
		}
		lines = append(lines, strings.Clone(strings.TrimSpace(line)))
	}
	return lines
}

// Packages returns the names in a field such as Depends, alternatives included, without versions.
func (s Stanza) Packages(field string) []string {
	names := strings.FieldsFunc(s.Field(field), func(r rune) bool { return r == ',' || r == '|' })
	for i, name := range names {
		name = strings.TrimSpace(name) + " "
		names[i] = name[:strings.IndexAny(name, " (:")]
	}
	return names
}
