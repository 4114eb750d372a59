package main

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/portyard/portyard/coordinator"
	"github.com/portyard/portyard/internal/base/plain"
	"github.com/portyard/portyard/protocol"
)

func newFixesCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "fixes [ID...]",
		Short:   "List the fixes learned from models, or show some",
		Example: "  portyard cache fixes\n  portyard cache fixes 3fa9c01b7e",
		RunE:    withClient(listFixes),
	}
}

func newForgetFixCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "forget-fix ID...",
		Short:   "Stop offering learned fixes to other packages",
		Example: "  portyard cache forget-fix 3fa9c01b7e",
		Args:    cobra.MinimumNArgs(1),
		RunE: withClient(func(cmd *cobra.Command, client *coordinator.Client, ids []string) error {
			if err := client.ForgetFixes(cmd.Context(), ids); err != nil {
				return err
			}
			say(cmd, "Forgot %s. A stored recipe that already uses a fix keeps it.", strings.Join(ids, ", "))
			return printIfJSON(cmd, map[string]any{"forgotten": ids})
		}),
	}
}

// fixRow is a fix as `cache fixes` prints it.
type fixRow struct {
	ID string `json:"id"`
	protocol.Fix
}

func listFixes(cmd *cobra.Command, client *coordinator.Client, ids []string) error {
	fixes, err := client.Fixes(cmd.Context(), "")
	if err != nil {
		return err
	}
	rows, table := []fixRow{}, [][]string{}
	for _, fix := range fixes {
		rows = append(rows, fixRow{fix.ID(), fix})
		table = append(table, []string{
			fix.ID(), fix.Role, plain.Line(fix.Package), evidenceOfFix(fix), plain.Cut(plain.Line(fix.Summary), 70),
		})
	}
	if len(ids) == 0 {
		return printList(cmd, map[string]any{"fixes": rows}, []string{"ID", "ROLE", "FROM", "EVIDENCE", "SUMMARY"}, table,
			"There are no fixes yet. A model's repair becomes one when its port runs or passes its tests.")
	}
	var chosen []fixRow
	var described []string
	for _, id := range ids {
		at := slices.IndexFunc(rows, func(row fixRow) bool { return row.ID == id })
		if at < 0 {
			return fmt.Errorf("no stored fix has the ID %q; `portyard cache fixes` lists them", id)
		}
		chosen, described = append(chosen, rows[at]), append(described, describeFix(rows[at]))
	}
	return printResult(cmd, map[string]any{"fixes": chosen}, plain.Text(strings.Join(described, "\n")))
}

func evidenceOfFix(fix protocol.Fix) string {
	return cmp.Or(plain.Line(string(fix.Evidence)), "none")
}

func describeFix(row fixRow) string {
	var text strings.Builder
	fmt.Fprintf(&text, "%s: %s\n", row.ID, plain.Line(row.Summary))
	line := func(label string, words ...string) {
		if value := plain.Line(strings.Join(words, " ")); value != "" {
			fmt.Fprintf(&text, "  %-11s %s\n", label, value)
		}
	}
	edit := row.Edit
	line("from", row.Package)
	line("evidence", evidenceOfFix(row.Fix))
	line("error", row.Error)
	line("packages", edit.Packages...)
	for _, name := range slices.Sorted(maps.Keys(edit.Env)) {
		line("env", name+"="+edit.Env[name])
	}
	line("drop flags", edit.Compiler.Drop...)
	line("add flags", slices.Concat(edit.Compiler.C, edit.Compiler.CXX, edit.Compiler.Link)...)
	for _, step := range edit.Steps {
		line(plain.Line(string(step.Phase)), step.Command)
	}
	for _, patch := range edit.Patches {
		text.WriteString(patch.Diff)
	}
	return text.String()
}
