package main

import (
	"cmp"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/portyard/portyard/coordinator"
	"github.com/portyard/portyard/internal/base/fileutil"
	"github.com/portyard/portyard/internal/base/usage"
	"github.com/portyard/portyard/internal/console"
	"github.com/portyard/portyard/internal/report"
	"github.com/portyard/portyard/internal/ship/repository"
	"github.com/portyard/portyard/protocol"
)

// publishFlags are shared by publish and schedule add.
type publishFlags struct{ protocol.Publishing }

func (f *publishFlags) addTo(flags *pflag.FlagSet, dirFlag, dirUsage string) {
	flags.StringVar(&f.Dir, dirFlag, "", dirUsage)
	flags.StringVar((*string)(&f.Evidence), "evidence", "", "publish only passes with at least this `level`: loads, runs or tests")
	flags.IntVar(&f.Keep, "keep", repository.DefaultKeep, "`number` of older versions of each package that stay published")
	flags.StringVar(&f.Key, "key", "", "sign with the private OpenPGP key in this `file` (default: one made in the state home)")
	flags.StringVar(&f.Maintainer, "maintainer", "", "`name <address>` for packages whose entry names no maintainer")
	commandLineOnly(flags, dirFlag, "evidence", "keep", "key")
}

// settings returns nil if no repository is named.
func (f *publishFlags) settings() (*protocol.Publishing, error) {
	if f.Dir == "" {
		return nil, nil
	}
	here, err := os.Getwd()
	if err != nil {
		return nil, err
	}
	settings := f.Publishing
	if settings.Dir = fileutil.Absolute(here, f.Dir); f.Key != "" {
		settings.Key = fileutil.Absolute(here, f.Key)
	}
	return &settings, repository.Check(settings)
}

func newPublishCommand() *cobra.Command {
	var f publishFlags
	var newKey, forget bool
	cmd := &cobra.Command{
		Use:   "publish [RUN] --to DIR",
		Short: "Add a run's passes to a signed package repository",
		Long: "Add a run's passes to a folder of static files: a signed apt repository, tarballs, a wheel index, an SPDX file\n" +
			"for each package, and a page that tells a customer how to use them. What did not pass keeps its last version.",
		Example: "  portyard publish --to /srv/www/riscv\n  portyard publish ab12 --to ./repo --evidence tests --key vendor.asc",
		Args:    cobra.MaximumNArgs(1),
	}
	flags := cmd.Flags()
	f.addTo(flags, "to", "the repository's `folder`")
	flags.BoolVar(&newKey, "new-key", false, "allow another key than the one that has signed the repository")
	flags.BoolVar(&forget, "forget", false, "publish nothing, and let the store prune what the repository was made from")
	commandLineOnly(flags, "new-key", "forget")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		settings, err := f.settings()
		if err != nil || settings == nil {
			return cmp.Or(err, usage.Errorf("publish needs the repository's folder, as in --to ./repo"))
		}
		state, err := stateHome()
		if err != nil {
			return err
		}
		return useClient(cmd, func(client *coordinator.Client) error {
			publisher := repository.Publisher{Publishing: *settings, Store: client, Home: state, NewKey: newKey}
			if forget {
				return cmp.Or(publisher.Forget(cmd.Context()), printIfJSON(cmd, map[string]any{"dir": settings.Dir, "forgotten": true}))
			}
			run, err := client.Run(cmd.Context(), runID(cmp.Or(args...)))
			if err != nil {
				return err
			}
			if !run.Ended() {
				say(cmd, "The run has not ended: %s.", report.Tally(run.Tally))
			}
			published, err := publisher.Publish(cmd.Context(), run.ID)
			if published.MadeKey != "" {
				say(cmd, "Made a signing key in %s. Keep a copy: your customers will trust only this key.", published.MadeKey)
			}
			if err != nil {
				return err
			}
			return printPublished(cmd, published)
		})
	}
	return cmd
}

func printPublished(cmd *cobra.Command, published repository.Report) error {
	var rows [][]string
	for _, row := range published.Packages {
		rows = append(rows, []string{
			row.Name, string(row.Platform), string(row.Outcome), cmp.Or(row.Package, "-"), cmp.Or(row.Version, "-"), strings.Join(row.Notes, "; "),
		})
	}
	leftOut := published.Count(repository.LeftOut)
	text := console.Table([]string{"NAME", "PLATFORM", "OUTCOME", "PACKAGE", "VERSION", "NOTE"}, rows) +
		fmt.Sprintf("\n%d published, %d unchanged, %d left out. Signed by %s.\nServe %s: its index.html tells customers what to do.\n",
			published.Count(repository.Published), published.Count(repository.Unchanged), leftOut, published.Fingerprint, published.Dir)
	if err := printResult(cmd, published, text); err != nil || leftOut < len(rows) {
		return err
	}
	return fmt.Errorf("run %s has nothing that can be published", published.Run)
}
