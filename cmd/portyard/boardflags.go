package main

import (
	"bufio"
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	boardnode "github.com/portyard/portyard/board-node"
	"github.com/portyard/portyard/internal/plain"
	"github.com/portyard/portyard/internal/platform"
	"github.com/portyard/portyard/internal/sandbox"
	"github.com/portyard/portyard/protocol"
)

// addBoardFlags adds the flags that boardConfig reads.
func addBoardFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringP("identity", "i", "", "private key `file` for the board (default: the SSH configuration's, and the agent's)")
	flags.String("ssh-config", "", "SSH configuration `file` (default: ~/.ssh/config)")
	flags.String("host-key", "", "trust a board that known_hosts lacks if its key has this `fingerprint`")
	flags.String("remote-workdir", "", "the board's `folder` for Portyard (default: ~/portyard)")
	flags.Bool("allow-emulated", false, "accept a board that is not RISC-V hardware, and mark its results")
}

// boardConfig describes the board at an address. Without one, it is the board of the SSH settings.
func boardConfig(cmd *cobra.Command, address string) (boardnode.Config, error) {
	var cfg boardnode.Config
	var err error
	if address == "" {
		cfg, err = boardnode.ConfigFromEnv()
	} else {
		var remote boardnode.Remote
		remote, err = boardnode.ParseRemote(address)
		cfg.SSH, cfg.Name = &remote, remote.NodeName()
	}
	if err != nil {
		return cfg, usageError("%w", err)
	}
	if remote := cfg.SSH; remote != nil {
		remote.IdentityFile = cmp.Or(flagText(cmd, "identity"), remote.IdentityFile)
		remote.ConfigFile = cmp.Or(flagText(cmd, "ssh-config"), remote.ConfigFile)
		remote.WorkDir = cmp.Or(flagText(cmd, "remote-workdir"), remote.WorkDir)
		remote.Confirm = func(host, fingerprint string) bool { return confirmHostKey(cmd, host, fingerprint) }
	}
	return completeBoardConfig(cmd, cfg)
}

// thisBoardConfig describes this machine as a board.
func thisBoardConfig(cmd *cobra.Command) (boardnode.Config, error) {
	return completeBoardConfig(cmd, boardnode.Config{Name: "board"})
}

func completeBoardConfig(cmd *cobra.Command, cfg boardnode.Config) (_ boardnode.Config, err error) {
	if cmd.Flag("allow-emulated") != nil {
		cfg.AllowEmulated = flagIsOn(cmd, "allow-emulated")
	}
	cfg.Release = release()
	cfg.Home, err = stateHome(cmd)
	return cfg, err
}

func confirmHostKey(cmd *cobra.Command, host, fingerprint string) bool {
	if expected := cmp.Or(flagText(cmd, "host-key"), os.Getenv("PORTYARD_HOST_KEY")); expected != "" {
		return strings.TrimPrefix(expected, "SHA256:") == strings.TrimPrefix(fingerprint, "SHA256:")
	}
	// A run draws its progress on the terminal, so only the board commands ask.
	if cmd.Flag("host-key") == nil || !term.IsTerminal(int(os.Stdin.Fd())) {
		return false
	}
	say(cmd, "%s is not in known_hosts. Its key is %s.\nType yes to trust it:", host, fingerprint)
	answer := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(os.Stdin).ReadString('\n')
		answer <- strings.TrimSpace(line)
	}()
	select {
	case line := <-answer:
		return strings.EqualFold(line, "yes") || line == fingerprint
	case <-cmd.Context().Done():
		return false
	}
}

// addImageFlags adds the flags that imageSpec reads.
func addImageFlags(cmd *cobra.Command) {
	cmd.Flags().String("platform", string(platform.Default), "the sandbox's `distribution`")
	cmd.Flags().StringSlice("toolchain", nil, "`toolchains` beyond gcc to have in the sandbox: clang, go, rust")
}

func imageSpec(cmd *cobra.Command, platformName string) (sandbox.Spec, error) {
	// A list in PORTYARD_PLATFORM is meant for runs.
	platformName, _, _ = strings.Cut(platformName, ",")
	profile, err := platform.Lookup(cmp.Or(platformName, string(platform.Default)))
	if err != nil {
		return sandbox.Spec{}, usageError("%w", err)
	}
	spec := sandbox.Spec{Platform: profile.Name, Progress: cmd.ErrOrStderr()}
	names, _ := cmd.Flags().GetStringSlice("toolchain") // Atesor's command line has no such flag.
	for _, name := range names {
		toolchain := protocol.Toolchain(strings.ToLower(strings.TrimSpace(name)))
		if !slices.Contains([]protocol.Toolchain{protocol.ToolchainClang, protocol.ToolchainGo, protocol.ToolchainRust}, toolchain) {
			return spec, usageError("unknown toolchain %q: choose from clang, go and rust", name)
		}
		spec.Toolchains = append(spec.Toolchains, toolchain)
	}
	return spec, nil
}

// boardPreflight prints the checks of the board at an address, or of the one in the SSH settings.
func boardPreflight(cmd *cobra.Command, address ...string) error {
	cfg, err := boardConfig(cmd, cmp.Or(address...))
	if err != nil {
		return err
	}
	checks := boardnode.Preflight(cmd.Context(), cfg)
	if err := cmd.Context().Err(); err != nil {
		return err
	}
	if wantsJSON(cmd) {
		err = printJSON(cmd, map[string]any{"ready": checks.Err() == nil, "checks": checks})
	} else {
		_, err = fmt.Fprint(cmd.OutOrStdout(), plain.Text(checks.String()))
	}
	if err == nil && checks.Err() != nil {
		return exitWith(exitFailed)
	}
	return err
}
