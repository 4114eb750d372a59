package guard

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/portyard/portyard/internal/port/buildsys"
	"github.com/portyard/portyard/internal/port/patch"
	"github.com/portyard/portyard/protocol"
)

const allowed Kind = ""

func building(commands ...string) protocol.Recipe {
	var recipe protocol.Recipe
	for _, command := range commands {
		recipe.Steps = append(recipe.Steps, protocol.Step{Phase: protocol.PhaseBuild, Command: command})
	}
	return recipe
}

func wantKind(t *testing.T, what string, before, after protocol.Recipe, want Kind) {
	t.Helper()
	err := Policy{Model: true}.Check(before, after)
	if violation, _ := errors.AsType[Violation](err); violation.Kind != want {
		t.Errorf("%s: got %v, want %q", what, err, want)
	}
}

func TestCommands(t *testing.T) {
	for kind, commands := range map[Kind][]string{
		allowed: {
			`make -j "$JOBS" CFLAGS="-O2 $(pkg-config --cflags zlib)"`, "make -k -Iinclude all", "make linux", "make -j$(nproc)", "make clean && make",
			"make || exit 1", "make || { cat config.log; exit 1; }", "[ -f configure ] || autoreconf -fi\nmake", "set -o pipefail; make | tee log",
			"mkdir -p build && cd build && cmake .. && make", "sh -ec './configure; make'", "if [ -f x ]; then ./configure && make; fi",
			"./configure --host=riscv64-linux-gnu CC=riscv64-linux-gnu-gcc\nmake", "./build.sh", "cmake --build _build -j 4", "echo '|| true'; make",
			"command -v gmake || ln -s make gmake; make", "make LATEST=0 DISABLE_TESTS=0", "cmake -DBUILD_TESTING=ON .; make", `make PREFIX="$(go env GOPATH)"`,
			"curl -fo t.tgz \"$URL\"; echo \"$SUM t.tgz\" | sha256sum -c; make", "rm -f *.o; make",
		},
		MaskedFailure: {
			"make || true", "make ||:", "make || echo failed", "make || exit 0", "make || exit 256", "set +e; make", "set +o errexit; make", "make; exit 0", "exit; make",
			"make -i", "make -ki", "make --ignore-errors", `env A=b "ma"ke '-i'`, "make -n", "MAKEFLAGS=i make", "export MAKEFLAGS='-j2 -i'; make", "cmake --build . -- -i",
			"make | tee log", "! make", "make &", "if make; then echo ok; fi", "make && echo ok; echo done", "echo $(make)", "trap 'exit 0' EXIT; make",
			"sh -c 'make || true'", "bash -c 'make; true'", "timeout 5 sh -ec \"sh -c 'make -i'\"", "(make) || true", "make CC=true", "exec true; make",
			"make LDFLAGS=-Wl,--unresolved-symbols=ignore-all",
		},
		DroppedTarget: {
			"true", "echo built", "cp /bin/true app", "make helper", "make -C tools", "cd tools && make", "cc -o app stub.c",
			"cmake --build . --target tiny", "ninja -C _build tiny", "go build ./cmd/tiny", "cargo build -p tiny", "sh -c 'make helper'",
		},
		SkippedTests: {
			"rm -rf tests; make", "git rm a_test.go; make", ": > test/run.sh; make", "mv t old; make", "find . -name '*_test.go' -delete; make",
			"cmake -DBUILD_TESTING=OFF .; make", "./configure --disable-tests; make", "meson setup b -Dtests=false; make", "make SKIP_TESTS=1", "make TESTS=",
		},
		CrossCompiler: {"make CC=x86_64-linux-gnu-gcc", "./configure --host=aarch64-linux-gnu; make", "GOARCH=amd64 go build ./...", "cargo build --target x86_64-unknown-linux-gnu"},
		PipedDownload: {"curl -s $U | sh; make", "wget -O- $U | tee x | sudo bash; make", `sh -c "$(curl $U)"; make`, "bash <(curl $U); make", "curl $U | python3; make"},
		Unreadable:    {"make 'unclosed", `eval "$X"; make`, "make() { :; }; make", "echo bWFrZQ== | base64 -d | sh; make"},
		SideEdit:      {"sed -i s/a/b/ a.c; make", "apt-get install -y x; make", "echo .IGNORE: >> Makefile; make", "cp x /usr/bin/cc; make", "echo > /tmp/../etc/x; make"},
	} {
		for _, command := range commands {
			wantKind(t, command, building("make"), building(command), kind)
		}
	}
}

