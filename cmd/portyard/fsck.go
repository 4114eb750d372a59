package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/portyard/portyard/coordinator"
	"github.com/portyard/portyard/internal/base/plain"
	"github.com/portyard/portyard/internal/console"
	"github.com/portyard/portyard/internal/daemon"
	"github.com/portyard/portyard/internal/local"
	"github.com/portyard/portyard/internal/sandbox"
	"github.com/portyard/portyard/jetstream"
)

const (
	// maxNamedDamage is how much damage status and doctor name before they refer to fsck.
	maxNamedDamage = 5
	doctorPatience = time.Minute
)

func newFsckCommand() *cobra.Command {
	var fsck daemon.Fsck
	cmd := &cobra.Command{
		Use:   "fsck",
		Short: "Check the store for damage, and mend what can be mended",
		Long: "Check every file, record and object of the store, and every run against its jobs. The coordinator may keep\n" +
			"running. It exits with 1 while there is damage that has not been repaired.",
		Example: "  portyard fsck\n  portyard fsck --repair",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if fsck.Dir, _, err = localStore(); err != nil {
				return err
			}
			fsck.Open = func() (*local.Fleet, error) { return openFleet(cmd) }
			report, err := fsck.Run(cmd.Context())
			if err != nil {
				return err
			}
			return printStoreReport(cmd, report, fsck.Repair)
		},
	}
	cmd.Flags().BoolVar(&fsck.Repair, "repair", false,
		"mend the files, remove damaged objects, fail the jobs whose records are lost, and clear the warning")
	commandLineOnly(cmd.Flags(), "repair")
	return cmd
}

// localStore returns the folder of the store that commands work in, if it is on this machine and exists.
func localStore() (dir string, remote bool, err error) {
	if file, err := chosenJoinFile(); file != nil || err != nil {
		return "", true, err
	}
	state, err := stateHome()
	if err != nil {
		return "", false, err
	}
	if _, err := os.Stat(state.Store()); errors.Is(err, fs.ErrNotExist) {
		return "", false, nil
	}
	return state.Store(), false, nil
}

func printStoreReport(cmd *cobra.Command, report coordinator.StoreReport, repair bool) error {
	sound := len(report.Damage) == 0 || report.Repaired
	var rows [][]string
	for _, damage := range report.Damage {
		state := "can be mended"
		if damage.Lost {
			state = "lost"
		} else if damage.Mended {
			state = "mended"
		}
		rows = append(rows, []string{state, damage.Where, damage.Problem, damage.KeptAs})
	}
	report.Damage = orEmpty(report.Damage)
	document := struct {
		OK bool `json:"ok"`
		coordinator.StoreReport
	}{sound, report}
	text := "The store is sound.\n"
	if len(rows) > 0 {
		text = console.Table([]string{"STATE", "WHERE", "PROBLEM", "KEPT AS"}, rows)
	}
	switch {
	case report.Repaired && slices.ContainsFunc(report.Damage, isLoss):
		text += "The store is sound again. What was lost is uploaded or built when it is next needed, or is in a backup.\n"
	case report.Repaired:
		text += "The store is sound again, and nothing was lost.\n"
	case repair && report.Reopen:
		text += "The files cannot be mended while a command has the store open: repeat this when it has ended.\n"
	case !sound:
		text += "Run `portyard fsck --repair`, and check the disk.\n"
	}
	if err := printResult(cmd, document, text); err != nil || sound {
		return err
	}
	return exitWith(exitFailed)
}

func isLoss(damage jetstream.Damage) bool { return damage.Lost }

// nameDamage names some of a store's damage, losses first.
func nameDamage(damage []jetstream.Damage) []string {
	var losses, others []string
	for _, one := range damage {
		if one.Lost {
			losses = append(losses, plain.Text(one.String()))
		} else {
			others = append(others, plain.Text(one.String()))
		}
	}
	names := append(losses, others...)
	if len(names) > maxNamedDamage {
		names = append(names[:maxNamedDamage], fmt.Sprintf("and %d more", len(names)-maxNamedDamage))
	}
	return names
}

// damageNotice is empty for a store without damage.
func damageNotice(damage []jetstream.Damage) string {
	if len(damage) == 0 {
		return ""
	}
	return "The store has been damaged. Deal with it by `portyard fsck --repair`:\n  " + strings.Join(nameDamage(damage), "\n  ") + "\n"
}

func sayDamage(cmd *cobra.Command, damage []jetstream.Damage) {
	for line := range strings.Lines(damageNotice(damage)) {
		say(cmd, "%s", strings.TrimSuffix(line, "\n"))
	}
}

// knownDamage is empty for a coordinator of a release that keeps no note of it.
func knownDamage(cmd *cobra.Command, client *coordinator.Client) []jetstream.Damage {
	damage, _ := client.Damage(cmd.Context())
	return damage
}

// checkStore is doctor's check, which reads the records but not the objects.
func checkStore(cmd *cobra.Command) sandbox.Check {
	check := sandbox.Check{Name: "store", State: sandbox.CheckOK, Detail: "there is none yet"}
	dir, remote, err := localStore()
	if err == nil && dir == "" && !remote {
		return check
	}
	defer cmd.SetContext(cmd.Context())
	ctx, cancel := context.WithTimeout(cmd.Context(), doctorPatience)
	defer cancel()
	cmd.SetContext(ctx)
	var report coordinator.StoreReport
	err = useClient(cmd, func(client *coordinator.Client) (err error) {
		report, err = client.CheckStore(ctx, coordinator.StoreCheck{})
		return err
	})
	switch {
	case err != nil && (remote || ctx.Err() != nil):
		check.State, check.Detail = sandbox.CheckWarning, "not checked: "+err.Error()
	case err != nil:
		check.State, check.Detail = sandbox.CheckFailed, err.Error()
	case len(report.Damage) == 0:
		check.Detail = "every record reads; `portyard fsck` checks the objects too"
	default:
		check.State = sandbox.CheckWarning
		if slices.ContainsFunc(report.Damage, isLoss) {
			check.State = sandbox.CheckFailed
		}
		check.Detail = "damaged, so run `portyard fsck --repair`: " + strings.Join(nameDamage(report.Damage), "; ")
	}
	return check
}
