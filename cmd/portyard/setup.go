package main

import (
	"errors"
	"slices"
	"time"

	"github.com/spf13/cobra"

	agentnode "github.com/portyard/portyard/agent-node"
	"github.com/portyard/portyard/internal/base/usage"
	"github.com/portyard/portyard/internal/sandbox"
	"github.com/portyard/portyard/internal/sandbox/platform"
	"github.com/portyard/portyard/protocol"
)

type setupFlags struct {
	platforms, toolchains []string
	image                 string
	emulatorOnly, refresh bool
}

func newSetupCommand() *cobra.Command {
	var f setupFlags
	cmd := &cobra.Command{
		Use:   "setup",
		Short: "Register the emulator and build the sandbox images ahead of the first run",
		Long: `Register the emulator and build the sandbox images ahead of the first run.

A run does all this itself when it needs to. Only registering the emulator needs root.`,
		Example: `  portyard setup
  portyard setup --toolchain go,rust
  sudo portyard setup --emulator`,
		Args: cobra.NoArgs,
		RunE: f.run,
	}
	flags := cmd.Flags()
	flags.StringSliceVar(&f.platforms, "platform", []string{string(platform.Default)}, "platforms to set up")
	flags.StringSliceVar(&f.toolchains, "toolchain", nil, "also build the images for go, rust or clang")
	flags.StringVar(&f.image, "image", "", "check your own riscv64 image instead")
	flags.BoolVar(&f.refresh, "refresh-image", false, "build the images anew, with today's packages")
	flags.BoolVar(&f.emulatorOnly, "emulator", false, "only register the emulator")
	commandLineOnly(flags, "emulator")
	return cmd
}

// setupSpecs returns a spec for each platform, alone and with each toolchain, and then their amd64 twins.
func setupSpecs(platforms, toolchains []string, image string) ([]sandbox.Spec, error) {
	var specs []sandbox.Spec
	for _, name := range platforms {
		profile, err := platform.Lookup(name)
		if err != nil {
			return nil, usage.Mark(err)
		}
		specs = append(specs, sandbox.Spec{Platform: profile.Name, Image: image})
		for _, toolchain := range toolchains {
			if err := platform.CheckToolchain(protocol.Toolchain(toolchain)); err != nil {
				return nil, usage.Mark(err)
			}
			specs = append(specs, sandbox.Spec{Platform: profile.Name, Image: image, Toolchains: []protocol.Toolchain{protocol.Toolchain(toolchain)}})
		}
	}
	for _, spec := range specs {
		spec.Arch = sandbox.AMD64
		specs = append(specs, spec)
	}
	return specs, nil
}

func (f *setupFlags) run(cmd *cobra.Command, _ []string) error {
	if f.emulatorOnly {
		if err := agentnode.RegisterEmulator(cmd.Context()); err != nil {
			return err
		}
		say(cmd, "This machine runs riscv64 programs.")
		return printImages(cmd, []string{})
	}
	specs, err := setupSpecs(f.platforms, f.toolchains, f.image)
	if err != nil {
		return err
	}
	started := time.Now()
	pool, err := localSandboxes(cmd)
	if err != nil {
		return err
	}
	defer pool.Close()
	images := []string{}
	for _, spec := range specs {
		if f.refresh {
			spec.FreshAfter = started
		}
		name, err := pool.Prepare(cmd.Context(), spec)
		if errors.Is(err, sandbox.ErrNoTwin) {
			continue
		} else if err != nil {
			return err
		}
		if err := pool.Try(cmd.Context(), spec); err != nil {
			return err
		}
		images = append(images, name)
	}
	return printImages(cmd, slices.Compact(images))
}

func printImages(cmd *cobra.Command, images []string) error {
	text := ""
	for _, name := range images {
		text += "ready: " + name + "\n"
	}
	return printResult(cmd, map[string]any{"images": images}, text)
}

// localSandboxes returns this machine's sandboxes, for all nodes of the state home.
func localSandboxes(cmd *cobra.Command) (*sandbox.Pool, error) {
	state, err := stateHome()
	if err != nil {
		return nil, err
	}
	pool, err := agentnode.Sandboxes(cmd.Context(), agentnode.Config{Home: state.Root, Settings: global.env})
	return pool, usage.Mark(err)
}
