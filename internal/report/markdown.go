package report

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/portyard/portyard/internal/base/plain"
)

// page builds a Markdown document. Its methods take Markdown: pass untrusted text through text or
// code first. Only block takes any text.
type page struct{ strings.Builder }

func (p *page) para(format string, args ...any) { fmt.Fprintf(p, format+"\n\n", args...) }

func (p *page) bullets(items ...string) {
	if len(items) > 0 {
		p.para("- %s", strings.Join(items, "\n- "))
	}
}

func (p *page) table(header []string, rows [][]string) {
	p.WriteString("| " + strings.Join(header, " | ") + " |\n|" + strings.Repeat("---|", len(header)) + "\n")
	for _, row := range rows {
		for _, cell := range row {
			p.WriteString("| " + strings.ReplaceAll(cell, "|", `\|`) + " ")
		}
		p.WriteString("|\n")
	}
	p.WriteString("\n")
}

func (p *page) block(language, content string) {
	fence := ticksAround(content, 3)
	p.para("%s%s\n%s\n%s", fence, language, strings.TrimRight(plain.Text(content), "\n"), fence)
}

func (p *page) bytes() []byte { return []byte(strings.TrimRight(p.String(), "\n") + "\n") }

// ticksAround returns a run of backticks that is longer than any in content.
func ticksAround(content string, least int) string {
	run := 0
	for _, r := range content {
		if run++; r != '`' {
			run = 0
		}
		least = max(least, run+1)
	}
	return strings.Repeat("`", least)
}

var markup = strings.NewReplacer(`\`, `\\`, "`", "\\`", "*", `\*`, "[", `\[`, "]", `\]`, "<", "&lt;", "&", "&amp;")

// text makes one line of Markdown that shows as it was written.
func text(untrusted string) string {
	line := markup.Replace(plain.Line(untrusted))
	if strings.HasPrefix(line, "#") || strings.HasPrefix(line, "~~~") {
		return `\` + line
	}
	return line
}

func code(untrusted string) string {
	line := plain.Line(untrusted)
	if line == "" {
		return "none"
	}
	ticks := ticksAround(line, 1)
	if len(ticks) > 1 {
		line = " " + line + " "
	}
	return ticks + line + ticks
}

func field(label, value string) string { return "**" + label + "**: " + value }

func each[T, U any](items []T, convert func(T) U) []U {
	converted := make([]U, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

func first[T any](items []T, limit int) []T { return items[:min(len(items), limit)] }

func last[T any](items []T, limit int) []T { return items[max(0, len(items)-limit):] }

// list keeps an empty list from becoming JSON's null.
func list[T any](items []T) []T { return append([]T{}, items...) }

// orNull makes a zero value JSON's null.
func orNull[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}

// Indented writes a document as the JSON of an output file.
func Indented(document any) ([]byte, error) {
	var buffer bytes.Buffer
	encoder := json.NewEncoder(&buffer)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(document)
	return buffer.Bytes(), err
}
