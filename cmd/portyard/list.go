package main

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/portyard/portyard/internal/base/plain"
	"github.com/portyard/portyard/internal/base/usage"
	"github.com/portyard/portyard/internal/console"
	"github.com/portyard/portyard/internal/source"
	"github.com/portyard/portyard/packagelists"
)

const concurrentChecks = 32

func newListCommand() *cobra.Command {
	var online bool
	check := &cobra.Command{
		Use:   "check LIST|SOURCE...",
		Short: "Show a list's packages, and every problem with its line",
		Long: `Show a list's packages, and every problem with its line.

The exit code is 2 if the list cannot be read, 1 if some entry's source is bad, and otherwise 0.`,
		Example: "  portyard list check smoke\n  portyard list check nightly.csv --online --json",
		Args:    cobra.MinimumNArgs(1),
		RunE:    func(cmd *cobra.Command, args []string) error { return checkList(cmd, args, online) },
	}
	check.Flags().BoolVar(&online, "online", false, "also ask each source's host, and flag dead links and web pages")
	list := &cobra.Command{Use: "list", Short: "Work with package lists", Example: "  portyard list check smoke"}
	list.AddCommand(check)
	return list
}

func checkList(cmd *cobra.Command, args []string, online bool) error {
	list, err := packagelists.Load(args...)
	if unreadable, ok := errors.AsType[*packagelists.Error](err); ok {
		return cmp.Or(printCheckedList(cmd, &packagelists.List{Problems: unreadable.Problems}), exitWith(exitUsage))
	} else if err != nil {
		return usage.Mark(err)
	}
	if online {
		if err := global.env.Sources.Err(); err != nil {
			return usage.Mark(err)
		}
		say(cmd, "Checking %s.", plain.Count(len(list.Packages), "source"))
		if err := checkSources(cmd.Context(), source.NewResolver(global.env.Sources), list); err != nil {
			return err
		}
	}
	code := exitOK
	if slices.ContainsFunc(list.Problems, func(p packagelists.Problem) bool { return p.Severity != packagelists.Warning }) {
		code = exitFailed
	}
	return cmp.Or(printCheckedList(cmd, list), exitWith(code))
}

// checkSources adds a problem for each source that could not be fetched.
func checkSources(ctx context.Context, resolver *source.Resolver, list *packagelists.List) error {
	failures := make([]error, len(list.Packages))
	var checks errgroup.Group
	checks.SetLimit(concurrentChecks)
	for i, pkg := range list.Packages {
		if pkg.Skip == "" && source.Validate(pkg) == nil {
			checks.Go(func() error {
				failures[i] = resolver.Check(ctx, pkg)
				return ctx.Err()
			})
		}
	}
	if err := checks.Wait(); err != nil {
		return err
	}
	for i, err := range failures {
		if err != nil {
			list.Problems = append(list.Problems, packagelists.Problem{
				Position: list.Positions[i], Severity: packagelists.BadSource, Package: list.Packages[i].Name, Message: err.Error(),
			})
		}
	}
	return nil
}

func printCheckedList(cmd *cobra.Command, list *packagelists.List) error {
	var err error
	if global.json {
		err = printJSON(cmd, map[string]any{"packages": orEmpty(list.Packages), "problems": orEmpty(list.Problems)})
	} else if len(list.Packages) > 0 {
		var rows [][]string
		for _, pkg := range list.Packages {
			address := pkg.URL
			if pkg.Ref != "" {
				address += " @ " + pkg.Ref
			}
			if pkg.Skip != "" {
				address += " (parked: " + pkg.Skip + ")"
			}
			rows = append(rows, []string{pkg.Name, pkg.Lang, pkg.Group, strings.Join(pkg.Tags, ","), address})
		}
		err = printText(cmd, console.Table([]string{"NAME", "LANG", "GROUP", "TAGS", "SOURCE"}, rows))
	}
	for _, problem := range list.Problems {
		say(cmd, "%s", problem)
	}
	if len(list.Packages) > 0 {
		say(cmd, "%s, %s.", plain.Count(len(list.Packages), "package"), plain.Count(len(list.Problems), "problem"))
	}
	return err
}
