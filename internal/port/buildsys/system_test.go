package buildsys_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/portyard/portyard/internal/port/buildsys"
	"github.com/portyard/portyard/internal/port/recipe"
	"github.com/portyard/portyard/internal/port/repair/guard"
	"github.com/portyard/portyard/internal/port/scout"
	"github.com/portyard/portyard/internal/testing/testbed"
	"github.com/portyard/portyard/protocol"
)

// samples holds the smallest tree of each build system. Where it can, it declares the output "demo".
var samples = map[string]map[string]string{
	"go":        {"go.mod": "module demo\n", "demo/main.go": "package main\n\nfunc main() {\n}\n"},
	"cargo":     {"Cargo.toml": "[package]\nname = \"demo\"\n"},
	"cmake":     {"CMakeLists.txt": "add_executable(demo a.c)\n"},
	"meson":     {"meson.build": "executable('demo', 'a.c')\n"},
	"autotools": {"configure.ac": "AC_INIT\n", "Makefile.am": "bin_PROGRAMS = demo\n"},
	"configure": {"configure": "#!/bin/sh\n", "Makefile.in": "PROG = demo\n"},
	"make":      {"Makefile": "PROG = demo\n"},

	"configure.sh": {"configure.sh": "#!/bin/sh\n", "makefile.in": "PROG = demo\n", "a.c": ""},
	"python":       {"setup.py": "setup(ext_modules=[Extension('demo', ['a.c'])])\n"},
	"node":         {"binding.gyp": "{}"},
	"scons":        {"SConstruct": "Program('a.c')\n"},
	"qmake":        {"demo.pro": "SOURCES += a.cpp\n"},
	"imake":        {"Imakefile": "SimpleProgramTarget(demo)\n"},
	"icmake":       {"icmconf": "", "main.cc": ""},
	"script":       {"build.sh": "cc a.c\n", "a.c": ""},
	"sources":      {"a.c": "int main(void) { return 0; }\n"},
}

func TestEverySystemOfTheTable(t *testing.T) {
	for _, system := range buildsys.All {
		t.Run(system.Name, func(t *testing.T) { checkSystem(t, system, samples[system.Name]) })
	}
}

func checkSystem(t *testing.T, system *buildsys.System, sample map[string]string) protocol.Recipe {
	t.Helper()
	if len(system.Sources) == 0 || len(system.Files) == 0 {
		t.Errorf("Sources is %v and Files is %v, but both are required", system.Sources, system.Files)
	}
	dir := testbed.Tree(t, sample)
	plan, err := buildsys.Plan(dir, "demo")
	if err != nil {
		t.Fatalf("its entry in samples has no plan: %v", err)
	}
	if buildsys.Of(plan) != system || !slices.Equal(plan.Toolchains, system.Toolchains) {
		t.Errorf("planned %s with the toolchains %v", plan.BuildSystem, plan.Toolchains)
	}
	if err := recipe.Check(plan); err != nil {
		t.Error(err)
	}
	if outputs := scout.Survey(dir, plan).Outputs; system.Declared != nil && !slices.Equal(outputs, []string{"demo"}) {
		t.Errorf("the survey found the outputs %v, want demo", outputs)
	}
	// The guard can refuse this only if it knows the system's tool.
	narrowed := plan.Clone()
	narrowed.Steps = []protocol.Step{{Phase: protocol.PhaseBuild, Command: "make one-part"}}
	if err := (guard.Policy{}).Check(plan, narrowed); err == nil || !strings.Contains(err.Error(), "default target") {
		t.Errorf("building one part in place of %v: the guard says %v", plan.Steps, err)
	}
	return plan
}

func TestOneRowAddsABuildSystem(t *testing.T) {
	jam := &buildsys.System{
		Name:    "jam",
		Sources: []string{".c"},
		Files:   []string{"Jamfile"},
		Detect:  func(f buildsys.Folder) bool { return f.Has("Jamfile") },
		Plan: func(buildsys.Folder) []protocol.Recipe {
			return []protocol.Recipe{{Steps: []protocol.Step{{Phase: protocol.PhaseBuild, Command: "jam"}}}}
		},
		Tests:       func(buildsys.Folder) *buildsys.TestSuite { return &buildsys.TestSuite{Command: "jam test"} },
		Scaffolding: func(name string) bool { return strings.HasPrefix(name, "/jam-probes/") },
		Tools:       []buildsys.Tool{{Names: []string{"jam"}, BuildsAll: func(args []string) bool { return len(args) == 0 }}},
	}
	before := buildsys.All
	buildsys.All = append(slices.Clone(before), jam)
	t.Cleanup(func() { buildsys.All = before })

	plan := checkSystem(t, jam, map[string]string{"Jamfile": ""})
	if suite, _ := buildsys.FindTests(t.TempDir(), plan); suite.Command != "jam test" {
		t.Errorf("found the tests %q, want jam test", suite.Command)
	}
	if !buildsys.IsScaffolding("jam-probes/a.out") {
		t.Error("its probe counts as an output")
	}
	if !buildsys.IsBuildFile("src/Jamfile") {
		t.Error("its Jamfile is not known as a build file")
	}
}
