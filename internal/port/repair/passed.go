package repair

import (
	"context"
	"slices"
	"strings"

	"github.com/portyard/portyard/internal/port/repair/rules"
	"github.com/portyard/portyard/protocol"
)

// Improve makes the edits that would add to a recipe which has passed. They have not been built.
func Improve(ctx context.Context, cfg Config, passed protocol.Recipe, trial Trial) (protocol.Checkpoint, error) {
	c, err := passedCase(ctx, cfg, passed, trial)
	if err != nil {
		return protocol.Checkpoint{}, err
	}
	cfg.Observe = nil
	return accept(cfg, passed, rules.Improve(ctx, c))
}

// LostFeatures returns the recipe's concessions, with one for each optional library that its build went without.
func LostFeatures(ctx context.Context, cfg Config, passed protocol.Recipe, trial Trial) ([]string, error) {
	c, err := passedCase(ctx, cfg, passed, trial)
	if err != nil {
		return passed.Concessions, err
	}
	return rules.LostFeatures(ctx, c), nil
}

func passedCase(ctx context.Context, cfg Config, passed protocol.Recipe, trial Trial) (rules.Case, error) {
	c, err := newCase(ctx, cfg, passed)
	// Only config.log names the module behind a line such as "checking for VIDEO... no".
	c.Output, c.Log = trial.Printed, rules.CMakeCache(trial.Dir, passed)+rules.ConfigureLog(trial.Dir, passed)
	c.HasProgram = trial.Verification == nil || hasProgram(trial.Verification.RISCV64)
	return c, err
}

// hasProgram goes by what is installed, if anything is, since a build also makes programs for its own use.
func hasProgram(outputs []protocol.Artifact) bool {
	isInstalled := func(a protocol.Artifact) bool { return strings.HasPrefix(a.Path, protocol.OutputsStage+"/") }
	installs := slices.ContainsFunc(outputs, isInstalled)
	return slices.ContainsFunc(outputs, func(a protocol.Artifact) bool {
		return a.Type == "binary" && a.Role == "primary" && isInstalled(a) == installs
	})
}
