package port_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/portyard/portyard/internal/testing/testbed"
	"github.com/portyard/portyard/protocol"
)

func TestMissingPackagesAreFoundInOneContainerAndLostFeaturesAreConceded(t *testing.T) {
	t.Parallel()
	p := testbed.NewPort(t, testbed.Tree(t, map[string]string{
		"configure": `#!/bin/sh
for header in zlib.h bzlib.h lzma.h; do echo "#include <$header>" | cc -E - >/dev/null || exit 1; done
echo 'checking for magic_open in -lmagic... no'
`,
		"Makefile": "prog: main.c\n\t$(CC) -o prog main.c\ninstall:\n",
		"main.c":   "int main(void) { return 0; }\n",
	}))
	p.Job.Options.NoTests = true
	result := p.Run().Result
	if result.Status != protocol.StatusPass {
		t.Fatalf("the port is %s: %+v", result.Status, result.Failure)
	}
	log := p.Text.String()
	_, proof, _ := strings.Cut(log, "==> replaying the recipe from the pristine source")
	if strings.Count(log, "==> resuming at the failed step") != 2 || strings.Count(log, "==> build: ") != 1 ||
		!strings.Contains(proof, "==> packages: zlib1g-dev libbz2-dev liblzma-dev") {
		t.Errorf("want two resumed steps, and then one whole build from the start:\n%s", log)
	}
	if want := []string{"built without libmagic, which the build looked for and did not find (it is in libmagic-dev)"}; !slices.Equal(result.Recipe.Concessions, want) {
		t.Errorf("the concessions are %q", result.Recipe.Concessions)
	}
}

func TestConfigureSeesThePackagesThatAResumedBuildAdded(t *testing.T) {
	t.Parallel()
	p := testbed.NewPort(t, testbed.Tree(t, map[string]string{
		"configure": "#!/bin/sh\nif [ -e /usr/include/bzlib.h ]; then echo 'FOUND = true' >config.mk; fi\n",
		"Makefile": `FOUND = false
-include config.mk
prog: main.c
	for name in zlib bzlib; do echo "#include <$$name.h>" | cc -E - >/dev/null || exit 1; done
	$(FOUND)
	$(CC) -o prog main.c
install:
`,
		"main.c": "int main(void) { return 0; }\n",
	}))
	p.Job.Options.NoTests = true
	if result := p.Run().Result; result.Status != protocol.StatusPass || !strings.Contains(p.Text.String(), "==> resuming at the failed step") {
		t.Fatalf("want a PASS after a resumed step, and got %s:\n%s", result.Status, p.Text.String())
	}
}

func TestAFileThatAGeneratorLeftEmptyIsNotTakenForTheSourcesFault(t *testing.T) {
	t.Parallel()
	p := testbed.NewPort(t, testbed.Tree(t, map[string]string{
		"Makefile": `prog: main.c answer.h
	$(CC) -o prog main.c
answer.h:
	echo '#include <zlib.h>' | cc -E - >/dev/null
	(echo '#include <bzlib.h>' | cc -E - >/dev/null && echo 'enum { answer };') >answer.h
install:
`,
		"main.c": "#include \"answer.h\"\nint main(void) { return answer; }\n",
	}))
	p.Job.Options.NoTests = true
	if result := p.Run().Result; result.Status != protocol.StatusPass || !strings.Contains(p.Text.String(), "==> resuming at the failed step") {
		t.Fatalf("want a PASS after a resumed step, and got %s:\n%s", result.Status, p.Text.String())
	}
}