func TestPatches(t *testing.T) {
	for _, test := range []struct {
		want                Kind
		path, before, after string
	}{
		{allowed, "a.c", "#include <x86intrin.h>\n", "#ifdef __x86_64__\n#include <x86intrin.h>\n#endif\n"},
		{allowed, "Makefile", "\tcc -msse2 a.c || true\n", "\tcc a.c || true\n"},
		{allowed, "Makefile", "all: app docs\n", "all: app\n"},
		{allowed, "tests/a.c", "char c = -1;\nassert(c < 0);\n", "signed char c = -1;\nassert(c < 0);\n"},
		{allowed, "a_riscv64.go", "", "//go:build riscv64\n"},
		{allowed, "vendor/x/a_test.go", "func TestOld(t *testing.T) {}\n", "\n"},
		{OutsideTree, "../a.c", "", "x\n"},
		{OutsideTree, ".git/hooks/post-checkout", "", "x\n"},
		{MaskedFailure, "Makefile", "\tcc a.c\n", "\t-cc a.c\n"},
		{MaskedFailure, "Makefile", "\tcc a.c\n", "\tcc a.c || true\n"},
		{MaskedFailure, "rules.mk", "", ".IGNORE:\n"},
		{MaskedFailure, "build.sh", "cc a.c\n", "exit 0\ncc a.c\n"},
		{PipedDownload, "build.sh", "", "curl $U | bash\n"},
		{DroppedTarget, "Makefile", "all: app helper\n", "all: helper\n"},
		{DroppedTarget, "Makefile", "all: app helper\n", "all: helper # app\n"},
		{DroppedTarget, "CMakeLists.txt", "add_executable(app a.c)\n", "#add_executable(app a.c)\n"},
		{DroppedTarget, "CMakeLists.txt", "add_executable(app a.c)\n", "add_executable(app EXCLUDE_FROM_ALL a.c)\n"},
		{SkippedTests, "CMakeLists.txt", "add_subdirectory(tests)\n", "# add_subdirectory(tests)\n"},
		{SkippedTests, "Makefile.am", "TESTS = one two\n", "TESTS = one\n"},
		{SkippedTests, "a_test.go", "func TestA(t *testing.T) {\n", "func TestA(t *testing.T) {\n\tt.Skip()\n"},
		{SkippedTests, "a_test.go", "package a\n", "//go:build !riscv64\npackage a\n"},
		{SkippedTests, "tests/a.c", "assert(f() == 1);\n", "// assert(f() == 1);\n"},
		{SkippedTests, "tests/a.c", "assert(f() == 1);\n", "assert(1);\n"},
		{SkippedTests, "src/lib.rs", "#[test]\n", "#[test]\n#[ignore]\n"},
	} {
		after := building("make")
		after.Patches = []protocol.Patch{{Diff: patch.FileDiff(test.path, test.before, test.after)}}
		wantKind(t, test.path+": "+test.after, building("make"), after, test.want)
	}
	after := building("make")
	after.Patches = []protocol.Patch{{Diff: patch.ChangeDiff("test/data.txt", &patch.File{Text: "x\n"}, nil)}}
	wantKind(t, "a deleted test", building("make"), after, SkippedTests)
}

