package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

func newReferenceCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "reference",
		Short:   "Print the command reference as Markdown",
		Example: "  portyard reference > docs/commands.md",
		Hidden:  true,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return printText(cmd, commandReference(newRootCommand()))
		},
	}
}

func commandReference(root *cobra.Command) string {
	var page strings.Builder
	page.WriteString("# Commands\n\n<!-- Written by `portyard reference`: change the commands, not this page. -->\n\n")
	page.WriteString("| Command | Purpose |\n|---|---|\n")
	all := documentedCommands(root)
	for _, cmd := range all[1:] {
		path := cmd.CommandPath()
		fmt.Fprintf(&page, "| [`%s`](#%s) | %s |\n", strings.TrimPrefix(path, "portyard "), strings.ReplaceAll(path, " ", "-"), cmd.Short)
	}
	page.WriteString("\nEvery command takes these flags.\n")
	writeFlagTable(&page, root.PersistentFlags())
	for _, cmd := range all {
		description := cmp.Or(cmd.Long, cmd.Short+".")
		fmt.Fprintf(&page, "\n## %s\n\n```\n%s\n```\n\n%s\n", cmd.CommandPath(), cmd.UseLine(), strings.TrimSpace(description))
		if cmd.Example != "" {
			fmt.Fprintf(&page, "\n```sh\n%s\n```\n", strings.ReplaceAll(strings.TrimSpace(cmd.Example), "\n  ", "\n"))
		}
		writeFlagTable(&page, cmd.LocalNonPersistentFlags())
	}
	return page.String()
}

func documentedCommands(cmd *cobra.Command) []*cobra.Command {
	all := []*cobra.Command{cmd}
	for _, child := range cmd.Commands() {
		if !child.Hidden {
			all = append(all, documentedCommands(child)...)
		}
	}
	return all
}

func writeFlagTable(page *strings.Builder, flags *pflag.FlagSet) {
	if !flags.HasAvailableFlags() {
		return
	}
	page.WriteString("\n| Flag | Meaning | Variable |\n|---|---|---|\n")
	flags.VisitAll(func(flag *pflag.Flag) {
		if flag.Hidden {
			return
		}
		argument, meaning := pflag.UnquoteUsage(flag)
		name := strings.TrimSpace("--" + flag.Name + " " + strings.ToUpper(argument))
		if flag.Shorthand != "" {
			name = "-" + flag.Shorthand + ", " + name
		}
		if !slices.Contains([]string{"", "0", "0s", "false", "[]"}, flag.DefValue) {
			meaning += " (default: `" + flag.DefValue + "`)"
		}
		variable := variableOf(flag)
		if variable != "" {
			variable = "`" + variable + "`"
		}
		fmt.Fprintf(page, "| `%s` | %s | %s |\n", name, strings.ReplaceAll(meaning, "|", `\|`), variable)
	})
}
