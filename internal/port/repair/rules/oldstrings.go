package rules

import (
	"regexp"
	"slices"
	"strings"
)

var (
	openString = regexp.MustCompile(`error: missing terminating " character`)
	// oldLiteral is commentOrLiteral as GCC read it before release 3.3, when a string could span lines.
	oldLiteral = regexp.MustCompile(`(?s:/\*.*?\*/)|//.*|'(?:[^'\\\n]|\\.)'|"(?:[^"\\]|\\(?s:.))*"`)
	lineBreak  = regexp.MustCompile(`\\\r?\n|\\.|\r?\n`)
)

// multilineStrings writes out the line breaks that old compilers took as part of a string.
func multilineStrings(b *failedBuild) []*draft {
	d := b.draft("Escape the line breaks in strings").because("Compilers no longer let a string span lines.")
	sites := b.sites(openString)
	for _, file := range filesOf(sites) {
		d.edit(file, func(text string) string {
			var changes []replacement
			for _, at := range oldLiteral.FindAllStringIndex(text, -1) {
				literal := text[at[0]:at[1]]
				if literal[0] == '"' && strings.Contains(literal, "\n") &&
					slices.ContainsFunc(sites, func(s site) bool { return s.file == file && s.line == lineAt(text, at[0]) }) {
					changes = append(changes, replacement{at[0], at[1], lineBreak.ReplaceAllStringFunc(literal, escapeBreak)})
				}
			}
			return replaceAll(text, changes)
		})
	}
	return d.only()
}

func escapeBreak(found string) string {
	if found[0] == '\\' {
		return found
	}
	return `\n\` + found
}
