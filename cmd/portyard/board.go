package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	boardnode "github.com/portyard/portyard/board-node"
	"github.com/portyard/portyard/coordinator"
	"github.com/portyard/portyard/internal/machine"
	"github.com/portyard/portyard/internal/sandbox"
	"github.com/portyard/portyard/jetstream"
	"github.com/portyard/portyard/protocol"
)

func init() { register(newBoardCommand) }

func newBoardCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "board", Short: "Check RISC-V boards, and add them to the fleet", Example: "  portyard board add porter@visionfive"}
	check := &cobra.Command{
		Use:   "check [USER@HOST]",
		Short: "Run a board's preflight, and say how to mend what fails",
		Example: `  portyard board check porter@visionfive
  PORTYARD_SSH_HOST=visionfive portyard board check --json`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return boardPreflight(cmd, args...) },
	}
	addBoardFlags(check)
	enrolment := &boardEnrolment{}
	add := &cobra.Command{
		Use:   "add USER@HOST",
		Short: "Install a node on a board, and give it work once it proves healthy",
		Long: "Add checks the board, installs portyard and a sandbox image, probes it, issues its credentials,\n" +
			"starts a service, and has it port a small program. Run it again to repair or upgrade the board.",
		Example: `  portyard board add porter@visionfive
  portyard board add bpi-f3 --name bananapi --toolchain clang,go --advertise 10.0.0.2:4222`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return enrolment.run(cmd, args[0]) },
	}
	flags := add.Flags()
	flags.StringVar(&enrolment.name, "name", "", "the node's `name` (default: the one it has, else its host's)")
	flags.StringVar(&enrolment.binary, "binary", "", "riscv64 build of portyard (default: a `file` beside this program, else built from the checkout)")
	flags.StringSliceVar(&enrolment.advertise, "advertise", nil, "`addresses` at which the board reaches the coordinator (default: --server, else the coordinator's own)")
	flags.IntVar(&enrolment.slots, "slots", 0, "jobs to build at once (default: by the board's cores and memory)")
	addImageFlags(add)
	addBoardFlags(add)
	commandLineOnly(flags, "name", "slots")
	cmd.AddCommand(add, check)
	return cmd
}

// boardEnrolment is one `board add`.
type boardEnrolment struct {
	name, binary string
	advertise    []string
	slots        int

	cmd       *cobra.Command
	client    *coordinator.Client
	cfg       boardnode.Config
	spec      sandbox.Spec
	installer *boardnode.Installer
}

func (e *boardEnrolment) run(cmd *cobra.Command, address string) error {
	e.cmd = cmd
	if err := e.readFlags(address); err != nil {
		return err
	}
	f, err := openFleet(cmd)
	if err != nil {
		return err
	}
	defer f.Close()
	if e.client = f.Client; f.Embedded && !f.joined {
		return usageError("a board joins a running fleet: start `portyard coordinator` on this home, or pass --server. To use a board without a fleet, set PORTYARD_SSH_HOST=%s and run with --target native", address)
	}
	var checks boardnode.Checks
	e.installer, checks, err = boardnode.NewInstaller(cmd.Context(), e.cfg)
	say(cmd, "%s", strings.TrimRight(checks.String(), "\n"))
	if checks.Err() != nil {
		return fmt.Errorf("%s failed its preflight: apply the remedies above, and run this again", address)
	}
	if err != nil {
		return err
	}
	defer e.installer.Close()
	return e.enrol(cmd.Context())
}

func (e *boardEnrolment) readFlags(address string) (err error) {
	if e.slots < 0 {
		return usageError("--slots cannot be negative")
	}
	if strings.TrimSpace(address) == "" {
		return usageError("name the board as USER@HOST")
	}
	if e.cfg, err = boardConfig(e.cmd, address); err != nil {
		return err
	}
	e.cfg.Name, e.cfg.Slots = cmp.Or(e.name, e.cfg.Name), e.slots
	if err := protocol.CheckName("node", e.cfg.Name); err != nil {
		return usageError("%w", err)
	}
	// An address that has just worked from afar is a better guess than the coordinator's own.
	if server := flagText(e.cmd, "server"); len(e.advertise) > 0 || server != "" && jetstream.CheckLoopback(server) != nil {
		if e.advertise, err = serverURLs(e.advertise, server); err != nil {
			return err
		}
	}
	e.spec, err = imageSpec(e.cmd, flagText(e.cmd, "platform"))
	return err
}

