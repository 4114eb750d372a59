package sandbox

import (
	"context"
	"maps"

	"github.com/portyard/portyard/internal/sandbox/engine"
	"github.com/portyard/portyard/internal/sandbox/images"
	"github.com/portyard/portyard/protocol"
)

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

// Environment implements Box. It describes the same image as Pool.Environment, so that the two agree.
func (c *container) Environment(ctx context.Context, packages []string) (protocol.Environment, error) {
	spec := c.spec
	spec.NoAccel = false
	env, err := c.pool.environment(ctx, spec, packages)
	env.Image, env.Accelerated = c.image.Name, c.image.Accelerated
	return env, err
}

func (p *Pool) environment(ctx context.Context, spec Spec, packages []string) (protocol.Environment, error) {
	img, err := p.images.Get(ctx, spec.request())
	if err != nil {
		return protocol.Environment{}, err
	}
	found, err := p.images.Contents(ctx, img)
	if err != nil {
		return protocol.Environment{}, err
	}
	env := protocol.Environment{
		Image: img.Name, Accelerated: img.Accelerated, Tools: img.Profile.ToolVersions(found.Installed),
		Layers: map[string]string{"base": found.Base}, Packages: map[string]string{},
	}
	if img.Custom {
		// The user's image may hold anything besides packages.
		env.Layers["base"] = engine.ShortDigest(img.ID)
	}
	for _, toolchain := range spec.Toolchains {
		members := maps.Clone(found.Installed)
		maps.DeleteFunc(members, func(name, _ string) bool {
			provider, _ := img.Profile.Provided(name)
			return provider != toolchain
		})
		env.Layers[string(toolchain)] = images.Digest(members)
	}
	for _, name := range packages {
		version, installed := found.Installed[name]
		if !installed {
			list, err := p.catalogs.Lists(ctx, img, spec.Progress)
			if err != nil {
				return protocol.Environment{}, err
			}
			version = list.Version(name)
		}
		env.Packages[name] = version
	}
	return env, nil
}
