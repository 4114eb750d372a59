package main

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	boardnode "github.com/portyard/portyard/board-node"
	"github.com/portyard/portyard/internal/base/usage"
	"github.com/portyard/portyard/internal/daemon"
	"github.com/portyard/portyard/internal/enrol"
	"github.com/portyard/portyard/protocol"
)

func newBoardCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "board", Short: "Check RISC-V boards, and add them to the fleet", Example: "  portyard board add porter@visionfive"}
	check := &cobra.Command{
		Use:   "check [USER@HOST]",
		Short: "Run a board's preflight, and say how to mend what fails",
		Example: `  portyard board check porter@visionfive
  PORTYARD_SSH_HOST=visionfive portyard board check --json`,
		Args: cobra.MaximumNArgs(1),
	}
	checked := addBoardFlags(check)
	check.RunE = func(cmd *cobra.Command, args []string) error { return checked.preflight(cmd, cmp.Or(args...)) }
	var f boardAddFlags
	add := &cobra.Command{
		Use:   "add USER@HOST",
		Short: "Install a node on a board, and give it work once it proves healthy",
		Long: "Add checks the board, installs portyard and a sandbox image, probes it, issues its credentials,\n" +
			"starts a service, and has it port a small program. Run it again to repair or upgrade the board.",
		Example: `  portyard board add porter@visionfive
  portyard board add bpi-f3 --name bananapi --toolchain clang,go --advertise 10.0.0.2:4222`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return f.run(cmd, args[0]) },
	}
	flags := add.Flags()
	flags.StringVar(&f.enrolment.Name, "name", "", "the node's `name` (default: the one it has, else its host's)")
	flags.StringVar(&f.enrolment.Binary, "binary", "", "riscv64 build of portyard (default: a `file` beside this program, else built from the checkout)")
	flags.StringSliceVar(&f.enrolment.Advertise, "advertise", nil,
		"`addresses` at which the board reaches the coordinator (default: --server, else the coordinator's own)")
	flags.IntVar(&f.slots, "slots", 0, "jobs to build at once (default: by the board's cores and memory)")
	f.image, f.board = addImageFlags(add), addBoardFlags(add)
	commandLineOnly(flags, "name", "slots")
	cmd.AddCommand(add, check)
	return cmd
}

type boardAddFlags struct {
	enrolment enrol.Board
	slots     int
	image     *imageFlags
	board     *boardFlags
}

func (f *boardAddFlags) run(cmd *cobra.Command, address string) error {
	if err := f.complete(cmd, address); err != nil {
		return err
	}
	fleet, err := openFleet(cmd)
	if err != nil {
		return err
	}
	defer fleet.Close()
	if fleet.Embedded && !fleet.Joined {
		return usage.Errorf("a board joins a running fleet: start `portyard coordinator` on this home, or pass --server. "+
			"To use a board without a fleet, set PORTYARD_SSH_HOST=%s and run with --target native", address)
	}
	installer, checks, err := boardnode.NewInstaller(cmd.Context(), f.enrolment.Config)
	say(cmd, "%s", strings.TrimRight(checks.String(), "\n"))
	if checks.Err() != nil {
		return fmt.Errorf("%s failed its preflight: apply the remedies above, and run this again", address)
	}
	if err != nil {
		return err
	}
	defer installer.Close()
	f.enrolment.Client, f.enrolment.Installer, f.enrolment.Say = fleet.Client, installer, sayer(cmd)
	result, err := f.enrolment.Enrol(cmd.Context())
	if err != nil {
		return err
	}
	return printIfJSON(cmd, result)
}

// complete checks the flags, and fills in what the enrolment takes from them.
func (f *boardAddFlags) complete(cmd *cobra.Command, address string) (err error) {
	if f.slots < 0 {
		return usage.Errorf("--slots cannot be negative")
	}
	if strings.TrimSpace(address) == "" {
		return usage.Errorf("name the board as USER@HOST")
	}
	e := &f.enrolment
	if e.Config, err = f.board.config(cmd, address); err != nil {
		return err
	}
	e.Config.Name, e.Config.Slots = cmp.Or(e.Name, e.Config.Name), f.slots
	if err := protocol.CheckName("node", e.Config.Name); err != nil {
		return usage.Mark(err)
	}
	if len(e.Advertise) > 0 || serverIsRemote() {
		if e.Advertise, err = daemon.ServerURLs(e.Advertise, global.server); err != nil {
			return err
		}
	}
	e.Image, err = f.image.spec(cmd)
	return err
}
