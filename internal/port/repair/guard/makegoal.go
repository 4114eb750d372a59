package guard

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/portyard/portyard/internal/base/tree"
)

var (
	// firstRule skips special targets and patterns. An include may hold an earlier rule, so it ends the search.
	firstRule    = regexp.MustCompile(`(?m)^(?:-?include\s|([\w$][^\s:=%#]*)[^\n:=%#]*::?([^=\n].*|)$(\n\t)?)`)
	defaultGoal  = regexp.MustCompile(`(?m)^\.DEFAULT_GOAL\s*:?=\s*(\S+)`)
	makeVariable = regexp.MustCompile(`\$[({](\w+)[)}]`)
)

func inDir(dir, name string) string { return path.Join(".", dir, name) }

func makefileIn(source *tree.Tree, dir string) string {
	text := cmp.Or(source.Read(inDir(dir, "GNUmakefile")), source.Read(inDir(dir, "makefile")), source.Read(inDir(dir, "Makefile")))
	return strings.NewReplacer("\\\r\n", " ", "\\\n", " ", "\r", "").Replace(text)
}

// namesDefaultGoal reports whether c asks make by name for what it would build unasked.
func (c placed) namesDefaultGoal(source *tree.Tree) bool {
	if source == nil || !c.is("make") || slices.Contains(c.args, "-f") {
		return false
	}
	text := makefileIn(source, c.dir)
	named := func(targets string) bool {
		wanted := strings.Fields(expand(targets, text))
		return len(wanted) > 0 && len(minus(wanted, c.args)) == 0
	}
	if goal := defaultGoal.FindStringSubmatch(text); goal != nil {
		return named(goal[1])
	}
	rule := firstRule.FindStringSubmatch(text)
	// A rule without commands only stands for its prerequisites.
	return rule != nil && (named(rule[1]) || rule[3] == "" && named(rule[2]))
}

// expand replaces the variables that a makefile sets once, and leaves the others.
func expand(words, makefile string) string {
	return makeVariable.ReplaceAllStringFunc(words, func(reference string) string {
		assignment := regexp.MustCompile(`(?m)^\s*` + reference[2:len(reference)-1] + `\s*[:?+]?=([^#\n]*)`)
		if values := assignment.FindAllStringSubmatch(makefile, 2); len(values) == 1 {
			return values[0][1]
		}
		return reference
	})
}
