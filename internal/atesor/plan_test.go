package atesor

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/portyard/portyard/internal/report"
	"github.com/portyard/portyard/protocol"
)

func TestInstallsBecomePackages(t *testing.T) {
	for _, test := range []struct{ command, step, packages string }{
		{"DEBIAN_FRONTEND=noninteractive apt-get update && apt-get install -y --no-install-recommends libogg-dev nasm", "", "libogg-dev nasm"},
		{`sudo apt -o Acquire::Retries=3 install "libogg-dev=1.3" && make`, "make", "libogg-dev"},
		{"flock -w 120 /var/lock/apk apk add --virtual .deps zlib-dev || true", "", "zlib1g-dev"},
		{"which nasm || (apt-get update; apt-get install -y nasm | tail -1)", "", "nasm"},
		{"cd src && apt-get install -y nasm && make -j$(nproc)", "cd src && make -j$(nproc)", "nasm"},
		{"apt-get install -y $(cat deps)", "apt-get install -y $(cat deps)", ""},
		{"echo apt-get install nasm", "echo apt-get install nasm", ""},
	} {
		recipe := plan{[]report.Phase{{Name: "setup", Commands: []string{test.command}}}}.recipe("debian", nil)
		step := ""
		if len(recipe.Steps) > 0 {
			step = recipe.Steps[0].Command
		}
		if packages := strings.Join(recipe.Packages, " "); step != test.step || packages != test.packages {
			t.Errorf("%s\ngives the step %q and the packages %q", test.command, step, packages)
		}
	}
}

func TestPhasesAndToolchains(t *testing.T) {
	recipe := plan{[]report.Phase{
		{Name: "install_dependencies", Commands: []string{"apk add go", "go mod download"}}, {Name: "Configure", Commands: []string{"./configure"}},
		{Name: "go_prepare_build", Commands: []string{"env A=1 cargo build"}}, {Name: "install", Commands: []string{"make install"}},
	}}.recipe("alpine", []string{"zlib-dev", "not a name"})
	want := protocol.Recipe{
		Version: protocol.Version, Platform: "alpine", Packages: []string{"zlib-dev"}, Toolchains: []protocol.Toolchain{"go", "rust"},
		Steps: []protocol.Step{
			{Phase: "prepare", Command: "go mod download"}, {Phase: "configure", Command: "./configure"},
			{Phase: "build", Command: "env A=1 cargo build"}, {Phase: "install", Command: "make install"},
		},
	}
	if diff := cmp.Diff(want, recipe); diff != "" {
		t.Error(diff)
	}
	if only := (plan{[]report.Phase{{Name: "setup", Commands: []string{"make"}}}}).recipe("debian", nil); only.Steps[0].Phase != protocol.PhaseBuild {
		t.Errorf("a plan without a build phase gives %+v", only.Steps)
	}
}

func TestStepsRunInAPOSIXShellWhereverTheSourceIs(t *testing.T) {
	for command, want := range map[string]string{
		`printf '%s|' /workspace/repos/x/a "-I/workspace/repos/x" '/workspace/repos/x.y $HOME'`: "/my src/a|-I/my src|/my src $HOME|",
		"cat <<EOF\n/workspace/repos/x/b\nEOF":                                                  "/my src/b\n",
		"cat <<'EOF'\n$(CURDIR)\nEOF":                                                           "$(CURDIR)\n",
		"[[ -d / ]] && echo {a,b} /workspace/repos/x":                                           "a b /my src\n",
		"source /dev/null; echo sourced":                                                        "sourced\n",
	} {
		step := new(needs).convert(command)
		shell := exec.Command("sh", "-ec", step)
		shell.Env = append(os.Environ(), "SRC=/my src")
		if got, err := shell.CombinedOutput(); err != nil || string(got) != want {
			t.Errorf("%s\nprints %q, %v", step, got, err)
		}
	}
}
