package buildsys

import (
	"strings"

	"github.com/portyard/portyard/protocol"
)

// Icmake builds a C++ program from an icmconf file.
var Icmake = &System{
	Name:         "icmake",
	Language:     LanguageC,
	Sources:      cSources,
	Files:        []string{"icmconf"},
	Detect:       func(f Folder) bool { return f.Has("icmconf") },
	Plan:         icmakePlan,
	Tools:        []Tool{{Names: []string{"icmbuild", "build"}, Verbs: []string{"program"}, BuildsAll: func([]string) bool { return true }}},
	ParallelSafe: true,
}

func icmakePlan(f Folder) []protocol.Recipe {
	// icmake leaves the language standard to its user, and these projects follow the newest.
	plan := protocol.Recipe{Packages: []string{"icmake"}, Env: map[string]string{"ICMAKE_CPPSTD": "--std=c++26"}}
	// A parallel build does not say that its compiler's command is missing.
	if strings.Contains(f.Read("icmconf")+f.Read("INSTALL.im"), `"ccache `) {
		plan.Packages = append(plan.Packages, "ccache")
	}
	if interpreter, _, _ := strings.Cut(f.Read("build"), "\n"); strings.Contains(interpreter, "icmake") {
		// The script's install gives the program its name.
		plan.Steps = []protocol.Step{step(protocol.PhaseBuild, "./build program"), step(protocol.PhaseInstall, `./build install b "$STAGE"`)}
	} else {
		plan.Steps = []protocol.Step{step(protocol.PhaseBuild, "icmbuild program")}
	}
	return []protocol.Recipe{plan}
}