func (e *boardEnrolment) enrol(ctx context.Context) error {
	join, err := e.heldCredentials(ctx)
	if err != nil {
		return err
	}
	if err := e.installBinary(ctx); err != nil {
		return err
	}
	say(e.cmd, "Preparing the image.")
	if _, err := e.installer.PrepareImage(ctx, e.spec); err != nil {
		return err
	}
	say(e.cmd, "Probing.")
	profile, err := e.installer.Probe(ctx, e.spec)
	if err != nil {
		return err
	}
	say(e.cmd, "%s", strings.TrimRight(machine.Describe(profile), "\n"))
	if err := e.startNode(ctx, join); err != nil {
		return err
	}
	say(e.cmd, "Running the health job.")
	job, err := runHealthJob(ctx, e.client, e.cfg.Name, e.spec.Platform)
	if err != nil {
		return fmt.Errorf("%s gets no work until this command succeeds: %w", e.cfg.Name, err)
	}
	say(e.cmd, "%s passed in %.0f s, and now takes the jobs of --target native.", e.cfg.Name, job.DurationSeconds)
	return printIfJSON(e.cmd, map[string]any{"name": e.cfg.Name, "machine": profile, "health_run": job.Run})
}

// heldCredentials returns the board's join file if the fleet still honours it, and else an empty one.
// It also settles the node's name.
func (e *boardEnrolment) heldCredentials(ctx context.Context) (jetstream.JoinFile, error) {
	roster, err := e.client.Roster(ctx)
	if err != nil {
		return jetstream.JoinFile{}, err
	}
	held := e.installer.JoinFile()
	if member, err := held.Member(); err == nil && member.Role == jetstream.RoleNode && slices.Contains(roster.Members, member) {
		if e.name != "" && e.name != held.Name {
			return held, usageError("this board is the node %[1]s already: drop --name, or first run `portyard node remove %[1]s`", held.Name)
		}
		e.cfg.Name = held.Name
		return held, nil
	}
	if slices.ContainsFunc(roster.Members, func(member jetstream.Member) bool { return member.Name == e.cfg.Name }) {
		return held, usageError("the name %[1]s is taken: choose another with --name, or, if this board has lost its files, run `portyard node remove %[1]s`", e.cfg.Name)
	}
	return jetstream.JoinFile{}, nil
}

func (e *boardEnrolment) installBinary(ctx context.Context) error {
	say(e.cmd, "Installing portyard.")
	file, err := boardnode.FindBinary(ctx, e.binary, e.cfg.Home.Cache(), release())
	if err != nil {
		return err
	}
	installed, err := e.installer.SendBinary(ctx, file)
	if err == nil && installed != release() {
		say(e.cmd, "The board has release %s from %s, while this is %s.", installed, file, release())
	}
	return err
}

func (e *boardEnrolment) startNode(ctx context.Context, join jetstream.JoinFile) (err error) {
	fresh := join.Seed == ""
	if fresh {
		if join, err = e.client.Admit(ctx, jetstream.RoleNode, e.cfg.Name); err != nil {
			return err
		}
	}
	if len(e.advertise) > 0 {
		join.Servers = e.advertise
	}
	if err := e.installer.SendJoinFile(ctx, join); err != nil {
		if fresh {
			// A key that nobody holds would keep the name from the next try.
			err = errors.Join(err, e.client.Revoke(context.WithoutCancel(ctx), e.cfg.Name))
		}
		return err
	}
	if err := e.client.Enrol(ctx, e.cfg.Name); err != nil {
		return err
	}
	say(e.cmd, "Starting the node %s, which dials %s.", e.cfg.Name, strings.Join(join.Servers, ", "))
	if err := e.installer.StartService(ctx); err != nil {
		return err
	}
	if err = awaitNode(ctx, e.client, e.cfg.Name); errors.Is(err, errNodeSilent) {
		return fmt.Errorf("%w. If the board knows the coordinator by another address, pass --advertise; if it cannot reach it at all, use `portyard board-node --ssh`. Its log ends:\n%s",
			err, e.installer.ServiceLog(ctx))
	}
	return err
}
