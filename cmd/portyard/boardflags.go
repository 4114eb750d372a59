package main

import (
	"cmp"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	boardnode "github.com/portyard/portyard/board-node"
	"github.com/portyard/portyard/internal/base/plain"
	"github.com/portyard/portyard/internal/base/usage"
	"github.com/portyard/portyard/internal/console"
	"github.com/portyard/portyard/internal/sandbox"
	"github.com/portyard/portyard/internal/sandbox/platform"
	"github.com/portyard/portyard/protocol"
)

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