func TestAModuleThatOnlyConfigLogNamesIsConceded(t *testing.T) {
	t.Parallel()
	p := testbed.NewPort(t, testbed.Tree(t, map[string]string{
		"configure": "#!/bin/sh\npkg-config --exists --print-errors libmagic 2>config.log || echo 'checking for TYPES... no'\n",
		"Makefile":  "prog: main.c\n\t$(CC) -o prog main.c\ninstall:\n",
		"main.c":    "int main(void) { return 0; }\n",
	}))
	p.Job.Options.NoTests = true
	want := []string{"built without libmagic, which the build looked for and did not find (it is in libmagic-dev)"}
	if result := p.Run().Result; result.Status != protocol.StatusPass || !slices.Equal(result.Recipe.Concessions, want) {
		t.Errorf("the port is %s, with the recipe %+v", result.Status, result.Recipe)
	}
}

func TestOptionalProgramsAreBuiltOnlyWhereThereIsNoOther(t *testing.T) {
	t.Parallel()
	const library = "add_library(count SHARED main.c)\n"
	for main, want := range map[string]bool{
		library: true,
		library + "install(TARGETS count)\nadd_executable(helper main.c)": true,
		"add_executable(count main.c)":                                    false,
	} {
		p := testbed.NewPort(t, testbed.Tree(t, map[string]string{
			"CMakeLists.txt": "cmake_minimum_required(VERSION 3.10)\nproject(count C)\n" + main +
				"\noption(TOOLS \"Build the tools\" OFF)\nif(TOOLS)\n  add_executable(extra main.c)\nendif()\n",
			"main.c": "int main(void) { return 0; }\n",
		}))
		p.Job.Options.NoTests = true
		result := p.Run().Result
		if result.Status != protocol.StatusPass {
			t.Fatalf("the port is %s: %+v", result.Status, result.Failure)
		}
		isExtra := func(a protocol.Artifact) bool { return strings.HasSuffix(a.Path, "/extra") }
		if got := slices.ContainsFunc(result.Verification.RISCV64, isExtra); got != want {
			t.Errorf("with %s, the tool is built: %t", main, got)
		}
	}
}

func TestAnOptionalProgramIsRepairedOrLeftOut(t *testing.T) {
	t.Parallel()
	for tool, want := range map[string]bool{
		"#include <zlib.h>\nint main(void) { return !zlibVersion(); }\n": true,
		"int main(void) { return }\n":                                    false,
	} {
		p := testbed.NewPort(t, testbed.Tree(t, map[string]string{
			"CMakeLists.txt": "cmake_minimum_required(VERSION 3.10)\nproject(count C)\nadd_library(count SHARED count.c)\n" +
				"option(TOOLS \"Build the tools\" OFF)\nif(TOOLS)\n  add_executable(extra main.c)\nendif()\n",
			"count.c": "int count(void) { return 0; }\n",
			"main.c":  tool,
		}))
		p.Job.Options.NoTests = true
		result := p.Run().Result
		if result.Status != protocol.StatusPass || len(result.Recipe.Concessions) > 0 {
			t.Fatalf("want a PASS that concedes nothing, and got %s:\n%s", result.Status, p.Text.String())
		}
		isExtra := func(a protocol.Artifact) bool { return strings.HasSuffix(a.Path, "/extra") }
		if got := slices.ContainsFunc(result.Verification.RISCV64, isExtra); got != want {
			t.Errorf("from %q, the tool is built: %t\n%s", tool, got, p.Text.String())
		}
	}
}

func TestAPassWarnsOfABuildThatItLeftOut(t *testing.T) {
	t.Parallel()
	const main = "int main(void) { return 0; }\n"
	p := testbed.NewPort(t, testbed.Tree(t, map[string]string{
		"src/Makefile": "prog: prog.c\n", "src/prog.c": main, "apps/Makefile": "app: app.c\n", "apps/app.c": main,
	}))
	p.Job.Options.NoTests = true
	result := p.Run().Result
	namesApps := func(warning string) bool { return strings.Contains(warning, `does not run the builds in ["apps"]`) }
	if result.Status != protocol.StatusPass || !slices.ContainsFunc(result.Warnings, namesApps) {
		t.Errorf("the port is %s, with the warnings %q", result.Status, result.Warnings)
	}
}
