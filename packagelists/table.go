package packagelists

import (
	"encoding/csv"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/portyard/portyard/protocol"
)

// maxTitleRows is how far down a header row may stand.
const maxTitleRows = 30

// readTable reads CSV or TSV, and reports false if the text has no header row with a url column.
func (b *builder) readTable(text string) bool {
	skipped := 0
	for line := range strings.Lines(text) {
		for _, separator := range ",\t;|" {
			headings, _ := newTableReader(line, separator).Read()
			if isHeader(headings, skipped == 0 || strings.HasSuffix(strings.ToLower(b.file), "sv")) {
				b.readRows(newTableReader(text, separator), skipped)
				return true
			}
		}
		if skipped++; skipped > maxTitleRows {
			break
		}
		text = text[len(line):]
	}
	return false
}

// isHeader is wary of a lone word, which in plain text may be a comment or a folder.
func isHeader(headings []string, mayBeAlone bool) bool {
	known := 0
	for _, heading := range headings {
		if fieldName(heading) != "" {
			known++
		}
	}
	if known < 2 {
		isURL := func(h string) bool { return strings.EqualFold(trim(h), "url") }
		return mayBeAlone && slices.ContainsFunc(headings, isURL) && !strings.HasPrefix(headings[0], "#")
	}
	return slices.ContainsFunc(headings, func(h string) bool { return fieldName(h) == "url" })
}

func newTableReader(text string, separator rune) *csv.Reader {
	reader := csv.NewReader(strings.NewReader(text))
	reader.Comma, reader.FieldsPerRecord = separator, -1
	// With tabs, trimming would swallow empty cells.
	reader.TrimLeadingSpace = separator != '\t'
	return reader
}

func (b *builder) readRows(reader *csv.Reader, skipped int) {
	headings, err := reader.Read()
	if err != nil {
		b.fail(skipped+1, "the header row's quotes do not match")
		return
	}
	columns := b.readHeader(headings, skipped+1)
	reader.Comment = '#'
	for {
		cells, err := reader.Read()
		if malformed, ok := errors.AsType[*csv.ParseError](err); ok {
			b.fail(skipped+malformed.StartLine, `%v: put the whole cell in quotes, and double each " inside it`, malformed.Err)
			continue
		} else if errors.Is(err, io.EOF) {
			return
		}
		line, _ := reader.FieldPos(0)
		line += skipped
		// Joined exports repeat their header.
		if slices.Equal(cells, headings) {
			continue
		}
		var fields []field
		for i, cell := range cells {
			switch {
			case trim(cell) == "":
			case i >= len(columns):
				b.fail(line, "the row has more cells than the header: quote a cell that holds %q", reader.Comma)
			case columns[i] != "":
				fields = append(fields, field{columns[i], line, textValue(cell)})
			}
		}
		if len(fields) > 0 {
			b.addEntry(protocol.Package{}, line, fields)
		}
	}
}

// readHeader returns each column's field. A heading that is a field's own name beats an alias.
func (b *builder) readHeader(headings []string, line int) []string {
	columns := make([]string, len(headings))
	for i, heading := range headings {
		name := fieldName(heading)
		exact := func(h string) bool { return strings.EqualFold(trim(h), name) }
		switch {
		case trim(heading) == "":
		case name == "" || !exact(heading) && slices.ContainsFunc(headings, exact):
			b.warn(line, "unknown column %q is ignored", heading)
		case slices.Contains(columns, name):
			b.fail(line, "two columns give the %s: keep one", name)
		default:
			columns[i] = name
		}
	}
	return columns
}
