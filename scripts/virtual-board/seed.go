// Command virtual-board fills a container store with the image that a board would be sent, and prints
// its name. Unpacking it on this machine takes seconds, where the virtual board would take many minutes.
// The store is the one that the storage.conf in its argument describes.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"slices"

	agentnode "github.com/portyard/portyard/agent-node"
	"github.com/portyard/portyard/internal/sandbox"
	"github.com/portyard/portyard/internal/sandbox/platform"
)

// store is this machine with another container store.
type store struct {
	sandbox.Local
	config string
}

func (s store) Run(ctx context.Context, process sandbox.Process) (int, error) {
	// Like the board, it cannot make an image, and is sent one.
	if slices.Contains(process.Args, "mmdebstrap") {
		return 1, nil
	}
	process.Args = append([]string{"env", "CONTAINERS_STORAGE_CONF=" + s.config}, process.Args...)
	return s.Local.Run(ctx, process)
}

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: virtual-board STORAGE_CONF")
	}
	name, err := seed(context.Background(), os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(name)
}

func seed(ctx context.Context, config string) (string, error) {
	builder, err := agentnode.Sandboxes(ctx, agentnode.Config{Name: "virtual-board"})
	if err != nil {
		return "", err
	}
	defer builder.Close()
	settings, err := sandbox.ConfigFromEnv()
	if err != nil {
		return "", err
	}
	settings.Host, settings.Builder, settings.Node, settings.Engine = store{config: config}, builder, "the virtual board", "podman"
	pool, err := sandbox.New(ctx, settings)
	if err != nil {
		return "", err
	}
	defer pool.Close()
	return pool.Prepare(ctx, sandbox.Spec{Platform: platform.Default, Progress: os.Stderr})
}
