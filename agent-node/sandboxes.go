package agentnode

import (
	"context"
	"runtime"

	"github.com/portyard/portyard/internal/sandbox"
)

// Config describes an agent node.
type Config struct {
	// Home is the state home's path, and Name the node's.
	Home string
	Name string
	// Slots is how many jobs it runs at once.
	Slots int
	// Images shares sandbox images with the fleet's other nodes.
	Images sandbox.ImageStore
}

// Sandboxes returns the node's boxes: emulated, with the host-speed layer where there is one for this
// machine. It starts nothing, so a run that is all cached costs no container. The caller closes it.
func Sandboxes(ctx context.Context, cfg Config) (*sandbox.Pool, error) {
	settings, err := sandbox.ConfigFromEnv()
	if err != nil {
		return nil, err
	}
	settings.Home, settings.Node, settings.Images = cfg.Home, cfg.Name, cfg.Images
	if runtime.GOARCH != "riscv64" {
		settings.Emulator = systemBinfmt.ensure
	}
	settings.Accelerate = runtime.GOARCH == "amd64"
	return sandbox.New(ctx, settings)
}
