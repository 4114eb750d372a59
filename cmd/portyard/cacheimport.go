package main

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/portyard/portyard/coordinator"
	"github.com/portyard/portyard/internal/atesor"
	"github.com/portyard/portyard/internal/plain"
	"github.com/portyard/portyard/protocol"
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

// imported counts what an import read, and what came of it.
type imported struct {
	Packages    int `json:"packages"`
	Entries     int `json:"entries"`
	Added       int `json:"added"`
	Updated     int `json:"updated"`
	Unchanged   int `json:"unchanged"`
	Verified    int `json:"kept_verified"`
	Examples    int `json:"examples"`
	NewExamples int `json:"new_examples"`
}

func (i imported) String() string {
	text := fmt.Sprintf("%s, %s (%d new, %d updated, %d unchanged, %d kept as verified here)",
		plain.Count(i.Packages, "package"), plain.Count(i.Entries, "entry"), i.Added, i.Updated, i.Unchanged, i.Verified)
	examples := fmt.Sprintf("%s (%d new)", plain.Count(i.Examples, "example"), i.NewExamples)
	switch {
	case i.Examples == 0:
		return text
	case i.Entries == 0:
		return examples
	default:
		return text + " and " + examples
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
			return usageError("%w\nNothing was imported.", err) //nolint:staticcheck // It is printed as it stands.
		}
	}
	client, disconnect, err := connect(cmd)
	if err != nil {
		return err
	}
	defer disconnect()
	counts, err := storeImport(cmd.Context(), client, data)
	if err != nil {
		return err
	}
	if wantsJSON(cmd) {
		return printJSON(cmd, counts)
	}
	_, err = fmt.Fprintf(cmd.OutOrStdout(), "Imported %s.\n", counts)
	return err
}

func storeImport(ctx context.Context, client *coordinator.Client, data atesor.Data) (imported, error) {
	entries, err := client.CacheEntries(ctx)
	if err != nil {
		return imported{}, err
	}
	examples, err := allFixes(ctx, client)
	if err != nil {
		return imported{}, err
	}
	merged, fresh := atesor.Merge(entries, data.Entries), atesor.NewExamples(examples, data.Examples)
	if err := client.PutCacheEntries(ctx, merged.Write); err != nil {
		return imported{}, err
	}
	names := map[string]bool{}
	for _, entry := range data.Entries {
		names[entry.Name] = true
	}
	counts := imported{len(names), len(data.Entries), merged.Added, merged.Updated, merged.Unchanged, merged.Proven, len(data.Examples), len(fresh)}
	return counts, client.PutFixes(ctx, fresh)
}

func allFixes(ctx context.Context, client *coordinator.Client) ([]protocol.Fix, error) {
	var all []protocol.Fix
	for _, role := range atesor.Roles {
		fixes, err := client.Fixes(ctx, role)
		if err != nil {
			return nil, err
		}
		all = append(all, fixes...)
	}
	return all, nil
}

// adoptAtesorHomes imports each data file of a discovered Atesor home once, and again when it has
// changed. It only reads there, and never sends anything to a fleet unasked.
func adoptAtesorHomes(cmd *cobra.Command, client *coordinator.Client) {
	state, err := stateHome(cmd)
	if err != nil || flagText(cmd, "server") != "" {
		return
	}
	for _, root := range state.AtesorHomes() {
		for _, path := range atesor.DataFiles(root) {
			if err := adoptAtesorFile(cmd, client, path, filepath.Join(state.Cache(), "imported")); err != nil {
				say(cmd, "warning: one of Atesor's files was not imported: %v", err)
			}
		}
	}
}

func adoptAtesorFile(cmd *cobra.Command, client *coordinator.Client, path, stamps string) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	stamp := filepath.Join(stamps, fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, path, info.Size(), info.ModTime().UnixNano()))))
	if _, err := os.Stat(stamp); err == nil {
		return nil
	}
	var data atesor.Data
	if err := data.AddPath(path); err != nil {
		return err
	}
	counts, err := storeImport(cmd.Context(), client, data)
	if err != nil {
		return err
	}
	say(cmd, "Imported %s from %s.", counts, path)
	if err := os.MkdirAll(stamps, 0o755); err != nil {
		return err
	}
	return os.WriteFile(stamp, []byte(path+"\n"), 0o644)
}
