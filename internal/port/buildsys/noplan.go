package buildsys

import (
	"fmt"
	"path"
	"strings"

	"github.com/portyard/portyard/internal/base/tree"
	"github.com/portyard/portyard/protocol"
)

// unknownSystem is a build system with no default plan, and the recipe that usually builds its projects.
type unknownSystem struct{ file, command, packages string }

var withoutPlan = []unknownSystem{
	{"wscript", "python3 waf configure build", ""},
	{"Makefile.PL", "perl Makefile.PL && make", "libperl-dev"},
	{"Build.PL", "perl Build.PL && ./Build", "libmodule-build-perl"},
	{"extconf.rb", "ruby extconf.rb && make", "ruby-dev"},
	{"Jamfile", "jam", "jam"},
	{"Jamroot", "b2", "libboost-tools-dev"},
	{"premake4.lua", "premake4 gmake && make", "premake4"},
	{"premake5.lua", "premake5 gmake && make", ""},
	{"xmake.lua", "xmake --root", "xmake"},
	{"*.qbs", "qbs build", "qbs"},
	{"build.ninja", "ninja", ""},
	{"build.zig", "zig build", ""},
	{"BUILD.bazel", "bazel build //...", ""},
	{"dune-project", "dune build", "ocaml-dune"},
	{"*.cabal", "cabal build", "cabal-install"},
}

// unknownSystems returns the systems without a plan whose files lie at the top of a tree.
func unknownSystems(source *tree.Tree) (found []unknownSystem) {
	for _, system := range withoutPlan {
		if names := source.Glob(system.file); len(names) > 0 {
			system.file = names[0]
			found = append(found, system)
		}
	}
	return found
}

// NoNativeCode says that a tree holds only scripts, or nothing if it has more.
func NoNativeCode(source *tree.Tree, project string) string {
	if census := takeCensus(source, project); !census.compiled && len(census.scripts) > 0 {
		return "it has no native code, only " + census.mainScriptLanguage() + ": there is nothing to compile for riscv64"
	}
	return ""
}

// noPlan says what a tree holds in place of a known build, and what to do about it.
func noPlan(source *tree.Tree, project string) error {
	if reason := NoNativeCode(source, project); reason != "" {
		return protocol.Errorf(protocol.CauseNoBuildSystem, "%s", reason)
	}
	example := unknownSystem{command: "COMMAND"}
	seen := "found no build files within " + fmt.Sprint(maxPlanDepth) + " levels" + seenInstead(source)
	if known := unknownSystems(source); len(known) > 0 {
		example, seen = known[0], "saw "+known[0].file+", for which there is no default plan"
	}
	packages := ""
	if example.packages != "" {
		packages = `, "packages": ["` + example.packages + `"]`
	}
	return protocol.Errorf(protocol.CauseNoBuildSystem, `%s: give the list entry "recipe": {"steps": [{"phase": "build", "command": "%s"}]%s}`,
		seen, example.command, packages)
}

// seenInstead names the first files at the top of a tree that are not documents, from which a person can tell how it builds.
func seenInstead(source *tree.Tree) string {
	const most = 6
	var names []string
	for _, entry := range source.Entries(".") {
		name := entry.Name()
		stem, _, _ := strings.Cut(name, ".")
		if !entry.IsDir() && stem != strings.ToUpper(stem) && path.Ext(name) != ".md" && len(names) < most {
			names = append(names, name)
		}
	}
	if len(names) == 0 {
		return ""
	}
	return ", but saw " + strings.Join(names, ", ")
}
