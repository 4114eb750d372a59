package buildsys

import (
	"regexp"

	"github.com/portyard/portyard/protocol"
)

// Imake is the X Window System's old generator of makefiles.
var Imake = &System{
	Name:                "imake",
	Language:            LanguageC,
	Sources:             cSources,
	Files:               []string{"Imakefile"},
	Detect:              func(f Folder) bool { return f.Has("Imakefile") },
	Plan:                imakePlan,
	Tests:               makeTests,
	OptionsToMake:       true,
	HandWrittenMakefile: true,
}

var usesAthena = regexp.MustCompile(`(?i)xaw`)

func imakePlan(f Folder) []protocol.Recipe {
	packages := []string{"xutils-dev", "libx11-dev", "libxext-dev"}
	if usesAthena.MatchString(f.Read("Imakefile")) {
		packages = append(packages, "libxaw7-dev")
	}
	return []protocol.Recipe{{Packages: packages, Steps: []protocol.Step{
		// xmkmf -a would add "make depend", which a first build does not need.
		step(protocol.PhaseConfigure, "xmkmf && make Makefiles && make includes"),
		step(protocol.PhaseBuild, `make -j "$JOBS"`),
		step(protocol.PhaseInstall, `make install DESTDIR="$STAGE"`),
	}}}
}
