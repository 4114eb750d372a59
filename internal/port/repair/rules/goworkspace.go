package rules

import (
	"path"

	"github.com/portyard/portyard/internal/port/goproject"
)

var brokenWorkspace = anyOf(`listed in go\.work`, `not one of the workspace modules`)

// goWorkspace builds the module by itself, where go.work names folders that only its author has.
func goWorkspace(b *failedBuild) []*draft {
	if !brokenWorkspace.MatchString(b.Output) || !b.tree.Has(b.inDir("go.mod")) {
		return nil
	}
	return b.draft("Build the module without go.work").setEnv("GOWORK", "off").
		concede("go.work is not used, so the modules that it lists come as go.mod has them").only()
}

// workspace returns the modules of the go.work in force, relative to the recipe's folder.
func (b *failedBuild) workspace() []string {
	if b.Recipe.Env["GOWORK"] == "off" {
		return nil
	}
	return goproject.Workspace(b.tree, path.Clean(b.Recipe.Dir))
}

// goModuleFiles returns the paths of a file, such as go.mod, in each module that is built.
func (b *failedBuild) goModuleFiles(name string) []string {
	names := []string{b.inDir(name)}
	for _, folder := range b.workspace() {
		names = addNew(names, b.inDir(path.Join(folder, name)))
	}
	return names
}

// goReplace starts the command that replaces a module for the whole build.
func (b *failedBuild) goReplace() string {
	if len(b.workspace()) > 0 {
		return "go work edit -replace "
	}
	return "go mod edit -replace "
}
