package main

import (
	"cmp"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	boardnode "github.com/portyard/portyard/board-node"
	"github.com/portyard/portyard/internal/base/usage"
	"github.com/portyard/portyard/internal/console"
	"github.com/portyard/portyard/internal/daemon"
	"github.com/portyard/portyard/internal/enrol"
	"github.com/portyard/portyard/internal/plain"
	"github.com/portyard/portyard/internal/platform"
	"github.com/portyard/portyard/internal/sandbox"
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

// boardFlags say how to reach a board. The zero value leaves it all to the SSH settings.
type boardFlags struct {
	identity, sshConfig, hostKey, workDir string
	// allowEmulated is nil in a command without that flag.
	allowEmulated *bool
	// mayAsk allows a question about an unknown host key. A run leaves it off, as it draws on the terminal.
	mayAsk bool
}

func addBoardFlags(cmd *cobra.Command) *boardFlags {
	f, flags := &boardFlags{mayAsk: true}, cmd.Flags()
	flags.StringVarP(&f.identity, "identity", "i", "",
		"private key `file` for the board (default: the SSH configuration's, and the agent's)")
	flags.StringVar(&f.sshConfig, "ssh-config", "", "SSH configuration `file` (default: ~/.ssh/config)")
	flags.StringVar(&f.hostKey, "host-key", "", "trust a board that known_hosts lacks if its key has this `fingerprint`")
	flags.StringVar(&f.workDir, "remote-workdir", "", "the board's `folder` for Portyard (default: ~/portyard)")
	f.allowEmulated = flags.Bool("allow-emulated", false, "accept a board that is not RISC-V hardware, and mark its results")
	return f
}

// config describes the board at an address. Without one, it is the board of the SSH settings.
func (f *boardFlags) config(cmd *cobra.Command, address string) (cfg boardnode.Config, err error) {
	if address == "" {
		cfg, err = boardnode.ConfigFromEnv()
	} else {
		var remote boardnode.Remote
		remote, err = boardnode.ParseRemote(address)
		cfg.SSH, cfg.Name = &remote, remote.NodeName()
	}
	if err != nil {
		return cfg, usage.Mark(err)
	}
	if remote := cfg.SSH; remote != nil {
		remote.IdentityFile = cmp.Or(f.identity, remote.IdentityFile)
		remote.ConfigFile = cmp.Or(f.sshConfig, remote.ConfigFile)
		remote.WorkDir = cmp.Or(f.workDir, remote.WorkDir)
		remote.Confirm = func(host, fingerprint string) bool { return f.confirmHostKey(cmd, host, fingerprint) }
	}
	return f.complete(cfg)
}

// complete adds what the flags and the home say to a config. One without SSH means this machine.
func (f *boardFlags) complete(cfg boardnode.Config) (_ boardnode.Config, err error) {
	if f.allowEmulated != nil {
		cfg.AllowEmulated = *f.allowEmulated
	}
	cfg.Release, cfg.Settings = release(), global.env
	cfg.Home, err = stateHome()
	return cfg, err
}

func (f *boardFlags) confirmHostKey(cmd *cobra.Command, host, fingerprint string) bool {
	if expected := cmp.Or(f.hostKey, os.Getenv("PORTYARD_HOST_KEY")); expected != "" {
		return strings.TrimPrefix(expected, "SHA256:") == strings.TrimPrefix(fingerprint, "SHA256:")
	}
	if !f.mayAsk || !term.IsTerminal(int(os.Stdin.Fd())) {
		return false
	}
	say(cmd, "%s is not in known_hosts. Its key is %s.\nType yes to trust it:", host, fingerprint)
	answer, err := console.ReadAnswer(cmd.Context(), os.Stdin)
	return err == nil && (strings.EqualFold(answer, "yes") || answer == fingerprint)
}

// imageFlags choose a sandbox image.
type imageFlags struct {
	platform   string
	toolchains []string
}

func addImageFlags(cmd *cobra.Command) *imageFlags {
	var f imageFlags
	cmd.Flags().StringVar(&f.platform, "platform", string(platform.Default), "the sandbox's `distribution`")
	cmd.Flags().StringSliceVar(&f.toolchains, "toolchain", nil, "`toolchains` beyond gcc to have in the sandbox: clang, go, rust")
	return &f
}

func (f *imageFlags) spec(cmd *cobra.Command) (sandbox.Spec, error) {
	// A list in PORTYARD_PLATFORM is meant for runs.
	platformName, _, _ := strings.Cut(f.platform, ",")
	profile, err := platform.Lookup(cmp.Or(platformName, string(platform.Default)))
	if err != nil {
		return sandbox.Spec{}, usage.Mark(err)
	}
	spec := sandbox.Spec{Platform: profile.Name, Progress: cmd.ErrOrStderr()}
	for _, name := range f.toolchains {
		toolchain := protocol.Toolchain(strings.ToLower(strings.TrimSpace(name)))
		if err := platform.CheckToolchain(toolchain); err != nil {
			return spec, usage.Mark(err)
		}
		spec.Toolchains = append(spec.Toolchains, toolchain)
	}
	return spec, nil
}

// preflight prints the checks of the board at an address, or of the one in the SSH settings.
func (f *boardFlags) preflight(cmd *cobra.Command, address string) error {
	cfg, err := f.config(cmd, address)
	if err != nil {
		return err
	}
	checks := boardnode.Preflight(cmd.Context(), cfg)
	if err := cmd.Context().Err(); err != nil {
		return err
	}
	err = printResult(cmd, map[string]any{"ready": checks.Err() == nil, "checks": checks}, plain.Text(checks.String()))
	if err == nil && checks.Err() != nil {
		return exitWith(exitFailed)
	}
	return err
}
