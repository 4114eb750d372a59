package buildsys

import (
	"path"
	"strings"

	"github.com/portyard/portyard/internal/base/shellword"
	"github.com/portyard/portyard/protocol"
)

// commandModules lists the programs in cmd that have a go.mod of their own, which ./... leaves out.
func commandModules(f Folder) (modules []string) {
	if !f.Has("go.mod") || f.Has("go.work") {
		return nil
	}
	folders := []string{"cmd"}
	for _, entry := range f.Tree.Entries(path.Join(f.Dir, "cmd")) {
		folders = append(folders, path.Join("cmd", entry.Name()))
	}
	for _, folder := range folders {
		if inner := (Folder{Tree: f.Tree, Dir: path.Join(f.Dir, folder)}); inner.Has("go.mod") {
			if _, packages := goScope(inner); packages.hasProgram() {
				modules = append(modules, folder)
			}
		}
	}
	return modules
}

// commandModulePlans builds a library's programs or, failing that, the library alone.
func commandModulePlans(library protocol.Recipe, modules []string) []protocol.Recipe {
	programs := library.Clone()
	programs.Steps = nil
	for _, folder := range modules {
		command := "go build -C " + shellword.Quote(folder) + ` -buildvcs=false -o "$PWD"/` + OutDir + "/bin/ ./..."
		programs.Steps = append(programs.Steps, step(protocol.PhaseBuild, command))
	}
	programs.Steps = append(programs.Steps, step(protocol.PhaseInstall, goInstall))
	library.Concessions = []string{"the programs in " + strings.Join(modules, ", ") + " are not built"}
	return []protocol.Recipe{programs, library}
}
