package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/portyard/portyard/coordinator"
	"github.com/portyard/portyard/internal/base/plain"
	"github.com/portyard/portyard/internal/base/shellword"
	"github.com/portyard/portyard/internal/source"
	"github.com/portyard/portyard/protocol"
)

// cacheFilter narrows the subcommands of `cache` to some lanes.
type cacheFilter struct{ platforms, targets []string }

func newCacheCommand() *cobra.Command {
	var filter cacheFilter
	cmd := &cobra.Command{
		Use:     "cache",
		Short:   "Show, pin, roll back, import and export stored recipes",
		Example: "  portyard cache list\n  portyard cache import recipe_cache.json",
	}
	list := &cobra.Command{
		Use:     "list",
		Short:   "List the stored recipes",
		Example: "  portyard cache list --platform alpine --json",
		Args:    cobra.NoArgs,
		RunE:    withClient(filter.list),
	}
	show := &cobra.Command{
		Use:     "show NAME|URL",
		Short:   "Show a package's stored recipes",
		Example: "  portyard cache show zlib\n  portyard cache show https://github.com/madler/zlib --json",
		Args:    cobra.ExactArgs(1),
		RunE:    withClient(filter.show),
	}
	for _, narrowed := range append([]*cobra.Command{list, show}, filter.historyCommands()...) {
		narrowed.Flags().StringSliceVar(&filter.platforms, "platform", nil, "only entries for these `distributions`")
		narrowed.Flags().StringSliceVar(&filter.targets, "target", nil, "only entries for these `machines`")
		commandLineOnly(narrowed.Flags(), "platform", "target")
		cmd.AddCommand(narrowed)
	}
	cmd.AddCommand(newCacheImportCommand(), newCacheExportCommand(), newFixesCommand(), newForgetFixCommand())
	return cmd
}

// cacheRow is an entry as `cache list` and `cache show` print it.
type cacheRow struct {
	Name        string            `json:"name"`
	URL         string            `json:"url"`
	Platform    protocol.Platform `json:"platform"`
	Target      protocol.Target   `json:"target"`
	Project     string            `json:"project"`
	BuildSystem string            `json:"build_system"`
	// Verified is false for a plan that was imported and has not passed here.
	Verified bool      `json:"verified"`
	Imported bool      `json:"imported"`
	Pinned   bool      `json:"pinned"`
	Edition  int       `json:"edition"`
	Revision string    `json:"revision"`
	BuiltAt  time.Time `json:"built_at,omitzero"`

	Recipe   *protocol.Recipe `json:"recipe,omitempty"`
	Tunes    []protocol.Tune  `json:"tunes,omitempty"`
	Original json.RawMessage  `json:"original,omitempty"`
}

func newCacheRow(entry protocol.CacheEntry) cacheRow {
	row := cacheRow{
		Name: entry.Name, URL: entry.URL, Platform: entry.Platform, Target: entry.Target, Project: entry.Project,
		BuildSystem: entry.Recipe.BuildSystem, Verified: len(entry.Proofs) > 0, Imported: len(entry.Imported) > 0, BuiltAt: entry.BuiltAt,
		Pinned: entry.Pinned, Edition: entry.CurrentEdition().Number,
	}
	if row.Verified {
		row.Revision = entry.Proofs[0].Attempt.Source.Revision
	}
	return row
}

// entries returns the entries that --platform and --target leave, by name.
func (f *cacheFilter) entries(cmd *cobra.Command, client *coordinator.Client) ([]protocol.CacheEntry, error) {
	matches, err := placeMatcher(f.platforms, f.targets)
	if err != nil {
		return nil, err
	}
	adoptAtesorHomes(cmd, client)
	entries, err := client.CacheEntries(cmd.Context())
	entries = slices.DeleteFunc(entries, func(e protocol.CacheEntry) bool { return !matches(e.Platform, e.Target) })
	slices.SortFunc(entries, func(a, b protocol.CacheEntry) int {
		return cmp.Or(cmp.Compare(strings.ToLower(a.Name), strings.ToLower(b.Name)), cmp.Compare(a.Platform, b.Platform),
			cmp.Compare(b.Target, a.Target), cmp.Compare(a.Project, b.Project))
	})
	return entries, err
}

