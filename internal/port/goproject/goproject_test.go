package goproject

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/portyard/portyard/internal/base/tree"
)

func write(t testing.TB, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func run(t *testing.T, dir, script string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "sh", "-ec", script)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "SRC="+dir, "GIT_COMMITTER_DATE=2026-01-02T03:04:05+01:00")
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v: %s", script, err, output)
	}
	return string(output)
}

// flagsIn describes the builds of a folder, with their stamps as a shell works them out.
func flagsIn(t *testing.T, dir string) string {
	t.Helper()
	var builds []string
	for _, build := range Builds(tree.New(dir), ".") {
		setup, flag := build.LinkerFlags()
		builds = append(builds, fmt.Sprint(build.Main, " ", build.Tags, " ", run(t, dir, setup+"echo"+flag)))
	}
	return strings.Join(strings.Fields(strings.Join(builds, "; ")), " ")
}

func TestUpstreamFlags(t *testing.T) {
	tests := []struct{ name, file, text, tagged, plain string }{
		{
			name: "GoReleaser", file: ".goreleaser.yml",
			text: `project_name: tool
builds:
  - {goos: [darwin], tags: [cocoa]}
  - {goarch: [amd64], main: ./cmd/a, tags: [fast]}
  - main: ./cmd/a/main.go
    goarch: [amd64, arm64]
    flags: [-trimpath, -tags=netgo]
    tags: [sqlite, "{{ .Env.TAG }}", with_avx2]
    ldflags: -s -X 'a.Version=v{{.Version}}' -X a.Name={{ .ProjectName }} -X a.Key={{.Env.KEY}} -X=a.Date={{ .Date }}
  - {main: ./cmd/b, ldflags: ['-X main.evil=$(id);id']}`,
			tagged: "cmd/a [netgo sqlite] -ldflags=-X a.Version=v1.2.3 -X a.Name=tool -X a.Date=2026-01-02T03:04:05+01:00 ; cmd/b []",
			plain:  "cmd/a [netgo sqlite] -ldflags= -X a.Name=tool ; cmd/b []",
		},
		{
			name: "Makefile", file: "Makefile",
			text: strings.ReplaceAll(`GO ?= go
RELEASE := 4.5.6
TAG = $(shell git describe --tags --always 2>/dev/null || echo dev)
TAGS := netgo
ifeq ($(OS),Darwin)
	TAGS += cocoa
endif
FLAGS = -X main.tag=$(TAG) -X main.release=${RELEASE} \
	-X 'main.user=$(shell whoami)' -X main.old=1.0 -X main.file=$(shell cat VERSION)
debug:
	$(GO) build -tags debug
build: bin/tool
bin/tool:
	@CGO_ENABLED=0 $(GO) build -tags "$(TAGS) osusergo" -ldflags "$(FLAGS)" -o $@ example.test/m/cmd/tool
`, "\n", "\r\n"),
			tagged: "cmd/tool [netgo osusergo] -ldflags=-X main.tag=v1.2.3 -X main.release=4.5.6 -X main.file=7.8",
			plain:  "cmd/tool [netgo osusergo] -ldflags= -X main.release=4.5.6 -X main.file=7.8",
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			dir := write(t, map[string]string{test.file: test.text, "go.mod": "module example.test/m\n", "VERSION": "7.8\r\n"})
			if got := flagsIn(t, dir); got != test.plain {
				t.Errorf("without history:\n got %s\nwant %s", got, test.plain)
			}
			run(t, dir, "git init -q && git -c user.name=a -c user.email=a@example.test commit -q --allow-empty -m first && git tag v1.2.3")
			if got := flagsIn(t, dir); got != test.tagged {
				t.Errorf("at a tag:\n got %s\nwant %s", got, test.tagged)
			}
		})
	}
}

func FuzzFlagsStayText(f *testing.F) {
	f.Add("A = $(A)$(A)$(A)\nbuild:\n\tgo build -tags '$(A) x;y' -ldflags \"-X a.b=`id` -X a.c=$$(id) -X a.d=$(shell cat x;id)\" $(")
	f.Add("builds: [{ldflags: '-X a.b=⟦file:x⟧{1..99999999} -X \"a.c=x y\"', tags: '{{'}]")
	f.Fuzz(func(t *testing.T, text string) {
		for _, build := range Builds(tree.New(write(t, map[string]string{"Makefile": text, ".goreleaser.yml": text})), ".") {
			_, flag := build.LinkerFlags()
			if words := strings.Join(build.Tags, "") + strings.TrimSuffix(strings.TrimPrefix(flag, ` -ldflags="`), `"`); strings.ContainsAny(words, "`\"'();\n\\") {
				t.Errorf("the flags hold shell: %s", words)
			}
		}
	})
}
