package buildsys

import (
	"regexp"
	"slices"

	"github.com/portyard/portyard/protocol"
)

// Script is a shell script that builds the project. It often wraps another system, and so comes after all of them.
var Script = &System{
	Name:    "script",
	Sources: cSources,
	Files:   buildScripts,
	Detect:  func(f Folder) bool { return f.Has(buildScripts...) && f.census.compiled },
	Yields:  func(Folder) bool { return true },
	Plan: func(f Folder) []protocol.Recipe {
		name := buildScripts[slices.IndexFunc(buildScripts, func(name string) bool { return f.Has(name) })]
		return onePlan(step(protocol.PhaseBuild, invocation(f, name)))
	},
	// Few such scripts stop at an error.
	Swallowed: regexp.MustCompile(`(?m)^\S+: (?:fatal )?error: `),
}

var buildScripts = []string{"build.sh", "Build.sh", "build-linux.sh", "build_linux.sh", "make.sh", "Make.sh", "compile.sh"}
