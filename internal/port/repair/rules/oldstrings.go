package rules

import (
	"path"
	"regexp"
	"slices"
	"strconv"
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

var (
	joinedName = regexp.MustCompile(`error: expected .* before (?:string constant|'__(?:PRETTY_)?FUNCTION__')`)
	// nameBesideString is a function's name next to a string, which was a literal before GCC 3.4.
	nameBesideString = regexp.MustCompile(`("\s*)__(?:PRETTY_)?FUNCTION__|__(?:PRETTY_)?FUNCTION__(\s*")`)
	inFunction       = regexp.MustCompile(`: In (?:\w+ )*function '(?:[^'(]*[ :*&])?(\w+)['(]`)
)

// functionNames writes out __FUNCTION__ where it is joined to a string, outside macros.
func functionNames(b *failedBuild) []*draft {
	d := b.draft("Write out the function names that are joined to strings").because("__FUNCTION__ is no longer a string literal.")
	return d.editSites(b.sites(joinedName), func(source *cSource, at int, s site) {
		cited := regexp.MustCompile(regexp.QuoteMeta(path.Base(s.file)) + `:` + strconv.Itoa(s.line) + `:\d+: error`).FindStringIndex(b.Output)
		if cited == nil || strings.HasPrefix(strings.TrimSpace(source.lines[at]), "#") || strings.HasSuffix(strings.TrimSpace(source.lines[at]), `\`) {
			return
		}
		if functions := inFunction.FindAllStringSubmatch(b.Output[:cited[0]], -1); len(functions) > 0 {
			source.lines[at] = nameBesideString.ReplaceAllString(source.lines[at], `${1}"`+functions[len(functions)-1][1]+`"${2}`)
		}
	}).only()
}
