package workbench

import (
	"context"
	"encoding/json"
	"path"
	"slices"

	"github.com/portyard/portyard/internal/sandbox"
	"github.com/portyard/portyard/protocol"
)

// recallCompiled lays out the project's compile cache for the steps that follow.
func (b *Build) recallCompiled(ctx context.Context) {
	// A pass adds concessions to the stored recipe, and they change no build.
	built := b.Recipe
	built.Concessions = nil
	recipe, _ := json.Marshal(built) // plain data
	tree := b.Tree().InBox
	b.Box.Recall(ctx, sandbox.Sources{Tree: tree, Dir: path.Join(tree, b.Recipe.Dir), Recipe: string(recipe)})
}

// configuringSteps counts the steps that prepare and configure a build which follows them.
func (b *Build) configuringSteps() int {
	return max(0, slices.IndexFunc(b.Recipe.Steps, func(step protocol.Step) bool {
		return step.Phase != protocol.PhasePrepare && step.Phase != protocol.PhaseConfigure
	}))
}

// recallConfigured returns how many steps the compile cache has stood in for.
func (b *Build) recallConfigured(ctx context.Context) (int, error) {
	steps := b.configuringSteps()
	if steps == 0 {
		return 0, nil
	}
	b.Journal.Enter(string(protocol.PhaseConfigure))
	printed, found, err := b.Box.RecallConfigured(ctx)
	if !found {
		return 0, err
	}
	b.Journal.Printf("==> compile cache: configuring is reused, since no file that it read has changed. It printed:\n%s", printed)
	b.trial.Printed = printed
	return steps, nil
}

// KeepCompiled ends the build's processes, and stores its compile cache for the next build. What a
// program for the node's own CPU has helped to make is dropped: a build that reused it would not run
// that program, and so would pass.
func (b *Build) KeepCompiled() {
	if b.foreign.First() == "" {
		b.Box.Keep()
	}
}
