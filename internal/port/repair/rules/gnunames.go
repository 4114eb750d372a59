package rules

import (
	"regexp"
	"strings"

	"github.com/portyard/portyard/internal/base/tree"
)

var (
	unknownCName = anyOf(`error: '(\w+)' undeclared`, `error: unknown type name '(\w+)'`, `error: .*(?:undefined|incomplete) type '(?:const )?struct (\w+)'`)
	unsizedValue = regexp.MustCompile(`error: (?:storage size of|field) '\w+' (?:isn't known|has incomplete type)\n.*\bstruct\s+(\w+)`)
	systemHeader = regexp.MustCompile(`(?m)^\s*#\s*include\s*<([\w./-]+\.h)>`)
)

// gnuNamesScript prints those of $names that the headers in its arguments have only for GNU programs.
const gnuNamesScript = `for header; do
  if echo "#include <$header>" | cc -E - >/dev/null 2>&1; then echo "#include <$header>"; fi
done >/tmp/headers.c
cc -E -dD /tmp/headers.c >/tmp/plain.i 2>/dev/null || true
cc -E -dD -D_GNU_SOURCE /tmp/headers.c >/tmp/gnu.i 2>/dev/null || true
for name in $names; do
  if [ "$(grep -cw "$name" /tmp/gnu.i)" -gt "$(grep -cw "$name" /tmp/plain.i)" ]; then echo "GNU $name"; fi
done`

var gnuName = regexp.MustCompile(`(?m)^GNU (\w+)$`)

// gnuNames is for a type or a constant that the C library shows only on request. The request also
// changes some functions, so it is not made on a mere guess.
func gnuNames(b *failedBuild) []*draft {
	names := first(addNew(captures(unknownCName, b.errors), captures(unsizedValue, b.Output)...), 20)
	if len(names) == 0 || strings.Contains(strings.Join(b.Recipe.Compiler.C, " "), "-D_GNU_SOURCE") {
		return nil
	}
	var headers []string
	for _, file := range addNew(filesOf(b.sites(anyOf(`error: `))), b.grep(tree.IsC, "include")...) {
		headers = addNew(headers, captures(systemHeader, b.tree.Read(file))...)
	}
	scratch, _ := b.try(b.Recipe, "names='"+strings.Join(names, " ")+"'\nset -- "+strings.Join(first(headers, 150), " ")+"\n"+gnuNamesScript)
	found := captures(gnuName, scratch.Output)
	if len(found) == 0 {
		return nil
	}
	return b.draft("Ask the C library for %s", strings.Join(found, ", ")).cFlags("-D_GNU_SOURCE=").guess().only()
}
