package rules

import (
	"regexp"

	"github.com/portyard/portyard/internal/base/tree"
)

// toolChanges are the uses of a tool that its current release refuses, and the text that does the same today.
// Only files that hold the clue are edited.
var toolChanges = []struct {
	symptom *regexp.Regexp
	clue    string
	old     *regexp.Regexp
	with    string
}{
	// A table of kernels gives today's the case of the last one that it knows.
	{anyOf(`(?i)(?:unsupported|unknown|unrecognized).*\bLinux[.-]\d+\.`), "uname -r",
		regexp.MustCompile(`(?s)^(.*\n[ \t]*Linux[.-])(?:\d|\[[\d-]+\])\.?\*\)`), "$1*)"},
	{anyOf(`^tar: --exclude .* has no effect`), "--exclude",
		regexp.MustCompile(`(?m)((?:\btar|\$[({]TAR[)}]))( +-.*?)((?: +--exclude[= ] *\S+)+)$`), "$1$3$2"},
	{anyOf(`ar: libdeps specified more than once`), "ar ",
		regexp.MustCompile(`(\bar +-?)(?:([cqrsuv]+)l([cqrsuv]*)|l([cqrsuv]+))\b`), "$1$2$3$4"},
	// Autoconf 2.13 turns each line of its header into a flag.
	{anyOf(`#ifdef\\ __cplusplus`), "conftest.defs", regexp.MustCompile(`(?m)^(cat > conftest\.defs <<\\EOF\n)s%`), "$1/^#define/!d\ns%"},
	{anyOf(`^find: invalid mode '\+`), "-perm +", regexp.MustCompile(`-perm \+([0-7]+)\b`), "-perm /$1"},
	{anyOf(`^Can't use 'defined\([@%]`), "defined", regexp.MustCompile(`\bdefined *(?:\( *([@%][\w:$]+) *\)|([@%][\w:$]+))`), "scalar($1$2)"},
}

// oldTools mends the build's scripts and makefiles.
func oldTools(b *failedBuild) []*draft {
	d := b.draft("Follow the changes in the build's tools").because("Their current releases refuse the old form.").guess()
	for _, change := range toolChanges {
		if !change.symptom.MatchString(b.Output) {
			continue
		}
		for _, name := range b.grep(func(name string) bool { return !tree.IsC(name) }, change.clue) {
			d.edit(name, func(text string) string { return change.old.ReplaceAllString(text, change.with) })
		}
	}
	return d.only()
}
