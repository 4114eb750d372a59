// Package recipe checks a recipe and writes it as shell scripts. It runs nothing.
package recipe

import (
	"fmt"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/portyard/portyard/internal/sandbox/platform"
	"github.com/portyard/portyard/protocol"
)

// StageDir is $STAGE, relative to the workspace.
const StageDir = "stage"

// SourceDir is where a package's source lies, relative to the workspace. Atesor's plans name this path.
func SourceDir(name string) string { return path.Join("repos", name) }

var (
	variableName = regexp.MustCompile(`^[A-Za-z_]\w*$`)
	packageName  = regexp.MustCompile(`^[A-Za-z0-9][\w.+-]*$`)
	flagPattern  = regexp.MustCompile(`^[\w*?=+,./:@!\[\]-]+$`)
	phases       = []protocol.Phase{protocol.PhasePrepare, protocol.PhaseConfigure, protocol.PhaseBuild, protocol.PhaseInstall}
)

// Check refuses a recipe whose fields, other than its commands, would not stay text in a script.
func Check(recipe protocol.Recipe) error {
	if err := protocol.CheckVersion("the recipe", recipe.Version); err != nil {
		return err
	}
	if len(recipe.Steps) == 0 {
		return fmt.Errorf(`the recipe has no steps: add one such as {"phase": "build", "command": "make"}`)
	}
	if recipe.Dir != "" && !filepath.IsLocal(recipe.Dir) {
		return fmt.Errorf("the recipe's dir %q leaves the source tree: give a relative path inside it", recipe.Dir)
	}
	for _, step := range recipe.Steps {
		if !slices.Contains(phases, step.Phase) {
			return fmt.Errorf("the recipe has a step of phase %q: use one of %v", step.Phase, phases)
		}
	}
	for _, toolchain := range recipe.Toolchains {
		if err := platform.CheckToolchain(toolchain); err != nil {
			return fmt.Errorf("the recipe asks for an %w", err)
		}
	}
	for name := range recipe.Env {
		if !variableName.MatchString(name) {
			return fmt.Errorf("the recipe's env has %q, which is no variable name", name)
		}
	}
	for _, name := range recipe.Packages {
		if !packageName.MatchString(name) {
			return fmt.Errorf("the recipe's packages have %q, which is no package name", name)
		}
	}
	return checkCompiler(recipe.Compiler)
}

func checkCompiler(flags protocol.CompilerFlags) error {
	for _, pattern := range flags.Drop {
		if !flagPattern.MatchString(pattern) {
			return fmt.Errorf("the recipe drops %q, which is no pattern of a compiler flag such as -msse*", pattern)
		}
	}
	for _, flag := range slices.Concat(flags.C, flags.CXX, flags.Link) {
		if strings.ContainsAny(flag, "\n\x00") {
			return fmt.Errorf("the recipe's compiler flag %q spans lines: give one flag an item", flag)
		}
	}
	return nil
}
