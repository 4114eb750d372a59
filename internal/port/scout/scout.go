// Package scout reads a source tree before it is built: what it needs, what it makes, and where it
// depends on the architecture.
package scout

import (
	"cmp"
	"maps"
	"path"
	"slices"

	"github.com/portyard/portyard/internal/base/tree"
	"github.com/portyard/portyard/internal/port/buildsys"
	"github.com/portyard/portyard/protocol"
)

// Survey reads the tree in dir as the recipe would build it. It runs nothing.
func Survey(dir string, recipe protocol.Recipe) protocol.Survey {
	source := tree.New(dir)
	found := buildsys.Declared(source, recipe)
	needs := found.Dependencies[:min(len(found.Dependencies), maxDependencies)]
	if buildsys.Of(recipe).CompilesC() {
		needs = slices.Concat(needs, generatorsNeeded(source))
	}
	return protocol.Survey{
		BuildSystem:  recipe.BuildSystem,
		Language:     language(source),
		Dependencies: slices.Concat(needs, listed(source)),
		Outputs:      found.Outputs[:min(len(found.Outputs), maxOutputs)],
		Findings:     findings(source),
	}
}

var languages = map[string]string{
	".c": "c", ".cc": "c++", ".cpp": "c++", ".cxx": "c++", ".C": "c++", ".go": "go", ".rs": "rust", ".f": "fortran", ".f90": "fortran", ".py": "python",
}

func language(source *tree.Tree) string {
	counts := map[string]int{}
	for _, name := range source.Files() {
		if language, ok := languages[path.Ext(name)]; ok {
			counts[language]++
		}
	}
	if len(counts) == 0 {
		return ""
	}
	return slices.MaxFunc(slices.Sorted(maps.Keys(counts)), func(a, b string) int { return cmp.Compare(counts[a], counts[b]) })
}
