package workbench

import (
	"context"
	"encoding/json"
	"path"

	"github.com/portyard/portyard/internal/sandbox"
)

// recallCompiled lays out the project's compile cache for the steps that follow.
func (b *Build) recallCompiled(ctx context.Context) {
	recipe, _ := json.Marshal(b.Recipe) // plain data
	tree := b.Tree().InBox
	b.Box.Recall(ctx, sandbox.Sources{Tree: tree, Dir: path.Join(tree, b.Recipe.Dir), Recipe: string(recipe)})
}

// KeepCompiled ends the build's processes, and stores its compile cache for the next build. What a
// program for the node's own CPU has helped to make is dropped: a build that reused it would not run
// that program, and so would pass.
func (b *Build) KeepCompiled() {
	if b.foreign.First() == "" {
		b.Box.Keep()
	}
}
