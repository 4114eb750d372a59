package rules

import (
	"regexp"
	"slices"
	"strings"
)

const machineOption = `s?sse[0-9]*|avx[a-z0-9]*|mmx|simd|asm|assembl(?:y|er)|x86|x87|fpu|fpinit|jit|dynarec|cpuid|(?:rd)?tsc|intrin[a-z]*|aesni`

var (
	// optOut and optIn match the words of a project's macro that turns code for one machine off or on.
	optOut = regexp.MustCompile(`_(?:no|disabled?|without)_?(?:[a-z0-9]+_)*(?:` + machineOption + `)_|_(?:` + machineOption + `)_disabled?_|` +
		`_(?:portable|generic|scalar|interpreter|pure_?c)_`)
	optIn      = regexp.MustCompile(`_(?:use|with|want|have|enable)?(?:` + machineOption + `)_`)
	identifier = regexp.MustCompile(`\b[A-Za-z_]\w*`)
)

// portableDefine uses a macro that the project has for doing without the code that failed: it
// defines one such as NO_JIT, or leaves out one such as USE_SSE that the build passes.
func portableDefine(b *failedBuild) []*draft {
	var drafts []*draft
	var seen []string
	for _, s := range first(b.sites(archError), 10) {
		for _, macro := range macrosAround(parseC(b.tree.Read(s.file)), s.line) {
			words := splitWords(macro.name)
			switch {
			case slices.Contains(seen, macro.name):
			case !macro.defined && optOut.MatchString(words):
				drafts = append(drafts, b.draft("Build with -D%s", macro.name).flags("-D"+macro.name).concede("built with -D%s", macro.name).guess())
			case macro.defined && optIn.MatchString(words) && !optOut.MatchString(words) && b.passesMacro(macro.name):
				drafts = append(drafts, b.draft("Build without -D%s", macro.name).drop("-D"+macro.name, "-D"+macro.name+"=*").guess())
			}
			seen = append(seen, macro.name)
		}
	}
	return first(drafts, 3)
}

func (b *failedBuild) passesMacro(name string) bool {
	return strings.Contains(b.Output, "-D"+name) || len(b.grep(isBuildScript, "-D"+name)) > 0
}

// macroState is what a macro must be for a line to be compiled.
type macroState struct {
	name    string
	defined bool
}

// macrosAround lists the project's macros whose other state would keep the compiler from a line.
func macrosAround(source *cSource, line int) (found []macroState) {
	for _, chain := range source.chains {
		at := slices.IndexFunc(chain, func(b branch) bool { return b.holds(line) })
		for i, b := range chain[:at+1] {
			for _, name := range identifier.FindAllString(b.condition, -1) {
				if name == "defined" || riscv64.defines(name) != maybe {
					continue
				}
				for _, defined := range []bool{true, false} {
					other := map[bool]string{true: "0", false: "1"}[defined]
					value := riscv64.holds(regexp.MustCompile(`(?:\bdefined\s+)?\b`+name+`\b`).ReplaceAllString(b.condition, other))
					if i == at && value == never || i < at && value == always {
						found = append(found, macroState{name, defined})
					}
				}
			}
		}
	}
	return found
}
