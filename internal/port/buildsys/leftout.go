package buildsys

import (
	"path"
	"slices"
	"strings"

	"github.com/portyard/portyard/internal/base/tree"
	"github.com/portyard/portyard/internal/port/goproject"
	"github.com/portyard/portyard/protocol"
)

// LeftOut lists the folders of a project's own code that have a build which the recipe does not run.
// Outputs are the paths of what it made, from the source root.
func LeftOut(dir, name string, recipe protocol.Recipe, outputs []string) []string {
	source, built := tree.New(dir), path.Clean(recipe.Dir)
	var folders []string
	switch {
	case Of(recipe) == Go && len(goproject.Workspace(source, built)) == 0:
		for _, file := range source.Named("go.mod") {
			folders = append(folders, path.Dir(file))
		}
	case built != ".":
		for _, plan := range Plans(dir, name) {
			if !strings.HasPrefix(plan.Dir, built+"/") {
				folders = append(folders, path.Clean(plan.Dir))
			}
		}
	}
	slices.Sort(folders)
	return slices.DeleteFunc(slices.Compact(folders), func(folder string) bool {
		return folder == "." || strings.HasPrefix(built+"/", folder+"/") || slices.ContainsFunc(strings.Split(folder, "/"), isForDevelopers) ||
			slices.ContainsFunc(outputs, func(output string) bool { return strings.HasPrefix(output, folder+"/") }) ||
			slices.ContainsFunc(recipe.Steps, func(s protocol.Step) bool { return slices.Contains(strings.FieldsFunc(s.Command, endsPath), folder) })
	})
}

func endsPath(r rune) bool { return strings.ContainsRune(" \t\n'\";", r) }

// isForDevelopers reports whether a folder's name shows that it holds nothing to ship for Linux.
func isForDevelopers(name string) bool {
	return isSideFolder(name) || contributed.MatchString(name) || systemsOwn.MatchString(name+".") || strings.HasPrefix(name, "_") ||
		slices.Contains([]string{"tools", "hack", "internal", "e2e", "integration", "magefiles"}, name)
}
