package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/portyard/portyard/coordinator"
	"github.com/portyard/portyard/internal/atesor"
	"github.com/portyard/portyard/internal/base/fileutil"
	"github.com/portyard/portyard/internal/base/usage"
)

func newCacheImportCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "import PATH...",
		Short: "Import Atesor's recipe cache and examples",
		Long: "Import Atesor's recipe cache and examples. A PATH is a recipe_cache.json, an examples file, an Atesor\n" +
			"home, or - for stdin. Imported recipes are plans to try, and never replace one that Portyard has\n" +
			"verified. If any file is damaged, nothing is imported.",
		Example: "  portyard cache import recipe_cache.json\n  portyard cache import ~/.local/share/atesor-ai",
		Args:    cobra.MinimumNArgs(1),
		RunE:    importCache,
	}
}

func importCache(cmd *cobra.Command, paths []string) error {
	var data atesor.Data
	for _, path := range paths {
		var err error
		if path == "-" {
			err = data.Add("stdin", cmd.InOrStdin())
		} else {
			err = data.AddPath(path)
		}
		if err != nil {
			return usage.Errorf("%w\nNothing was imported.", err) //nolint:staticcheck // It is printed as it stands.
		}
	}
	return useClient(cmd, func(client *coordinator.Client) error {
		counts, err := atesor.Import(cmd.Context(), client, data)
		if err != nil {
			return err
		}
		return printResult(cmd, counts, fmt.Sprintf("Imported %s.\n", counts))
	})
}

// adoptAtesorHomes imports each data file of a discovered Atesor home once, and again when it has
// changed. It writes nothing there, and does nothing with --server.
func adoptAtesorHomes(cmd *cobra.Command, client *coordinator.Client) {
	state, err := stateHome()
	if err != nil || global.server != "" {
		return
	}
	for _, root := range state.AtesorHomes() {
		for _, path := range atesor.DataFiles(root) {
			counts, err := atesor.ImportIfChanged(cmd.Context(), client, path, filepath.Join(state.Cache(), "imported"))
			if counts != nil {
				say(cmd, "Imported %s from %s.", counts, path)
			}
			if err != nil {
				say(cmd, "warning: one of Atesor's files was not imported: %v", err)
			}
		}
	}
}

func newCacheExportCommand() *cobra.Command {
	var role string
	cmd := &cobra.Command{
		Use:   "export [PATH]",
		Short: "Write the recipe cache and examples in Atesor's format",
		Long: "Write the recipe cache in Atesor's format 2.0, to PATH or to stdout. If PATH is a folder, or ends in /,\n" +
			"it gets recipe_cache.json and the examples files, as Atesor's data folder has them.",
		Example: "  portyard cache export > recipe_cache.json\n  portyard cache export backup/\n  portyard cache export --examples fixer",
		Args:    cobra.MaximumNArgs(1),
		RunE: withClient(func(cmd *cobra.Command, client *coordinator.Client, args []string) error {
			return exportCache(cmd, client, cmp.Or(args...), role)
		}),
	}
	cmd.Flags().StringVar(&role, "examples", "", "write this `role`'s examples instead: "+strings.Join(atesor.Roles, ", "))
	commandLineOnly(cmd.Flags(), "examples")
	return cmd
}

func exportCache(cmd *cobra.Command, client *coordinator.Client, path, role string) error {
	if named, found := strings.CutSuffix(filepath.Base(path), "_examples.json"); found && role == "" {
		role = named
	}
	if role != "" && !slices.Contains(atesor.Roles, role) {
		return usage.Errorf("there are no examples for %q: choose one of %s", role, strings.Join(atesor.Roles, ", "))
	}
	adoptAtesorHomes(cmd, client)
	written := []string{}
	for _, file := range exportFiles(path, role) {
		content, err := atesor.Export(cmd.Context(), client, file.role)
		if err != nil {
			return err
		}
		if file.path == "" || file.path == "-" {
			return printText(cmd, string(content))
		}
		if err := writeWhole(file.path, content); err != nil {
			return fmt.Errorf("write %s: %w", file.path, err)
		}
		say(cmd, "Wrote %s", file.path)
		written = append(written, file.path)
	}
	return printIfJSON(cmd, map[string]any{"files": written})
}

// exportFile is one role's examples, or without a role the recipe cache.
type exportFile struct{ path, role string }

func exportFiles(path, role string) []exportFile {
	if info, err := os.Stat(path); !strings.HasSuffix(path, "/") && (err != nil || !info.IsDir()) {
		return []exportFile{{path, role}}
	}
	files := []exportFile{{filepath.Join(path, atesor.CacheName), ""}}
	for _, role := range atesor.Roles {
		files = append(files, exportFile{filepath.Join(path, atesor.ExamplesName(role)), role})
	}
	return slices.DeleteFunc(files, func(file exportFile) bool { return role != "" && file.role != role })
}

// writeWhole leaves the old file in place unless all of the new one is written. A device or a link is written through.
func writeWhole(path string, content []byte) error {
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		return os.WriteFile(path, content, 0o644)
	}
	return fileutil.ReplaceUnsynced(path, 0o644, fileutil.Bytes(content))
}
