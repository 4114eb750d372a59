package sandbox

import (
	"context"
	"slices"
	"strings"

	"github.com/portyard/portyard/internal/sandbox/gorelease"
	"github.com/portyard/portyard/protocol"
)

// withGo puts the host's build of a Go release first in the command's PATH: the release that the command
// asks for, or else the image's own, where that would be emulated. If the node cannot have it, the
// image's go command is left to do what it would on a board.
func (c *container) withGo(ctx context.Context, cmd Command) Command {
	if !c.usesCaches() || !c.pool.emulated() || !slices.Contains(c.spec.Toolchains, protocol.ToolchainGo) {
		return cmd
	}
	release, asked := cmd.GoRelease, gorelease.Valid(cmd.GoRelease)
	if !asked && c.emulated() && !c.image.Accelerated {
		release = c.imageGo(ctx)
	}
	if !gorelease.Valid(release) {
		return cmd
	}
	bin, err := gorelease.Get(ctx, c.pool.images, c.spec.Platform, release, c.spec.Progress)
	if err == nil {
		cmd.Script = `export PATH="` + bin + `:$PATH"` + "\n" + cmd.Script
	} else if ctx.Err() == nil {
		c.engine.Tell(c.spec.Progress, "Note: the node has no %s to run at host speed: %v", release, err)
		if !asked {
			c.pool.imageGo.Store(c.image.ID, "") // or every command would wait for the same failure
		}
	}
	return cmd
}

// imageGo returns the release of Go in the image. A box's first command asks, before any package's code has run.
func (c *container) imageGo(ctx context.Context) string {
	if known, ok := c.pool.imageGo.Load(c.image.ID); ok {
		return known.(string)
	}
	answer, _ := c.script(ctx, "exec go env GOVERSION", nil) // an image of the user's may have no Go
	if answer = strings.TrimSpace(answer); ctx.Err() == nil {
		c.pool.imageGo.Store(c.image.ID, answer)
	}
	return answer
}
