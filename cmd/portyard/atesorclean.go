package main

import (
	"bufio"
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/portyard/portyard/internal/plain"
	"github.com/portyard/portyard/internal/platform"
	"github.com/portyard/portyard/protocol"
)

func cleanAsAtesor(cmd *cobra.Command, settings protocol.RunSettings) error {
	var err error
	if flagIsOn(cmd, "clean-image") {
		err = runCommand(cmd, "clean", "--images", "--platform="+cmp.Or(firstOf(settings.Platforms), string(platform.Default)))
	} else if flagIsOn(cmd, "cleanup") {
		err = runCommand(cmd, "clean")
	}
	if err == nil && flagIsOn(cmd, "clean-workspace") {
		err = cleanWorkspace(cmd, protocol.Target(firstOf(settings.Targets)))
	}
	return setupFailure(err)
}

func cleanWorkspace(cmd *cobra.Command, target protocol.Target) error {
	state, err := stateHome(cmd)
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
	answer := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(cmd.InOrStdin()).ReadString('\n') // No answer is a no.
		answer <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case <-cmd.Context().Done():
		return cmd.Context().Err()
	case line := <-answer:
		if line != "y" && line != "yes" {
			say(cmd, "Nothing was deleted.")
			return nil
		}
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
