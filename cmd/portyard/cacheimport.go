package main

import (
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/portyard/portyard/coordinator"
	"github.com/portyard/portyard/internal/atesor"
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
	client, disconnect, err := connect(cmd)
	if err != nil {
		return err
	}
	defer disconnect()
	counts, err := atesor.Import(cmd.Context(), client, data)
	if err != nil {
		return err
	}
	return printResult(cmd, counts, fmt.Sprintf("Imported %s.\n", counts))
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
