package main

import (
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	agentnode "github.com/portyard/portyard/agent-node"
	"github.com/portyard/portyard/internal/platform"
	"github.com/portyard/portyard/internal/sandbox"
	"github.com/portyard/portyard/protocol"
)

func init() { register(newSetupCommand) }

var toolchainNames = []protocol.Toolchain{protocol.ToolchainGo, protocol.ToolchainRust, protocol.ToolchainClang}

func newSetupCommand() *cobra.Command {
	var platforms, toolchains []string
	var image string
	var emulatorOnly, refresh bool
	cmd := &cobra.Command{
		Use:   "setup",
		Short: "Register the emulator and build the sandbox images ahead of the first run",
		Long: `Register the emulator and build the sandbox images ahead of the first run.

A run does all this itself when it needs to. Only registering the emulator needs root.`,
		Example: `  portyard setup
  portyard setup --toolchain go,rust
  sudo portyard setup --emulator`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if emulatorOnly {
				if err := agentnode.RegisterEmulator(cmd.Context()); err != nil {
					return err
				}
				say(cmd, "This machine runs riscv64 programs.")
				return printImages(cmd, []string{})
			}
			specs, err := setupSpecs(platforms, toolchains, image)
			if err != nil {
				return err
			}
			var freshAfter time.Time
			if refresh {
				freshAfter = time.Now()
			}
			return setUp(cmd, specs, freshAfter)
		},
	}
	flags := cmd.Flags()
	flags.StringSliceVar(&platforms, "platform", []string{string(platform.Default)}, "platforms to set up")
	flags.StringSliceVar(&toolchains, "toolchain", nil, "also build the images for go, rust or clang")
	flags.StringVar(&image, "image", "", "check your own riscv64 image instead")
	flags.BoolVar(&refresh, "refresh-image", false, "build the images anew, with today's packages")
	flags.BoolVar(&emulatorOnly, "emulator", false, "only register the emulator")
	commandLineOnly(flags, "emulator")
	return cmd
}

// setupSpecs returns a spec for each platform, alone and with each toolchain.
func setupSpecs(platforms, toolchains []string, image string) ([]sandbox.Spec, error) {
	var specs []sandbox.Spec
	for _, name := range platforms {
		profile, err := platform.Lookup(name)
		if err != nil {
			return nil, usageError("%v", err)
		}
		specs = append(specs, sandbox.Spec{Platform: profile.Name, Image: image})
		for _, toolchain := range toolchains {
			if !slices.Contains(toolchainNames, protocol.Toolchain(toolchain)) {
				return nil, usageError("unknown toolchain %q: use go, rust or clang", toolchain)
			}
			specs = append(specs, sandbox.Spec{Platform: profile.Name, Image: image, Toolchains: []protocol.Toolchain{protocol.Toolchain(toolchain)}})
		}
	}
	return specs, nil
}

func setUp(cmd *cobra.Command, specs []sandbox.Spec, freshAfter time.Time) error {
	pool, err := localSandboxes(cmd)
	if err != nil {
		return err
	}
	defer pool.Close()
	images := []string{}
	for _, spec := range specs {
		spec.FreshAfter = freshAfter
		name, err := pool.Prepare(cmd.Context(), spec)
		if err != nil {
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
	if wantsJSON(cmd) {
		return printJSON(cmd, map[string]any{"images": images})
	}
	for _, name := range images {
		if _, err := fmt.Fprintln(cmd.OutOrStdout(), "ready:", name); err != nil {
			return err
		}
	}
	return nil
}

// localSandboxes returns this machine's sandboxes, for all nodes of the state home.
func localSandboxes(cmd *cobra.Command) (*sandbox.Pool, error) {
	state, err := stateHome(cmd)
	if err != nil {
		return nil, err
	}
	pool, err := agentnode.Sandboxes(cmd.Context(), agentnode.Config{Home: state.Root})
	if err != nil {
		return nil, usageError("%v", err)
	}
	return pool, nil
}
