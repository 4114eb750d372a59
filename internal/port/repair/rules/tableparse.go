package rules

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/portyard/portyard/internal/base/tree"
)

// arm is one case of an if or case statement in a build script: its header is the bytes
// [start, bodyStart), and its body runs up to end.
type arm struct {
	start, bodyStart, end int
	// otherwise marks an else, or the pattern *.
	otherwise bool
}

// choice is an if or case statement.
type choice struct {
	language *scriptLanguage
	arms     []arm
}

// scriptLanguage says how a build script writes a choice.
type scriptLanguage struct {
	// keyword matches a header from the start of its line. Its groups are if, else-if, else and end.
	keyword *regexp.Regexp
	// opening matches the keyword of a first or later arm, which first and later stand for.
	opening      *regexp.Regexp
	first, later string
	// negate returns the opposite of a header that tests for "not", or the header itself.
	negate func(header string) string
}

var (
	makeLanguage = &scriptLanguage{
		keyword: regexp.MustCompile(`(?m)^[ \t]*(?:(ifn?(?:eq|def))|(else[ \t]+ifn?(?:eq|def))|(else)|(endif))\b(?:.*\\\n)*.*\n?`),
		opening: regexp.MustCompile(`(?:else[ \t]+)?if`), first: "if", later: "else if", negate: negateMake,
	}
	cmakeLanguage = &scriptLanguage{
		keyword: regexp.MustCompile(`(?im)^[ \t]*(?:(if)|(elseif)|(else)|(endif))[ \t]*\((?:"[^"]*"|[^()"]|\((?:"[^"]*"|[^()"])*\))*\).*\n?`),
		opening: regexp.MustCompile(`(?i)(?:else)?if`), first: "if", later: "elseif", negate: strings.NewReplacer("NOT ", "", "NOT(", "(").Replace,
	}
	mesonLanguage = &scriptLanguage{
		keyword: regexp.MustCompile(`(?m)^[ \t]*(?:(if)|(elif)|(else)|(endif))\b.*\n?`),
		opening: regexp.MustCompile(`(?:el)?if`), first: "if", later: "elif", negate: strings.NewReplacer("!=", "==", " not ", " ").Replace,
	}
	shellIf = &scriptLanguage{
		opening: regexp.MustCompile(`(?:el)?if`), first: "if", later: "elif", negate: strings.NewReplacer("!=", "=", " ! ", " ").Replace,
	}
	shellCase = &scriptLanguage{opening: regexp.MustCompile(`^`), negate: func(header string) string { return header }}

	emptyMatch = regexp.MustCompile(`eq\s*\(\s*,\s*\$\((?:filter|findstring) |\$\((?:filter|findstring) .*,\s*\)\s*$`)
)

func negateMake(header string) string {
	// ifeq ($(filter ...),) holds when the filter finds nothing.
	if emptyMatch.MatchString(header) {
		return strings.Replace(header, "ifeq", "ifneq", 1)
	}
	return strings.Replace(header, "ifneq", "ifeq", 1)
}

var (
	shellScript    = regexp.MustCompile(`(?i)^(?:configure(?:\.ac|\.in)?|.*\.(?:ba)?sh)$`)
	generatedTools = regexp.MustCompile(`^(?:config\.(?:guess|sub|rpath)|ltmain\.sh|libtool|Makefile\.am)$`)
)

// choicesIn returns the choices of a build script, or none for another file.
func choicesIn(name, text string) []choice {
	switch base := path.Base(name); {
	case generatedTools.MatchString(base):
		return nil
	case tree.IsCMake(name):
		return cmakeLanguage.choices(text)
	case base == "meson.build":
		return mesonLanguage.choices(text)
	case tree.IsMakefile(name):
		return makeLanguage.choices(text)
	case strings.HasPrefix(base, "configure."):
		return shellChoices(blankM4(text))
	case shellScript.MatchString(base) || strings.HasPrefix(text, "#!"):
		return shellChoices(text)
	}
	return nil
}

func (l *scriptLanguage) choices(text string) (found []choice) {
	const opens, otherwise, closes = 2, 6, 8 // offsets of keyword's groups
	var open [][]arm
	for _, at := range l.keyword.FindAllStringSubmatchIndex(text, -1) {
		next := arm{start: at[0], bodyStart: at[1], otherwise: at[otherwise] >= 0}
		if at[opens] >= 0 {
			open = append(open, []arm{next})
			continue
		}
		if len(open) == 0 {
			continue
		}
		arms := &open[len(open)-1]
		(*arms)[len(*arms)-1].end = at[0]
		if at[closes] >= 0 {
			found, open = append(found, choice{l, *arms}), open[:len(open)-1]
		} else {
			*arms = append(*arms, next)
		}
	}
	return found
}

func shellChoices(text string) (found []choice) {
	file, err := syntax.NewParser().Parse(strings.NewReader(text), "")
	if err != nil {
		return nil
	}
	offset := func(at syntax.Pos) int { return int(at.Offset()) }
	later := map[*syntax.IfClause]bool{}
	syntax.Walk(file, func(node syntax.Node) bool {
		var arms []arm
		switch node := node.(type) {
		case *syntax.IfClause:
			for clause := node; clause != nil && !later[node]; clause = clause.Else {
				next := arm{start: offset(clause.Position), end: offset(clause.FiPos), otherwise: !clause.ThenPos.IsValid()}
				if next.bodyStart = offset(clause.ThenPos) + len("then"); next.otherwise {
					next.bodyStart = next.start + len("else")
				}
				if clause.Else != nil {
					next.end, later[clause.Else] = offset(clause.Else.Position), true
				}
				arms = append(arms, next)
			}
			found = append(found, choice{shellIf, arms})
		case *syntax.CaseClause:
			for _, item := range node.Items {
				patterns := offset(item.Patterns[len(item.Patterns)-1].End())
				next := arm{start: offset(item.Pos()), bodyStart: patterns + strings.IndexByte(text[patterns:], ')') + 1, end: offset(node.Esac)}
				if item.OpPos.IsValid() {
					next.end = offset(item.OpPos) + len(item.Op.String())
				}
				next.otherwise = slices.ContainsFunc(item.Patterns, func(word *syntax.Word) bool { return word.Lit() == "*" })
				arms = append(arms, next)
			}
			found = append(found, choice{shellCase, arms})
		}
		return true
	})
	return slices.DeleteFunc(found, func(c choice) bool { return len(c.arms) == 0 })
}

var (
	m4Call    = regexp.MustCompile(`\b(?:[A-Z][A-Z0-9]*|m4)_\w+\(`)
	m4Comment = regexp.MustCompile(`\bdnl\b.*`)
)

// blankM4 makes configure.ac a shell script with the same offsets, in which each macro call is one word.
func blankM4(text string) string {
	blanked := []byte(m4Comment.ReplaceAllStringFunc(text, func(comment string) string { return strings.Repeat(" ", len(comment)) }))
	code := string(blanked)
	for _, at := range m4Call.FindAllStringIndex(code, -1) {
		quotes, depth := 0, 0
		for i := at[1] - 1; i < len(code) && blanked[at[1]-1] == '(' || depth > 0 && i < len(code); i++ {
			switch c := code[i]; {
			case c == '[':
				quotes++
			case c == ']':
				quotes--
			case c == '(' && quotes == 0:
				depth++
			case c == ')' && quotes == 0:
				depth--
			}
			blanked[i] = '_'
		}
	}
	return string(blanked)
}
