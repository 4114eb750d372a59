package buildsys

import (
	"path"

	"github.com/portyard/portyard/internal/base/shellword"
	"github.com/portyard/portyard/protocol"
)

// commandModules lists the programs in cmd or cli that have a go.mod of their own, which ./... leaves out.
func commandModules(f Folder) (modules []string) {
	if !f.Has("go.mod") || f.Has("go.work") {
		return nil
	}
	var folders []string
	for _, parent := range []string{"cmd", "cli"} {
		folders = append(folders, parent)
		for _, entry := range f.Tree.Entries(path.Join(f.Dir, parent)) {
			folders = append(folders, path.Join(parent, entry.Name()))
		}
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

// commandModuleSteps builds and installs those programs.
func commandModuleSteps(modules []string) (steps []protocol.Step) {
	for _, folder := range modules {
		command := "go build -C " + shellword.Quote(folder) + ` -buildvcs=false -o "$PWD"/` + OutDir + "/bin/ ./..."
		steps = append(steps, step(protocol.PhaseBuild, command))
	}
	return append(steps, step(protocol.PhaseInstall, goInstall))
}
