package buildsys

import (
	"regexp"
	"slices"

	"github.com/portyard/portyard/protocol"
)

// SCons builds from an SConstruct file.
var SCons = &System{
	Name:         "scons",
	Sources:      cSources,
	Files:        sconsFiles,
	Detect:       func(f Folder) bool { return f.Has(sconstructs...) },
	Plan:         sconsPlan,
	Tests:        sconsTests,
	Scaffolding:  regexp.MustCompile(`/\.sconf_temp/`).MatchString,
	WorkFolders:  []string{".sconf_temp"},
	Tools:        []Tool{{Names: []string{"scons"}, BuildsAll: makeBuildsAll, RunsTests: namesTestTarget}},
	ParallelSafe: true,
}

var (
	sconstructs = []string{"SConstruct", "Sconstruct", "sconstruct", "SConstruct.py"}
	sconsFiles  = append([]string{"SConscript*"}, sconstructs...)
	sconsAlias  = regexp.MustCompile(`Alias\s*\(\s*(?:\w+\s*=\s*)?['"](\w+)['"]`)
)

// sconsKeepPath is needed because SCons gives commands a PATH of its own, in which a recipe's compiler wrappers are not.
const sconsKeepPath = `mkdir -p site_scons && cat >> site_scons/site_init.py <<'PYTHON'

import os, SCons.Platform.posix
def keep_path(env, generate=SCons.Platform.posix.generate):
    generate(env)
    env['ENV']['PATH'] = os.environ['PATH']
SCons.Platform.posix.generate = keep_path
PYTHON`

func sconsPlan(f Folder) []protocol.Recipe {
	steps := []protocol.Step{step(protocol.PhasePrepare, sconsKeepPath), step(protocol.PhaseBuild, `scons -j "$JOBS"`)}
	if slices.Contains(sconsAliases(f), "install") {
		// Projects read DESTDIR in either way.
		steps = append(steps, step(protocol.PhaseInstall, `DESTDIR="$STAGE" scons install DESTDIR="$STAGE"`))
	}
	return []protocol.Recipe{{Packages: []string{"scons"}, Steps: steps}}
}

func sconsAliases(f Folder) (aliases []string) {
	for _, name := range f.Tree.Named(sconsFiles...) {
		aliases = append(aliases, firstGroups(sconsAlias, f.Tree.Read(name))...)
	}
	return aliases
}

// sconsTests takes only "check", since an alias "test" often builds tests and runs none.
func sconsTests(f Folder) *TestSuite {
	if !slices.Contains(sconsAliases(f), "check") {
		return nil
	}
	return &TestSuite{Framework: "scons", Command: "scons -k check", Empty: regexp.MustCompile(`check' is up to date`).MatchString}
}
