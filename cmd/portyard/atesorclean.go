package main

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/portyard/portyard/internal/console"
	"github.com/portyard/portyard/internal/plain"
	"github.com/portyard/portyard/internal/platform"
	"github.com/portyard/portyard/internal/sandbox"
	"github.com/portyard/portyard/protocol"
)

func (a *atesorCommand) clean(cmd *cobra.Command, settings protocol.RunSettings) (err error) {
	if a.cleanImage {
		chosen := cmp.Or(protocol.Platform(firstOf(settings.Platforms)), platform.Default)
		err = cleanSandboxes(cmd, sandbox.Cleaning{Images: true, Platform: chosen})
	} else if a.cleanup {
		err = cleanSandboxes(cmd, sandbox.Cleaning{})
	}
	if err == nil && a.cleanWorkspace {
		err = cleanWorkspace(cmd, protocol.Target(firstOf(settings.Targets)))
	}
	return setupFailure(err)
}

func cleanWorkspace(cmd *cobra.Command, target protocol.Target) error {
	state, err := stateHome()
	if err != nil {
		return err
	}
	var folders []string
	for _, name := range []string{"repos", "output", "logs", "packages"} {
		folder := filepath.Join(state.Workspace(target), name)
		if files, bytes := measure(folder); files > 0 {
			say(cmd, "%s: %s, %.1f MiB", folder, plain.Count(files, "file"), float64(bytes)/(1<<20))
			folders = append(folders, folder)
		}
	}
	if len(folders) == 0 {
		say(cmd, "The workspace is empty.")
		return nil
	}
	say(cmd, "Delete these? Runs and recipes stay, and `portyard fetch` writes a run's files again. [y/N]")
	answer, err := console.ReadAnswer(cmd.Context(), cmd.InOrStdin())
	if err != nil {
		return err
	}
	if !slices.Contains([]string{"y", "yes"}, strings.ToLower(answer)) {
		say(cmd, "Nothing was deleted.")
		return nil
	}
	for _, folder := range folders {
		err = errors.Join(err, os.RemoveAll(folder))
	}
	return err
}

func measure(folder string) (files int, bytes int64) {
	_ = filepath.WalkDir(folder, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files++
			if info, err := entry.Info(); err == nil {
				bytes += info.Size()
			}
		}
		return nil // What cannot be read is not counted.
	})
	return files, bytes
}
