package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	agentnode "github.com/portyard/portyard/agent-node"
	"github.com/portyard/portyard/internal/base/plain"
	"github.com/portyard/portyard/internal/port/patch"
	"github.com/portyard/portyard/internal/port/recipe"
	"github.com/portyard/portyard/internal/sandbox"
	"github.com/portyard/portyard/internal/source"
	"github.com/portyard/portyard/protocol"
)

// native times the recipe's installs and commands in an amd64 box. Starting the box, unpacking the
// source and downloading are free.
func (b *bench) native(ctx context.Context, s subject) (measurement, error) {
	var file protocol.RecipeFile
	if err := readJSON(b.recipePath(s), &file); err != nil {
		return measurement{}, err
	}
	pool, err := agentnode.Sandboxes(ctx, agentnode.Config{Home: b.dir, Name: "bench"})
	if err != nil {
		return measurement{}, err
	}
	defer pool.Close()
	// The first port has put the recipe's Go modules in the node's cache, which twins share.
	return b.median(func() (measurement, error) { return b.nativeBuild(ctx, pool, file) })
}

// timeScript downloads $PACKAGES, and times build.sh.
const timeScript = `if [ -n "$PACKAGES" ]; then
  apt-get -q update && apt-get install -qy --no-install-recommends --download-only $PACKAGES && apt-cache gencaches || exit
fi
cd source && bash -c 'TIMEFORMAT="%R %U %S"; { time sh -e ../build.sh 2>&1; } 2>../times'`

func (b *bench) nativeBuild(ctx context.Context, pool *sandbox.Pool, file protocol.RecipeFile) (m measurement, err error) {
	work := filepath.Join(b.dir, "amd64")
	defer os.RemoveAll(work)
	if err := errors.Join(os.RemoveAll(work), writeFile(filepath.Join(work, "build.sh"), nativeScript(file.Recipe))); err != nil {
		return m, err
	}
	tree := filepath.Join(work, "source")
	if _, err := source.NewFetcher(source.ConfigFromEnv()).Fetch(ctx, file.Source, tree, nil); err != nil {
		return m, err
	}
	for _, change := range file.Recipe.Patches {
		if err := patch.Apply(tree, change); err != nil {
			return m, err
		}
	}
	box, err := pool.Open(ctx, sandbox.Spec{Job: "bench", Arch: sandbox.AMD64, Toolchains: file.Recipe.Toolchains, Dir: work})
	if err != nil {
		return m, err
	}
	defer box.Close()
	var output strings.Builder
	env := map[string]string{"PACKAGES": strings.Join(file.Recipe.Packages, " ")}
	exit, err := box.Exec(ctx, sandbox.Command{Script: timeScript, Env: env, Output: &output})
	if err != nil || exit.Code != 0 {
		return m, cmp.Or(err, fmt.Errorf("the amd64 build exited with %d:\n%s", exit.Code, plain.TailBytes(output.String(), 2000)))
	}
	times, err := os.ReadFile(filepath.Join(work, "times"))
	if err != nil {
		return m, err
	}
	var user, system float64
	_, err = fmt.Sscan(string(times), &m.Wall, &user, &system)
	m.Version, m.CPU, m.Load = measurementVersion, user+system, loadAverage()
	return m, err
}

func nativeScript(plan protocol.Recipe) string {
	script := "export DEBIAN_FRONTEND=noninteractive LC_ALL=C\n"
	if len(plan.Packages) > 0 {
		script += "apt-get install -qy --no-install-recommends " + strings.Join(plan.Packages, " ") + "\n"
	}
	for i, block := range recipe.Commands(plan) {
		switch {
		case i == 0:
			script += block.Script + "\n"
		case block.Title == string(protocol.PhaseInstall):
			script += "(" + block.Script + "\n) || true\n"
		default:
			script += "(" + block.Script + "\n)\n"
		}
	}
	return script
}
