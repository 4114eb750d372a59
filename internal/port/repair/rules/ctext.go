package rules

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/portyard/portyard/internal/base/tree"
)

var commentOrLiteral = regexp.MustCompile(`(?s:/\*.*?\*/)|//.*|"(?:[^"\\\n]|\\(?s:.))*"|'(?:[^'\\\n]|\\.)'`)

// blankComments turns the comments of C or Go into spaces, line breaks too, and keeps every offset.
func blankComments(text string) string {
	return commentOrLiteral.ReplaceAllStringFunc(text, func(found string) string {
		if found[0] != '/' {
			return found
		}
		return strings.Repeat(" ", len(found))
	})
}

// blankLiterals blanks the insides of strings as well.
func blankLiterals(text string) string {
	return commentOrLiteral.ReplaceAllStringFunc(blankComments(text), func(found string) string {
		return found[:1] + strings.Repeat(" ", len(found)-2) + found[:1]
	})
}

// closingParen returns the offset of the parenthesis that closes the one at open, or -1.
func closingParen(code string, open int) int {
	depth := 0
	for i := open; i < len(code); i++ {
		switch code[i] {
		case '(':
			depth++
		case ')':
			if depth--; depth == 0 {
				return i
			}
		}
	}
	return -1
}

// splitOutside splits text at the separators that stand outside parentheses, strings and comments.
func splitOutside(text string, separator byte) []string {
	var parts []string
	text = blankComments(text)
	code, start := blankLiterals(text), 0
	for i := 0; i < len(code); i++ {
		switch code[i] {
		case '(':
			i = max(closingParen(code, i), i)
		case separator:
			parts, start = append(parts, oneLine(text[start:i])), i+1
		}
	}
	return append(parts, oneLine(text[start:]))
}

func lineAt(text string, offset int) int { return strings.Count(text[:offset], "\n") + 1 }

// replacement puts text in place of the bytes [start, end).
type replacement struct {
	start, end int
	text       string
}

// replaceAll makes replacements that do not overlap, in any order.
func replaceAll(text string, changes []replacement) string {
	changes = slices.SortedStableFunc(slices.Values(changes), func(a, b replacement) int { return cmp.Compare(a.start, b.start) })
	var out strings.Builder
	at := 0
	for _, change := range changes {
		if change.start >= at {
			out.WriteString(text[at:change.start] + change.text)
			at = change.end
		}
	}
	return out.String() + text[at:]
}

const isRISCV64 = "defined(__riscv) && __riscv_xlen == 64"

// onRISCV returns C text that chooses between two runs of whole lines.
func onRISCV(ours, original string) string {
	original = strings.TrimSuffix(original, "\n") + "\n"
	if strings.TrimSpace(ours) == "" {
		return "#if !defined(__riscv)\n" + original + "#endif\n"
	}
	return "#if defined(__riscv)\n" + strings.TrimSuffix(ours, "\n") + "\n#else\n" + original + "#endif\n"
}

var lineEnd = regexp.MustCompile(`(?:^|[^\\\r])\r?\n`)

// replaceOnRISCV makes replacements for RISC-V alone. Each changed line gets an #if, or the whole
// macro if it is part of one. Lines that riscv64 does not compile stay as they are.
func replaceOnRISCV(text string, changes []replacement) string {
	if len(changes) == 0 {
		return text
	}
	source, code := parseC(text), blankComments(text)
	changes = slices.DeleteFunc(slices.Clone(changes), func(c replacement) bool { return source.skips(lineAt(text, c.start)) })
	slices.SortStableFunc(changes, func(a, b replacement) int { return cmp.Compare(a.start, b.start) })
	var blocks []replacement
	for len(changes) > 0 {
		start := strings.LastIndexByte(code[:changes[0].start], '\n') + 1
		for start > 0 && strings.HasSuffix(strings.TrimSuffix(code[:start-1], "\r"), `\`) {
			start = strings.LastIndexByte(code[:start-1], '\n') + 1
		}
		var inside []replacement
		end := changes[0].start + 1
		for ; len(changes) > 0 && changes[0].start < end; changes = changes[1:] {
			c := changes[0]
			inside, end = append(inside, replacement{c.start - start, c.end - start, c.text}), len(text)
			if next := lineEnd.FindStringIndex(code[c.end:]); next != nil {
				end = c.end + next[1]
			}
		}
		blocks = append(blocks, replacement{start, end, onRISCV(replaceAll(text[start:end], inside), text[start:end])})
	}
	return replaceAll(text, blocks)
}

// replacements finds the pattern outside comments, and expands the template as regexp does.
func replacements(text string, pattern *regexp.Regexp, template string) []replacement {
	var found []replacement
	code := blankComments(text)
	for _, at := range pattern.FindAllStringSubmatchIndex(code, -1) {
		found = append(found, replacement{at[0], at[1], string(pattern.ExpandString(nil, template, code, at))})
	}
	return found
}

// findCode returns the matches of a pattern in the project's C and C++ that riscv64 may compile.
// Tests, examples and comments are left out.
func (b *failedBuild) findCode(pattern *regexp.Regexp) []site {
	var found []site
	for _, name := range b.tree.Files() {
		if !tree.IsC(name) || tree.IsSideFile(name) {
			continue
		}
		text := b.tree.Read(name)
		if !pattern.MatchString(text) {
			continue
		}
		source := parseC(text)
		for _, at := range pattern.FindAllStringIndex(blankComments(text), 100) {
			if line := lineAt(text, at[0]); !source.skips(line) {
				found = append(found, site{name, line, text[at[0]:at[1]]})
			}
		}
	}
	return found
}
