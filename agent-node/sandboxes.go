package agentnode

import (
	"context"
	"runtime"
	"time"

	"github.com/portyard/portyard/internal/sandbox"
	"github.com/portyard/portyard/internal/settings"
	"github.com/portyard/portyard/jetstream"
	"github.com/portyard/portyard/protocol"
)

// Config describes an agent node.
type Config struct {
	// Home is the state home's path, and Name the node's.
	Home string
	Name string
	// Slots is how many jobs it runs at once.
	Slots int
	// Images shares sandbox images with the fleet's other nodes. It is for Portyard's own use.
	Images sandbox.ImageStore
	// Settings is for Portyard's own use. Nil reads them from the environment.
	Settings *settings.Settings

	// The rest is for Run.

	// Conn was dialled under the node's name.
	Conn *jetstream.Conn
	// Platforms are those it takes jobs for; empty means all.
	Platforms []protocol.Platform
	// Run, when set, is the one attached run that the node works for.
	Run string
	// Grace is how long running jobs may go on once the node is told to stop.
	Grace   time.Duration
	Release string
}

// Sandboxes returns the node's boxes: emulated, with the host-speed layer where there is one for this
// machine. It starts nothing, so a run that is all cached costs no container. The caller closes it.
// It is for Portyard's own use.
func Sandboxes(ctx context.Context, cfg Config) (*sandbox.Pool, error) {
	env := cfg.Settings.OrFromEnv()
	if env.SandboxErr != nil {
		return nil, env.SandboxErr
	}
	boxes := env.Sandbox
	boxes.Home, boxes.Node, boxes.Images = cfg.Home, cfg.Name, cfg.Images
	if runtime.GOARCH != "riscv64" {
		boxes.Emulator = systemBinfmt.ensure
	}
	boxes.Accelerate = runtime.GOARCH == "amd64"
	return sandbox.New(ctx, boxes)
}
