package packagelists

import (
	"fmt"
	"strings"
)

// Severity says what a problem costs.
type Severity string

// The severities.
const (
	// Unreadable stops the whole list.
	Unreadable Severity = "error"
	// BadSource fails the jobs of one entry.
	BadSource Severity = "bad-source"
	Warning   Severity = "warning"
)

// Position is a line of a list. It is zero for a source that was given as an argument.
type Position struct {
	File string `json:"file,omitempty"`
	Line int    `json:"line,omitempty"`
}

// Problem is one thing wrong with a list.
type Problem struct {
	Position
	Severity Severity `json:"severity"`
	Package  string   `json:"package,omitempty"`
	Message  string   `json:"message"`
}

func (p Problem) String() string {
	text := p.Message
	if p.Package != "" {
		text = p.Package + ": " + text
	}
	if p.Severity == Warning {
		text = "warning: " + text
	}
	if p.File == "" {
		return text
	}
	return fmt.Sprintf("%s:%d: %s", p.File, p.Line, text)
}

// Error holds every problem of a list that cannot be used.
type Error struct{ Problems []Problem }

func (e *Error) Error() string {
	const shown = 20
	var lines []string
	for _, problem := range e.Problems {
		if problem.Severity == Unreadable {
			lines = append(lines, problem.String())
		}
	}
	if len(lines) > shown {
		lines = append(lines[:shown], fmt.Sprintf("and %d more, which `portyard list check` names", len(lines)-shown))
	}
	return strings.Join(lines, "\n")
}
