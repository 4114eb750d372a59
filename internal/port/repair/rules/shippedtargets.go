package rules

import (
	"cmp"
	"path"
	"regexp"
	"slices"
)

var (
	absentPrerequisite = regexp.MustCompile(`\*\*\* No rule to make target '([^'\s]+)', needed by '([^'\s]+)'`)
	compiledFile       = regexp.MustCompile(`\.(?:o|lo|a|la|so)$|^[^.]*$`)
)

// shippedTarget is for an archive that has a generated file, and not all that it was made from.
func shippedTarget(b *failedBuild) []*draft {
	absent := absentPrerequisite.FindStringSubmatch(b.Failure.Message)
	if absent == nil || b.system().Generator || compiledFile.MatchString(path.Base(absent[2])) {
		return nil
	}
	folder := cmp.Or(b.failedSourceFolder(), b.inDir("."))
	target := path.Join(folder, absent[2])
	makefiles := []string{"Makefile.in", "Makefile.am", "GNUmakefile", "Makefile"}
	if slices.ContainsFunc(b.Recipe.Steps, isAutoreconf) {
		makefiles[0], makefiles[1] = makefiles[1], makefiles[0]
	}
	at := slices.IndexFunc(makefiles, func(name string) bool { return b.tree.Has(path.Join(folder, name)) })
	if at < 0 || !b.tree.Has(target) {
		return nil
	}
	listed := regexp.MustCompile(`(?m)^(` + regexp.QuoteMeta(absent[2]) + `[ \t]*:(?:.*[ \t])?)` + regexp.QuoteMeta(absent[1]) + `(\s)`)
	return b.draft("Use the shipped %s", target).because("The source lacks "+absent[1]+", from which it was made.").guess().
		concede("%s is used as shipped, since the source lacks %s", target, absent[1]).
		edit(path.Join(folder, makefiles[at]), func(text string) string { return listed.ReplaceAllString(text, "$1$2") }).only()
}
