package main

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/portyard/portyard/coordinator"
	"github.com/portyard/portyard/internal/base/plain"
	"github.com/portyard/portyard/internal/base/usage"
	"github.com/portyard/portyard/protocol"
)

// historyCommands are the subcommands of `cache` that show and change a stored recipe's editions.
func (f *cacheFilter) historyCommands() []*cobra.Command {
	return []*cobra.Command{{
		Use:     "history NAME|URL",
		Short:   "List the editions of a package's stored recipes",
		Example: "  portyard cache history zlib\n  portyard cache history zlib --json",
		Args:    cobra.ExactArgs(1),
		RunE:    withClient(f.history),
	}, {
		Use:     "pin NAME|URL",
		Short:   "Keep later ports from replacing a package's stored recipes",
		Example: "  portyard cache pin zlib",
		Args:    cobra.ExactArgs(1),
		RunE:    withClient(f.pin(true)),
	}, {
		Use:     "unpin NAME|URL",
		Short:   "Let later ports replace a package's stored recipes again",
		Example: "  portyard cache unpin zlib",
		Args:    cobra.ExactArgs(1),
		RunE:    withClient(f.pin(false)),
	}, {
		Use:     "rollback NAME|URL [EDITION]",
		Short:   "Bring back an earlier edition of a stored recipe, by default the last",
		Example: "  portyard cache rollback zlib\n  portyard cache rollback zlib 3 --platform alpine",
		Args:    cobra.RangeArgs(1, 2),
		RunE:    withClient(f.rollBack),
	}, {
		Use:     "drop-patch NAME|URL TITLE|ID",
		Short:   "Take a patch out of a package's stored recipes",
		Example: "  portyard cache drop-patch zlib 'Use the generic CRC on riscv64'",
		Args:    cobra.ExactArgs(2),
		RunE:    withClient(f.dropPatch),
	}}
}

func placeOf(entry protocol.CacheEntry) string {
	return fmt.Sprintf("%s on %s, %s", entry.Name, entry.Platform, entry.Target)
}

// editionRow is an edition as `cache history` prints it.
type editionRow struct {
	protocol.RecipeRef
	At      time.Time       `json:"at,omitzero"`
	Note    string          `json:"note"`
	Current bool            `json:"current"`
	Pinned  bool            `json:"pinned"`
	Recipe  protocol.Recipe `json:"recipe"`
}

func (f *cacheFilter) history(cmd *cobra.Command, client *coordinator.Client, args []string) error {
	entries, err := f.named(cmd, client, args[0])
	if err != nil {
		return err
	}
	var rows []editionRow
	var table [][]string
	for _, entry := range entries {
		for i, edition := range append([]protocol.Edition{entry.CurrentEdition()}, entry.History...) {
			row := editionRow{RecipeRef: entry.Ref(), At: edition.At, Note: edition.Note, Current: i == 0, Pinned: i == 0 && entry.Pinned}
			row.Edition = edition.Number
			if row.Recipe, err = client.RecipeEdition(cmd.Context(), row.RecipeRef); err != nil {
				return err
			}
			number, since := strconv.Itoa(edition.Number), ""
			if row.Pinned {
				number += " (pinned)"
			}
			if !edition.At.IsZero() {
				since = edition.At.Local().Format(listedTime)
			}
			rows = append(rows, row)
			table = append(table, []string{
				string(entry.Platform), string(entry.Target), number, since, strconv.Itoa(len(row.Recipe.Patches)), edition.Note,
			})
		}
	}
	return printList(cmd, map[string]any{"editions": rows}, []string{"PLATFORM", "TARGET", "EDITION", "SINCE", "PATCHES", "WHY"}, table, "")
}

