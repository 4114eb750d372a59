package guard

import (
	"regexp"
	"slices"
	"strings"

	"github.com/bluekeyes/go-gitdiff/gitdiff"
)

// hunk is a passage before and after a change.
type hunk struct {
	// heading is the enclosing function, where the diff names one.
	heading       string
	before, after string
}

func hunkOf(fragment *gitdiff.TextFragment) hunk {
	var before, after strings.Builder
	for _, line := range fragment.Lines {
		if line.Old() {
			before.WriteString(line.Line)
		}
		if line.New() {
			after.WriteString(line.Line)
		}
	}
	return hunk{fragment.Comment, before.String(), after.String()}
}

// lexeme matches comments, and the literals inside which comments and statements do not end.
var lexeme = regexp.MustCompile(`(?s)"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)'|/\*.*?(?:\*/|$)|//[^\n]*|[{};]`)

var emptyLoop = regexp.MustCompile(`\bdo\s*\{\s*\}\s*while\s*\(\s*0\s*\)`)

// insideComment matches a line of a comment that began above the hunk.
var insideComment = regexp.MustCompile(`^\*(\s|/|$)`)

// statements splits code of the C family into statements, directives and braces, without comments.
func statements(code string) []string {
	code = emptyLoop.ReplaceAllString(strings.ReplaceAll(code, "\\\n", " "), "")
	code = lexeme.ReplaceAllStringFunc(code, func(found string) string {
		switch {
		case strings.HasPrefix(found, "//go:"):
			return found
		case found[0] == '/':
			return " "
		case found == ";":
			return "\n"
		case found == "{" || found == "}":
			return "\n" + found + "\n"
		}
		return found
	})
	var found []string
	for line := range strings.Lines(code) {
		if line = strings.Join(strings.Fields(line), " "); line != "" && !insideComment.MatchString(line) {
			found = append(found, line)
		}
	}
	return found
}

// minus returns these without one occurrence of each of those.
func minus(these, those []string) []string {
	counts := map[string]int{}
	for _, text := range those {
		counts[text]++
	}
	return slices.DeleteFunc(slices.Clone(these), func(text string) bool {
		counts[text]--
		return counts[text] >= 0
	})
}

func except(pattern *regexp.Regexp, texts []string) []string {
	return slices.DeleteFunc(slices.Clone(texts), pattern.MatchString)
}

func only(pattern *regexp.Regexp, texts []string) []string {
	return slices.DeleteFunc(slices.Clone(texts), func(text string) bool { return !pattern.MatchString(text) })
}
