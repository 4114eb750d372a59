package recipe

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/portyard/portyard/protocol"
)

// shell runs script after the recipe's set-up, with compilers that print their arguments.
func shell(t *testing.T, recipe protocol.Recipe, script string) string {
	t.Helper()
	tools := t.TempDir()
	for _, name := range []string{"gcc", "g++"} {
		if err := os.WriteFile(filepath.Join(tools, name), []byte("#!/bin/sh\nprintf '[%s]' \"$@\"\n"), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	cmd := exec.Command("sh", "-ec", Environment(recipe)+script)
	cmd.Env = []string{"PATH=" + tools + ":/usr/bin:/bin", "WRAPPERS=" + t.TempDir(), "SRC=/the source"}
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	return string(output)
}

func TestWrappersEditArguments(t *testing.T) {
	recipe := protocol.Recipe{Compiler: protocol.CompilerFlags{
		Drop: []string{"-msse*", "-m64"}, C: []string{"-fcommon", "-I$SRC/inc"}, CXX: []string{"-std=gnu++14"}, Link: []string{"-latomic"},
	}}
	for script, want := range map[string]string{
		`gcc -msse2 -c "a b.c" -m64`: "[-c][a b.c][-fcommon][-I/the source/inc]",
		`gcc -c a.cpp`:               "[-c][a.cpp][-std=gnu++14]",
		`g++ a.o -o a`:               "[a.o][-o][a][-std=gnu++14][-latomic]",
		`gcc -v`:                     "[-v]",
	} {
		if got := shell(t, recipe, script); got != want {
			t.Errorf("%s: got %s, want %s", script, got, want)
		}
	}
}

func TestEnvironmentStaysText(t *testing.T) {
	const value = "a'b \"c\" $(echo no) `x`\n$HOME"
	if got := shell(t, protocol.Recipe{Env: map[string]string{"V": value}}, `printf %s "$V"`); got != value {
		t.Errorf("got %q", got)
	}
}

func TestCheckRefusesFieldsThatAreNotText(t *testing.T) {
	steps := []protocol.Step{{Phase: protocol.PhaseBuild, Command: "make"}}
	for name, recipe := range map[string]protocol.Recipe{
		"no steps": {},
		"newer":    {Steps: steps, Version: protocol.Version + 1},
		"dir":      {Steps: steps, Dir: "../x"},
		"env":      {Steps: steps, Env: map[string]string{"A;b": ""}},
		"package":  {Steps: steps, Packages: []string{"--allow-unauthenticated"}},
		"drop":     {Steps: steps, Compiler: protocol.CompilerFlags{Drop: []string{"x) id;; y"}}},
		"flag":     {Steps: steps, Compiler: protocol.CompilerFlags{C: []string{"\nWRAPPER\n"}}},
	} {
		if Check(recipe) == nil {
			t.Errorf("%s: accepted", name)
		}
	}
}