func (f *cacheFilter) list(cmd *cobra.Command, client *coordinator.Client, _ []string) error {
	entries, err := f.entries(cmd, client)
	if err != nil {
		return err
	}
	rows, table := []cacheRow{}, [][]string{}
	for _, entry := range entries {
		row, state, built := newCacheRow(entry), "imported", ""
		if row.Verified {
			state = "verified"
		}
		if row.Pinned {
			state += ", pinned"
		}
		if !row.BuiltAt.IsZero() {
			built = row.BuiltAt.Local().Format(time.DateOnly)
		}
		rows = append(rows, row)
		table = append(table, []string{row.Name, string(row.Platform), string(row.Target), row.BuildSystem, state, built, row.URL})
	}
	header := []string{"PACKAGE", "PLATFORM", "TARGET", "SYSTEM", "RECIPE", "BUILT", "URL"}
	return printList(cmd, map[string]any{"entries": rows}, header, table,
		"There are no such recipes yet. Each port that passes adds one.")
}

// named returns the entries of a package, of which there is at least one.
func (f *cacheFilter) named(cmd *cobra.Command, client *coordinator.Client, name string) ([]protocol.CacheEntry, error) {
	entries, err := f.entries(cmd, client)
	project := source.Project(name)
	entries = slices.DeleteFunc(entries, func(entry protocol.CacheEntry) bool {
		return !strings.EqualFold(entry.Name, name) && entry.URL != name && entry.Project != project
	})
	if err == nil && len(entries) == 0 {
		err = fmt.Errorf("the cache has no recipe for %q; `portyard cache list` shows what it has", name)
	}
	return entries, err
}

func (f *cacheFilter) show(cmd *cobra.Command, client *coordinator.Client, args []string) error {
	entries, err := f.named(cmd, client, args[0])
	if err != nil {
		return err
	}
	var rows []cacheRow
	var described []string
	for _, entry := range entries {
		row := newCacheRow(entry)
		row.Recipe, row.Tunes, row.Original = &entry.Recipe, entry.Tunes, entry.Imported
		rows, described = append(rows, row), append(described, describeCacheRow(row))
	}
	return printResult(cmd, map[string]any{"entries": rows}, plain.Text(strings.Join(described, "\n")))
}

func describeCacheRow(row cacheRow) string {
	var text strings.Builder
	fmt.Fprintf(&text, "%s on %s, %s\n", row.Name, row.Platform, row.Target)
	line := func(label, value string) {
		if value != "" {
			fmt.Fprintf(&text, "  %-11s %s\n", label, strings.ReplaceAll(value, "\n", "\n"+strings.Repeat(" ", 14)))
		}
	}
	recipe := row.Recipe
	line("source", row.URL)
	if row.Verified {
		line("verified", row.BuiltAt.Local().Format(listedTime)+", at revision "+row.Revision)
	} else {
		line("imported", "a plan to try, which has not passed here yet")
	}
	if row.Pinned {
		line("pinned", fmt.Sprint("at edition ", row.Edition))
	}
	line("system", recipe.BuildSystem)
	for _, toolchain := range recipe.Toolchains {
		line("toolchain", string(toolchain))
	}
	line("packages", strings.Join(recipe.Packages, " "))
	line("folder", recipe.Dir)
	for _, name := range slices.Sorted(maps.Keys(recipe.Env)) {
		line("env", name+"="+shellword.Quote(recipe.Env[name]))
	}
	line("drop flags", strings.Join(recipe.Compiler.Drop, " "))
	line("C flags", strings.Join(recipe.Compiler.C, " "))
	line("C++ flags", strings.Join(recipe.Compiler.CXX, " "))
	line("link flags", strings.Join(recipe.Compiler.Link, " "))
	for _, patch := range recipe.AllPatches() {
		line("patch", fmt.Sprintf("%s (%s), id %s, %s", patch.Title, patch.Origin, patch.ID(), patch.Fit.Phrase()))
	}
	for _, step := range recipe.Steps {
		line(string(step.Phase), step.Command)
	}
	line("concession", strings.Join(recipe.Concessions, "\n"))
	for _, tune := range row.Tunes {
		line("tune", tune.Core+": "+tune.Headline)
	}
	return text.String()
}
