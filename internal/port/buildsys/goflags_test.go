package buildsys_test

import (
	"strings"
	"testing"

	"github.com/portyard/portyard/internal/port/buildsys"
	"github.com/portyard/portyard/internal/testing/testbed"
)

func TestGoAndCargoPlansFollowTheProject(t *testing.T) {
	const module, program = "module example.test/m\n", "package main\n\nfunc main() {}\n"
	tests := map[string]struct {
		files      map[string]string
		goFlags    string
		has, lacks []string
	}{
		"one program's flags are not another's": {
			files: map[string]string{
				"go.mod": module, "a/main.go": program, "b/main.go": program,
				".goreleaser.yml": "builds:\n- {main: ./a, tags: [both, own], ldflags: -X main.role=server}\n- {main: ./b, tags: [both], ldflags: -s}",
			},
			goFlags: "-tags=both", has: []string{" -o _build/bin/ ./...\n", ` -tags=both,own -ldflags="-X main.role=server" -o _build/bin/ ./a`},
			lacks: []string{" ./b"},
		},
		"a workspace with no module at its top": {
			files: map[string]string{
				"go.work":    "use (\n./app\n./examples\n../outside\n)\n",
				"app/go.mod": module, "app/main.go": program, "examples/go.mod": module, "examples/main.go": program,
			},
			has: []string{"-o _build/bin/ ./app/..."}, lacks: []string{"examples", "outside", "go mod init"},
		},
		"a program in cmd gets upstream's name": {
			files: map[string]string{"go.mod": module, "cmd/main.go": program, "Makefile": "build:\n\tgo build -o bin/tool-$(GOOS)-$(shell uname -m) cmd/main.go\n"},
			has:   []string{"mv _build/bin/cmd _build/bin/tool"},
		},
		"or else its module's": {
			files: map[string]string{"go.mod": "module example.test/tool/v2\n", "src/main.go": program},
			has:   []string{"mv _build/bin/src _build/bin/tool"},
		},
		"but not another program's": {
			files: map[string]string{"go.mod": module, "cmd/main.go": program, "cmd/m/main.go": program},
			lacks: []string{"mv "},
		},
		"a library's program is a module in cli": {
			files: map[string]string{"go.mod": module, "m.go": "package m\n", "cli/tool/go.mod": module, "cli/tool/main.go": program},
			has:   []string{"go build -C cli/tool "},
		},
		"a library's examples are no programs": {
			files: map[string]string{"go.mod": module, "m.go": "package m\n", "examples/hello/main.go": program},
			has:   []string{"_build/pkg/"}, lacks: []string{"_build/bin/"},
		},
		"vendored crates that nothing names": {
			files: map[string]string{"Cargo.toml": "", "src/main.rs": "", "vendor/dep/.cargo-checksum.json": "{}"},
			has:   []string{`directory = "vendor"`},
		},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			plan, err := buildsys.Plan(testbed.Tree(t, test.files), "m")
			if err != nil {
				t.Fatal(err)
			}
			command := plan.Steps[0].Command
			if plan.BuildSystem == buildsys.Go.Name && plan.Env["GOFLAGS"] != strings.TrimSpace("-trimpath "+test.goFlags) {
				t.Errorf("GOFLAGS is %q", plan.Env["GOFLAGS"])
			}
			for _, text := range test.has {
				if !strings.Contains(command, text) {
					t.Errorf("no %q in:\n%s", text, command)
				}
			}
			for _, text := range test.lacks {
				if strings.Contains(command, text) {
					t.Errorf("%q is in:\n%s", text, command)
				}
			}
		})
	}
}
