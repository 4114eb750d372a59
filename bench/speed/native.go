package main

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	agentnode "github.com/portyard/portyard/agent-node"
	"github.com/portyard/portyard/internal/port/buildsys"
	"github.com/portyard/portyard/internal/port/patch"
	"github.com/portyard/portyard/internal/port/recipe"
	"github.com/portyard/portyard/internal/sandbox/platform"
	"github.com/portyard/portyard/internal/source"
	"github.com/portyard/portyard/protocol"
)

//go:embed native.sh
var nativeImageScript string

// nativeImage returns an amd64 image with the sandbox's packages and Go release, and builds it at first.
func (b *bench) nativeImage(ctx context.Context) (string, error) {
	pool, err := agentnode.Sandboxes(ctx, agentnode.Config{Home: b.dir, Name: "bench"})
	if err != nil {
		return "", err
	}
	defer pool.Close()
	env, err := pool.Environment(ctx, protocol.EnvironmentQuery{Toolchains: []protocol.Toolchain{protocol.ToolchainGo}})
	if err != nil {
		return "", err
	}
	release := strings.Join(strings.SplitN(env.Tools["go"]+"..", ".", 3)[:2], ".")
	image := "localhost/portyard-bench/amd64:go" + release
	if command(ctx, nil, "podman", "image", "exists", image).Run() == nil {
		return image, nil
	}
	profile, err := platform.Lookup(platform.Debian)
	if err != nil {
		return "", err
	}
	packages := append(profile.BasePackages(), "golang-"+release+"-go")
	packages = append(packages, profile.ToolchainPackages([]protocol.Toolchain{protocol.ToolchainRust})...)
	fmt.Fprint(os.Stderr, "(building the amd64 image) ")
	_, _, err = timed(command(ctx, []string{"IMAGE=" + image, "PACKAGES=" + strings.Join(packages, " ")}, "sh", "-c", nativeImageScript))
	return image, err
}

// native times the recipe's installs and commands on amd64, from inside a container: starting that,
// and unpacking the source, are free.
func (b *bench) native(ctx context.Context, s subject) (measurement, error) {
	image, err := b.nativeImage(ctx)
	if err != nil {
		return measurement{}, err
	}
	var file protocol.RecipeFile
	if err := readJSON(b.recipePath(s), &file); err != nil {
		return measurement{}, err
	}
	if len(file.Recipe.Packages) > 0 || buildsys.Of(file.Recipe) == buildsys.Go {
		// This run only warms the downloads.
		if _, err := b.nativeBuild(ctx, image, file); err != nil {
			return measurement{}, err
		}
	}
	return b.median(func() (measurement, error) { return b.nativeBuild(ctx, image, file) })
}

func (b *bench) nativeBuild(ctx context.Context, image string, file protocol.RecipeFile) (measurement, error) {
	work, debs, modules := filepath.Join(b.dir, "amd64", "work"), filepath.Join(b.dir, "amd64", "debs"), filepath.Join(b.dir, "amd64", "modules")
	defer os.RemoveAll(work)
	tree := filepath.Join(work, "source")
	err := errors.Join(os.RemoveAll(work), os.MkdirAll(debs, 0o755), os.MkdirAll(modules, 0o755), writeFile(filepath.Join(work, "build.sh"), nativeScript(file.Recipe)))
	if err != nil {
		return measurement{}, err
	}
	if _, err := source.NewFetcher(source.ConfigFromEnv()).Fetch(ctx, file.Source, tree, nil); err != nil {
		return measurement{}, err
	}
	for _, change := range file.Recipe.Patches {
		if err := patch.Apply(tree, change); err != nil {
			return measurement{}, err
		}
	}
	args := []string{"podman", "run", "--rm", "--ulimit=nofile=4096:4096", "--ulimit=nproc=16384:16384",
		"--volume", work + ":/work", "--volume", debs + ":/var/cache/apt/archives", "--volume", modules + ":/root/go/pkg/mod",
		"--volume=/etc/ssl/certs/ca-certificates.crt:/etc/ssl/certs/ca-certificates.crt:ro", "--env=GOPROXY", "--env=GOFLAGS=-modcacherw", "--workdir=/work/source"}
	if _, err := os.Stat("/sys/fs/cgroup/unified"); err == nil {
		args = append(args, "--runtime=runc")
	}
	m, output, err := timed(command(ctx, nil, append(args, image, "bash", "-c",
		`apt-cache gencaches >&2; exec 3>&1; TIMEFORMAT='%R %U %S'; { time sh -e /work/build.sh >&4 2>&4; } 4>&2 2>&3`)...))
	if err != nil {
		return m, err
	}
	var user, system float64
	_, err = fmt.Sscan(string(output), &m.Wall, &user, &system)
	m.CPU = user + system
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
