package sandbox

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/portyard/portyard/protocol"
)

// facts is what an image holds. An image never changes, so they are stored under its id.
type facts struct {
	Machine string `json:"machine"`
	// Distributions are the ID and ID_LIKE of its os-release.
	Distributions []string          `json:"distributions"`
	Installed     map[string]string `json:"installed"`
	// Base is a digest of the packages that it held before any toolchain was added.
	Base string `json:"base"`
}

const factsFolder = "images-v1"

// describe returns an image's facts, and refuses one that is not what its platform needs.
func (p *Pool) describe(ctx context.Context, img image) (*facts, error) {
	found, err := p.loadFacts(ctx, img)
	switch {
	case err != nil:
		return nil, err
	case found.Machine != "riscv64":
		return nil, protocol.Errorf(protocol.CauseImage, "the image %s is for %s, not riscv64: build or pull it with --platform linux/riscv64", img.name, found.Machine)
	case len(found.Distributions) > 0 && !slices.ContainsFunc(found.Distributions, img.profile.Is):
		return nil, protocol.Errorf(protocol.CauseImage, "the image %s holds %s, but the platform is %s: pass the matching --platform", img.name, found.Distributions[0], img.profile.Name)
	}
	return found, nil
}

func (p *Pool) loadFacts(ctx context.Context, img image) (*facts, error) {
	path := filepath.Join(p.cfg.CacheDir, factsFolder, fmt.Sprintf("%s-%s.json", img.profile.Name, img.id))
	if known, ok := p.facts.Load(path); ok {
		return known.(*facts), nil
	}
	found := &facts{}
	if stored, err := os.ReadFile(path); err != nil || json.Unmarshal(stored, found) != nil {
		if found, err = p.readFacts(ctx, img); err != nil {
			return nil, err
		}
		encoded, _ := json.Marshal(found) // plain data
		if err := writeWhole(path, encoded); err != nil {
			return nil, classify(err)
		}
	}
	p.facts.Store(path, found)
	return found, nil
}

func (p *Pool) readFacts(ctx context.Context, img image) (*facts, error) {
	script := fmt.Sprintf(`uname -m; echo ---
[ ! -r /etc/os-release ] || (. /etc/os-release; echo "${ID:-} ${ID_LIKE:-}"); echo ---
{ %s; } 2>/dev/null; echo ---
cat %s 2>/dev/null; true`, img.profile.Scripts.Installed, baseRecord)
	var output strings.Builder
	if err := p.runOnce(ctx, img, script, []string{"--network=none"}, &output); err != nil {
		return nil, errorOr(ctx, unavailable(img, err, "it must be a linux/riscv64 image with /bin/sh; `portyard doctor` checks this machine"))
	}
	parts := strings.Split(output.String(), "---\n")
	if len(parts) != 4 {
		return nil, protocol.Errorf(protocol.CauseImage, "the image %s gave no account of itself: %.200q", img.name, output.String())
	}
	found := &facts{Machine: strings.TrimSpace(parts[0]), Distributions: strings.Fields(parts[1]), Installed: readPairs(parts[2])}
	found.Base = digestOf(found.Installed)
	if parts[3] != "" {
		found.Base = digestOf(readPairs(parts[3]))
	}
	return found, nil
}

// runOnce runs one of the sandbox's own scripts in a container that no package's code has touched.
func (p *Pool) runOnce(ctx context.Context, img image, script string, extra []string, stdout io.Writer) error {
	e, err := p.ready(ctx)
	if err != nil {
		return err
	}
	name := containerName()
	args, env := p.runArgs(e, name, "query", img)
	args = slices.Concat(args, envArgs(env), extra, []string{"--rm", img.name, "-c", announceStart + script})
	pin := pinOnStart(func() { e.pinBridge(ctx, p.cfg.Network) })
	if err = stream(ctx, e.host, Process{Args: e.command(args...), Stdout: stdout, Stderr: pin}); err != nil {
		_ = e.removeContainers(context.WithoutCancel(ctx), name) // a sweep finds what is left
	}
	return err
}

func digestOf(versions map[string]string) string {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(versions)) {
		fmt.Fprintln(&text, name, versions[name])
	}
	return shortDigest(text.String())
}

// Environment implements Provider. It starts a container only for an image or a day's package list
// that it has not seen yet.
func (p *Pool) Environment(ctx context.Context, query protocol.EnvironmentQuery) (protocol.Environment, error) {
	spec := Spec{Platform: query.Platform, Image: query.Image, FreshAfter: query.RefreshBefore}
	env, err := p.environment(ctx, spec, query.Packages)
	if err != nil {
		return env, err
	}
	// A query gathers many jobs' toolchains, and the image with all of them at once may never be needed.
	for _, toolchain := range query.Toolchains {
		spec.Toolchains = []protocol.Toolchain{toolchain}
		with, err := p.environment(ctx, spec, nil)
		if err != nil {
			return env, err
		}
		env.Layers[string(toolchain)] = with.Layers[string(toolchain)]
		maps.Copy(env.Tools, with.Tools)
	}
	return env, nil
}

// Environment implements Box. It asks what Pool.Environment asks, so that the two agree.
func (c *container) Environment(ctx context.Context, packages []string) (protocol.Environment, error) {
	spec := c.spec
	spec.NoAccel = false
	env, err := c.pool.environment(ctx, spec, packages)
	env.Image, env.Accelerated = c.image.name, c.image.accelerated
	return env, err
}

func (p *Pool) environment(ctx context.Context, spec Spec, packages []string) (protocol.Environment, error) {
	img, err := p.image(ctx, spec)
	if err != nil {
		return protocol.Environment{}, err
	}
	found, err := p.describe(ctx, img)
	if err != nil {
		return protocol.Environment{}, err
	}
	env := protocol.Environment{
		Image: img.name, Accelerated: img.accelerated, Tools: img.profile.ToolVersions(found.Installed),
		Layers: map[string]string{"base": found.Base}, Packages: map[string]string{},
	}
	if img.custom {
		// The user's image may hold anything besides packages.
		env.Layers["base"] = shortDigest(img.id)
	}
	for _, toolchain := range spec.Toolchains {
		members := maps.Clone(found.Installed)
		maps.DeleteFunc(members, func(name, _ string) bool {
			provider, _ := img.profile.Provided(name)
			return provider != toolchain
		})
		env.Layers[string(toolchain)] = digestOf(members)
	}
	for _, name := range packages {
		version, installed := found.Installed[name]
		if !installed {
			list, err := p.catalog(ctx, img, orDiscard(spec.Progress))
			if err != nil {
				return protocol.Environment{}, err
			}
			version = list.version(name)
		}
		env.Packages[name] = version
	}
	return env, nil
}

// writeWhole writes a file so that no reader sees a part of it.
func writeWhole(path string, content []byte) error {
	return placeFile(path, func(file *os.File) error {
		_, err := file.Write(content)
		return err
	})
}

// placeFile has fill write a temporary file, which takes path's place if all goes well.
func placeFile(path string, fill func(*os.File) error) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(path), ".partial")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	defer file.Close()
	if err := fill(file); err != nil {
		return err
	}
	if err := file.Chmod(0o644); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}