// changeRecipes makes the changes, and prints a line for each.
func changeRecipes(cmd *cobra.Command, client *coordinator.Client, changes []protocol.RecipeChange, lines []string) error {
	for i, change := range changes {
		if err := client.ChangeRecipe(cmd.Context(), change); err != nil {
			return err
		}
		say(cmd, "%s", lines[i])
	}
	return printIfJSON(cmd, map[string]any{"changed": len(changes)})
}

func (f *cacheFilter) pin(pinned bool) func(*cobra.Command, *coordinator.Client, []string) error {
	return func(cmd *cobra.Command, client *coordinator.Client, args []string) error {
		entries, err := f.named(cmd, client, args[0])
		if err != nil {
			return err
		}
		var changes []protocol.RecipeChange
		var lines []string
		for _, entry := range entries {
			changes = append(changes, protocol.RecipeChange{RecipeRef: entry.Ref(), Pin: &pinned})
			lines = append(lines, fmt.Sprintf("%s: %sned at edition %d.", placeOf(entry), cmd.Name(), entry.Ref().Edition))
		}
		return changeRecipes(cmd, client, changes, lines)
	}
}

func (f *cacheFilter) rollBack(cmd *cobra.Command, client *coordinator.Client, args []string) error {
	entries, err := f.named(cmd, client, args[0])
	if err != nil {
		return err
	}
	entry := entries[0]
	if len(entries) > 1 {
		return usage.Errorf("%q has %d stored recipes: choose one with its URL, --platform and --target", args[0], len(entries))
	} else if len(entry.History) == 0 {
		return fmt.Errorf("the recipe of %s has no earlier edition", placeOf(entry))
	}
	to := entry.Ref()
	if to.Edition = entry.History[0].Number; len(args) > 1 {
		if to.Edition, err = strconv.Atoi(args[1]); err != nil {
			return usage.Errorf("%q is no edition's number: `portyard cache history` lists them", args[1])
		}
	}
	earlier, err := client.RecipeEdition(cmd.Context(), to)
	if err != nil {
		return err
	}
	line := fmt.Sprintf("%s: rolled back to edition %d. The next run builds it again.", placeOf(entry), to.Edition)
	for _, patch := range entry.Recipe.AllPatches() {
		if patch.IsHandFix() && len(findPatches(earlier, patch.ID())) == 0 {
			line += fmt.Sprintf("\nThe hand fix %q is left behind in edition %d.", patch.Title, entry.Ref().Edition)
		}
	}
	return changeRecipes(cmd, client, []protocol.RecipeChange{{RecipeRef: entry.Ref(), RollBackTo: to.Edition}}, []string{line})
}

func findPatches(recipe protocol.Recipe, name string) []protocol.Patch {
	return slices.DeleteFunc(recipe.AllPatches(), func(p protocol.Patch) bool { return p.ID() != name && !strings.EqualFold(p.Title, name) })
}

func (f *cacheFilter) dropPatch(cmd *cobra.Command, client *coordinator.Client, args []string) error {
	entries, err := f.named(cmd, client, args[0])
	if err != nil {
		return err
	}
	var changes []protocol.RecipeChange
	var lines []string
	for _, entry := range entries {
		found := findPatches(entry.Recipe, args[1])
		if len(found) > 1 {
			return usage.Errorf("%s has %s with that title: give an id from `portyard cache show`", placeOf(entry), plain.Count(len(found), "diff"))
		}
		for _, patch := range found {
			line := fmt.Sprintf("%s: dropped %q, which edition %d still has.", placeOf(entry), patch.Title, entry.Ref().Edition)
			if patch.Home == protocol.PatchInList {
				line += " It came from a list entry: remove it there too."
			}
			changes, lines = append(changes, protocol.RecipeChange{RecipeRef: entry.Ref(), DropPatch: patch.ID()}), append(lines, line)
		}
	}
	if len(changes) == 0 {
		return fmt.Errorf("no stored recipe of %q has the patch %q: `portyard cache show` lists them", args[0], args[1])
	}
	return changeRecipes(cmd, client, changes, lines)
}
