package buildsys

import "github.com/portyard/portyard/protocol"

// ConfigureSh is a hand-written configure.sh, followed by make.
var ConfigureSh = &System{
	Name:    "configure.sh",
	Sources: cSources,
	Files:   []string{"configure.sh"},
	// Beside a configure script, it only calls that with its author's options.
	Detect: func(f Folder) bool {
		return f.Has("configure.sh") && !f.Has(configureFiles...) && f.census.compiled
	},
	Plan:                func(f Folder) []protocol.Recipe { return onePlan(configureSteps(invocation(f, "configure.sh"))...) },
	Tests:               makeTests,
	Declared:            readMakefile,
	HandWrittenMakefile: true,
}
