package rules

import (
	"cmp"
	"path"
	"regexp"
)

var missingSeparator = regexp.MustCompile(`(?m)^(\S+):\d+: \*\*\* missing separator`)

// refusedLines are lines that make once let pass, and their mends.
var refusedLines = []struct {
	pattern *regexp.Regexp
	mend    string
}{
	{regexp.MustCompile(`(?m)^dnl `), "# "},
	{regexp.MustCompile(`(?m)^( *(?:else +)?ifn?eq)\(`), "$1 ("},
}

// makeSyntax mends the makefile that make refuses, or its template.
func makeSyntax(b *failedBuild) []*draft {
	cited := captures(missingSeparator, b.Failure.Message)
	if len(cited) == 0 {
		return nil
	}
	d := b.draft("Mend the lines that make refuses").because("Today's make does not take them.").guess()
	name := path.Join(cmp.Or(b.failedSourceFolder(), b.Recipe.Dir), cited[0])
	for _, file := range []string{name, name + ".in", name + ".am"} {
		if !b.tree.Has(file) {
			continue
		}
		return d.edit(file, func(text string) string {
			for _, line := range refusedLines {
				text = line.pattern.ReplaceAllString(text, line.mend)
			}
			return text
		}).only()
	}
	return nil
}
