package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/portyard/portyard/internal/base/usage"
	"github.com/portyard/portyard/internal/sandbox"
	"github.com/portyard/portyard/internal/sandbox/platform"
)

func newCleanCommand() *cobra.Command {
	var what sandbox.Cleaning
	var platformName string
	var all bool
	cmd := &cobra.Command{
		Use:   "clean",
		Short: "Remove leftover containers, and on request images and downloads",
		Long: `Remove the containers that this state home's dead processes left, the folders of killed image builds,
and on request images and downloads.

Images and downloads serve every state home on this machine, and come back when needed.
Running jobs, results and recipes are never touched.`,
		Example: `  portyard clean
  portyard clean --old-images
  portyard clean --all`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			what.Images, what.Downloads, what.Compiled = what.Images || all, what.Downloads || all, what.Compiled || all
			if platformName != "" {
				profile, err := platform.Lookup(platformName)
				if err != nil {
					return usage.Mark(err)
				}
				what.Platform = profile.Name
			}
			return cleanSandboxes(cmd, what)
		},
	}
	flags := cmd.Flags()
	flags.BoolVar(&what.OldImages, "old-images", false, "remove the images of other releases and settings")
	flags.BoolVar(&what.Images, "images", false, "remove all of Portyard's images")
	flags.StringVar(&platformName, "platform", "", "remove only this platform's images")
	flags.BoolVar(&what.Downloads, "downloads", false, "remove cached package lists, system packages and Go modules")
	flags.BoolVar(&what.Compiled, "compiled", false, "remove the projects' compile caches")
	flags.BoolVar(&all, "all", false, "remove images, downloads and compile caches")
	commandLineOnly(flags, "old-images", "images", "platform", "downloads", "compiled")
	return cmd
}

func cleanSandboxes(cmd *cobra.Command, what sandbox.Cleaning) error {
	pool, err := localSandboxes(cmd)
	if err != nil {
		return err
	}
	defer pool.Close()
	done, err := pool.Clean(cmd.Context(), what)
	var text strings.Builder
	for _, name := range done.Images {
		fmt.Fprintln(&text, "removed", name)
	}
	for _, name := range done.InUse {
		fmt.Fprintln(&text, "kept", name, "(in use)")
	}
	if done.Builds > 0 {
		fmt.Fprintln(&text, "removed the folders of killed image builds:", done.Builds)
	}
	fmt.Fprintf(&text, "Removed: containers %d, images %d, downloads %d MiB, compile caches %d MiB.\n",
		done.Containers, len(done.Images), done.DownloadBytes>>20, done.CompiledBytes>>20)
	return errors.Join(err, printResult(cmd, done, text.String()))
}
