package buildsys

import (
	"slices"

	"github.com/portyard/portyard/internal/base/tree"
	"github.com/portyard/portyard/protocol"
)

// ConfigureSh is a hand-written configure.sh, followed by make.
var ConfigureSh = &System{
	Name:    "configure.sh",
	Sources: cSources,
	Files:   []string{"configure.sh"},
	// Beside a configure script, it only calls that with its author's options.
	Detect: func(f Folder) bool {
		return f.Has("configure.sh") && !f.Has(configureFiles...) && f.census.compiled
	},
	Plan:                configureShPlan,
	Tests:               makeTests,
	Declared:            readMakefile,
	HandWrittenMakefile: true,
}

// configureShPlan installs only if the script or a makefile's template has a rule for that.
func configureShPlan(f Folder) []protocol.Recipe {
	steps := configureSteps(invocation(f, "configure.sh"))
	for _, entry := range f.Tree.Entries(f.Dir) {
		if name := entry.Name(); (tree.IsMakefile(name) || name == "configure.sh") && installTarget.MatchString(f.Read(name)) {
			return onePlan(steps...)
		}
	}
	return onePlan(slices.DeleteFunc(steps, func(s protocol.Step) bool { return s.Phase == protocol.PhaseInstall })...)
}