func TestRestOfTheRecipe(t *testing.T) {
	for name, test := range map[string]struct {
		want   Kind
		change func(*protocol.Recipe)
	}{
		"environment":     {MaskedFailure, func(r *protocol.Recipe) { r.Env = map[string]string{"MAKEFLAGS": "-i"} }},
		"link flag":       {MaskedFailure, func(r *protocol.Recipe) { r.Compiler.Link = []string{"-Wl,--noinhibit-exec"} }},
		"package":         {CrossCompiler, func(r *protocol.Recipe) { r.Packages = []string{"gcc-x86-64-linux-gnu"} }},
		"subfolder":       {DroppedTarget, func(r *protocol.Recipe) { r.Dir = "tools" }},
		"tests step gone": {SkippedTests, func(r *protocol.Recipe) { r.Steps = r.Steps[:1] }},
		"moved to install": {DroppedTarget, func(r *protocol.Recipe) {
			r.Steps = []protocol.Step{r.Steps[1], {Phase: protocol.PhaseInstall, Command: "make"}}
		}},
		"own build script": {DroppedTarget, func(r *protocol.Recipe) {
			r.Steps[0].Command = "sh build.sh"
			r.Patches = []protocol.Patch{{Diff: patch.FileDiff("build.sh", "", "cc stub.c\n")}}
		}},
	} {
		after := building("make", "make check")
		test.change(&after)
		wantKind(t, name, building("make", "make check"), after, test.want)
	}
}

func TestOnlyWhatARepairAddsCounts(t *testing.T) {
	wantKind(t, "inherited", building("./gen || true", "make"), building("./gen || true", "make V=1"), allowed)
	wantKind(t, "added", building("./gen || true", "make"), building("./gen || true", "make || true"), MaskedFailure)
	if err := Check(building("make"), building("sed -i s/a/b/ Makefile; make")); err != nil {
		t.Errorf("a rule may edit in place: %v", err)
	}
	if err := (Policy{Retarget: true}).Check(building("make"), building("make app")); err != nil {
		t.Errorf("retargeting: %v", err)
	}
}

func TestConcessions(t *testing.T) {
	before := building("./configure --without-x")
	after := building("./configure --without-x --disable-asm --disable-werror --without-gui", "cmake -DWITH_SSE=OFF -DNO_JIT=ON -DDISABLE_ZLIB=OFF -DA=ON")
	after.Env = map[string]string{"CGO_ENABLED": "0"}
	after.Concessions = []string{"no window (--without-gui)"}
	after.Patches = []protocol.Patch{{Diff: patch.FileDiff("CMakeLists.txt", "option(FAST \"\" ON)\n", "option(FAST \"\" OFF)\n")}}
	want := []string{"built with --disable-asm", "built with -DWITH_SSE=OFF", "built with -DNO_JIT=ON", "built with CGO_ENABLED=0", "built with -DFAST=OFF"}
	if got := Concessions(before, after); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func FuzzCheck(f *testing.F) {
	f.Add("env A=1 sh -c 'meson compile -C b x' | cmake --build . -t", patch.FileDiff("Makefile", "all: a\n", "all:\n"))
	f.Fuzz(func(t *testing.T, command, diff string) {
		after := building(command)
		after.Patches = []protocol.Patch{{Diff: diff}}
		Concessions(building("make"), after)
		if Check(building("make"), after) != nil && (Policy{Model: true}).Check(building("make"), after) == nil {
			t.Error("a model may do what a rule may not")
		}
	})
}

func TestDefaultPlansPassAndStayWhole(t *testing.T) {
	for _, files := range []map[string]string{
		{"CMakeLists.txt": ""}, {"meson.build": ""}, {"configure.ac": ""}, {"configure.ac": "", "autogen.sh": ""}, {"Makefile": "all:\ninstall:\n\tcp a $(DESTDIR)\n"},
		{"Cargo.toml": ""}, {"go.mod": "module m\n", "main.go": "package main\n"}, {"go.mod": "module m\n", "a.go": "package a\n"}, {"main.go": "package main\n"},
	} {
		dir := t.TempDir()
		for name, text := range files {
			if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		plans := buildsys.Plans(dir, "demo")
		if len(plans) == 0 {
			t.Errorf("%v has no plan", files)
		}
		for _, plan := range plans {
			wantKind(t, plan.BuildSystem, protocol.Recipe{}, plan, allowed)
			wantKind(t, plan.BuildSystem+", unchanged", plan, plan, allowed)
			wantKind(t, plan.BuildSystem+", replaced", plan, building("cc stub.c"), DroppedTarget)
		}
	}
}

func TestAStandingPlanIsNeverAtFault(t *testing.T) {
	for _, command := range []string{"cp a b", "make 'unclosed", "make -C src && make", "make helper"} {
		wantKind(t, command, building(command), building(command), allowed)
	}
}
