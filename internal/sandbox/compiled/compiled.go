// Package compiled keeps what a project has compiled, for its next build.
//
// No hash can vouch for such a cache, so each belongs to one project. It lies on the host that runs the
// containers. A box takes it off the shelf, and only a box that ends well puts it back: no two boxes
// share one, and a crash leaves nothing half written. A cache is best effort, and never fails a build.
package compiled

import (
	"context"
	"crypto/sha256"
	_ "embed"
	"fmt"
	"strings"

	"github.com/portyard/portyard/internal/sandbox/engine"
)

// Folder holds the caches, under a host's cache folder.
const Folder = "compiled-v1"

// The scripts that run in a box.
var (
	//go:embed scripts/gcc.sh
	gcc string
	//go:embed scripts/go.sh
	golang string
	//go:embed scripts/cargo.sh
	cargo string
	//go:embed scripts/configure.sh
	configure string
)

// tools is the table of compilers. Each script defines recall, which lays out what was kept before a
// build's steps, and keep, which gathers what is safe to use again. They are given:
//
//	KEPT    the project's cache
//	NOTES   a folder that lasts as long as the box
//	TREE    the source, and DIR the folder in it where the steps run
//	RECIPE  a digest of the recipe
//	CCACHE  the folder of ccache, and LIMIT its size in KiB
var tools = []string{gcc, golang, cargo}

// The scripts that call each tool's function.
var (
	Recall = forEachTool("recall")
	Keep   = forEachTool("keep")
)

// The scripts for the steps that come before the build. They are given the same.
var (
	RecallConfigured = prelude + "exec 2>/dev/null\n" + configure + "recall"
	KeepConfigured   = prelude + configure + "keep"
)

const prelude = "export LC_ALL=C NOTES=/var/lib/portyard-compiled\nmkdir -p $NOTES \"$KEPT\" || exit 1\n"

func forEachTool(function string) string {
	var script strings.Builder
	script.WriteString(prelude)
	for _, tool := range tools {
		script.WriteString("(\n" + tool + function + "\n) 2>/dev/null\n")
	}
	return script.String() + "exit 0"
}

//go:embed scripts/shelf.sh
var shelfScript string

// Shelf is the caches of one host. Its paths are the host's.
type Shelf struct {
	Host engine.Host
	Dir  string
	// Limit is in bytes. Past it, the caches that were used longest ago go.
	Limit int64
}

// Take moves a cache to the folder to, unless it is damaged. If onlyBy is set, it must be that writer's.
func (s Shelf) Take(ctx context.Context, key, to, onlyBy string) error {
	return s.run(ctx, "take", key, to, onlyBy)
}

// Put moves the folder from onto the shelf, in the place of any cache with that key.
func (s Shelf) Put(ctx context.Context, key, from, writer string) error {
	return s.run(ctx, "put", key, from, writer)
}

func (s Shelf) run(ctx context.Context, action, key, folder, writer string) error {
	name := fmt.Sprintf("%x", sha256.Sum256([]byte(key)))
	_, err := engine.Capture(ctx, s.Host, nil, "sh", "-c", shelfScript, "shelf", action, s.Dir, name, folder, writer, fmt.Sprint(s.Limit))
	return err
}
