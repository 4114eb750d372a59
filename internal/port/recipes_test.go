package port_test

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/portyard/portyard/internal/base/archive"
	"github.com/portyard/portyard/internal/port/buildsys"
	"github.com/portyard/portyard/internal/port/patch"
	"github.com/portyard/portyard/internal/port/recipe"
	"github.com/portyard/portyard/internal/port/workbench"
	"github.com/portyard/portyard/internal/sandbox"
	"github.com/portyard/portyard/internal/testing/testbed"
	"github.com/portyard/portyard/protocol"
)

func makeRecipe(command string, patches ...protocol.Patch) *protocol.Recipe {
	return &protocol.Recipe{BuildSystem: buildsys.Make.Name, Patches: patches, Steps: []protocol.Step{{Phase: protocol.PhaseBuild, Command: command}}}
}

func TestStoredRepairsThatNoLongerApplyAreDropped(t *testing.T) {
	t.Parallel()
	p := testbed.NewPort(t, testbed.Tree(t, files{"a.c": "#error unknown machine\n" + helloC, "Makefile": makefile("cc a.c -o a")}))
	p.Job.Known = makeRecipe("make",
		protocol.Patch{Title: "merged upstream", Origin: protocol.OriginLLM, Diff: patch.FileDiff("Makefile", "old\n", "new\n")},
		protocol.Patch{Title: "still needed", Diff: patch.FileDiff("a.c", "#error unknown machine\n"+helloC, helloC)})
	result := p.Run().Result
	wantVerdict(t, result, protocol.StatusPass, "")
	if !slices.Equal(result.DroppedPatches, []string{"merged upstream"}) || len(result.Recipe.Patches) != 1 || len(result.Repairs) > 0 {
		t.Errorf("dropped %q, kept %d patches, made %d repairs", result.DroppedPatches, len(result.Recipe.Patches), len(result.Repairs))
	}
}

func TestARecipeThatNoLongerWorksGivesWayToTheDefaultPlan(t *testing.T) {
	t.Parallel()
	p := testbed.NewPort(t, testbed.Tree(t, files{"a.c": helloC, "Makefile": makefile("cc a.c -o a")}))
	p.Job.Known = makeRecipe("test -d old-layout")
	result := p.Run().Result
	wantVerdict(t, result, protocol.StatusPass, "")
	if got := result.Recipe.Steps[0].Command; !strings.HasPrefix(got, "make") {
		t.Errorf("the recipe's step is %q", got)
	}
}

func TestAFaultOfTheHostSpeedLayerIsNotThePackages(t *testing.T) {
	t.Parallel()
	// The layer's make is not a riscv64 program, whose machine field is 243.
	const onlyEmulated = `test $$(od -An -tu1 -j18 -N1 /usr/bin/make) = 243 || { echo "error: plugin.so: wrong ELF class"; exit 1; }`
	p := testbed.NewPort(t, testbed.Tree(t, files{"a.c": helloC, "Makefile": makefile("@"+onlyEmulated, "cc a.c -o a")}))
	result := p.Run().Result
	wantVerdict(t, result, protocol.StatusPass, "")
	if result.Environment.Accelerated || len(result.Repairs) > 0 {
		t.Errorf("accelerated is %t, after %d repairs", result.Environment.Accelerated, len(result.Repairs))
	}
}

func TestEditsInAShellBecomeAPatch(t *testing.T) {
	t.Parallel()
	p := testbed.NewPort(t, testbed.Tree(t, files{"a.c": "#include \"machine.h\"\nbroken\n" + helloC, "Makefile": makefile("echo > generated.h", "cc a.c -o a")}))
	p.Job.Package.Recipe = makeRecipe("make")
	var screen bytes.Buffer
	typed := strings.NewReader("sed -i /broken/d a.c\necho '#define WORD 8' > machine.h\nmake > make.log\nexit\n")
	diff, err := p.Porter().Shell(t.Context(), p.Job, p, workbench.Terminal{In: typed, Out: &screen})
	if err != nil {
		t.Fatal(err)
	}
	if names, _ := patch.Touched(diff); !slices.Equal(names, []string{"a.c", "machine.h"}) || !strings.Contains(screen.String(), "machine.h") {
		t.Fatalf("the patch changes %q, and the screen shows:\n%s", names, &screen)
	}
	p.Job.Package.Patches, p.Job.Options.NoRepair = []protocol.Patch{{Title: "by hand", Diff: diff}}, true
	result := p.Run().Result
	wantVerdict(t, result, protocol.StatusPass, "")
	if got := result.Recipe.Patches[0].Origin; got != protocol.OriginPerson {
		t.Errorf("the patch's origin is %q", got)
	}
}

func TestBuildScriptRepeatsARepairedPortWithoutTheLayer(t *testing.T) {
	t.Parallel()
	source := testbed.Tree(t, files{
		"a.c":      "#error unknown machine\n#include <zlib.h>\nint main(void) { return !zlibVersion(); }\n",
		"Makefile": makefile("$(CC) -msse2 a.c -lz -o a") + "install:\n\tinstall -D a $(DESTDIR)/usr/bin/a\n",
	})
	p := testbed.NewPort(t, source)
	p.Job.Package.Patches = []protocol.Patch{{Title: "it's $(not) a command", Diff: patch.FileDiff("a.c", "#error unknown machine\n#include <zlib.h>\n", "#include <zlib.h>\n")}}
	outcome := p.Run()
	wantVerdict(t, outcome.Result, protocol.StatusPass, "")
	if len(outcome.Result.Repairs) == 0 {
		t.Fatal("the fixture needed no repair")
	}

	workspace := testbed.Tree(t, files{"build.sh": recipe.Standalone(outcome.Result)})
	if err := archive.CopyTree(t.Context(), source, filepath.Join(workspace, "source")); err != nil {
		t.Fatal(err)
	}
	box, err := p.Config.Sandboxes.Open(t.Context(), sandbox.Spec{Platform: p.Job.Platform, Dir: workspace, NoAccel: true})
	if err != nil {
		t.Fatal(err)
	}
	defer box.Close()
	var output bytes.Buffer
	exit, err := box.Exec(t.Context(), sandbox.Command{Script: "./build.sh source && fixture-build/stage/usr/bin/a", Output: &output})
	if err != nil || exit.Code != 0 {
		t.Fatalf("build.sh ended with %+v and %v:\n%s", exit, err, &output)
	}
	ported, _ := os.ReadFile(filepath.Join(unpackOutputs(t, outcome), "tree/a"))
	repeated, _ := os.ReadFile(filepath.Join(workspace, "fixture-build/fixture/a"))
	if len(ported) == 0 || !bytes.Equal(ported, repeated) {
		t.Errorf("the port's program has %d bytes, and differs from build.sh's of %d", len(ported), len(repeated))
	}
}
