package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/spf13/cobra"

	agentnode "github.com/portyard/portyard/agent-node"
	boardnode "github.com/portyard/portyard/board-node"
	"github.com/portyard/portyard/internal/machine"
	"github.com/portyard/portyard/internal/plain"
	"github.com/portyard/portyard/internal/sandbox"
	"github.com/portyard/portyard/protocol"
)

func init() { register(newProbeCommand) }

func newProbeCommand() *cobra.Command {
	var options probeOptions
	cmd := &cobra.Command{
		Use:   "probe",
		Short: "Find out what a board or an emulated CPU runs",
		Long: "Probe tries instructions and compilers in a sandbox, prints the machine's profile, and saves it as\n" +
			"output/machine_profile_TARGET.json in the target's workspace.",
		Example: `  portyard probe --emulate-cpu sifive-u54
  portyard probe --emulate-cpu rv64,v=true,vlen=256 --toolchain go --json
  portyard probe --ssh porter@visionfive`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			options.platform = flagText(cmd, "platform")
			return probeMachine(cmd, options)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&options.target, "target", "", "qemu or native (default: native with --ssh or on a riscv64 machine, else qemu)")
	flags.StringVar(&options.cpu, "emulate-cpu", "", "QEMU's CPU `model`")
	flags.String("ssh", "", "probe the board at `USER@HOST`")
	flags.Bool("here", false, "probe this machine as a board, whatever the SSH settings say")
	addImageFlags(cmd)
	addBoardFlags(cmd)
	cmd.MarkFlagsMutuallyExclusive("ssh", "here")
	return cmd
}

// probeOptions may all be empty.
type probeOptions struct{ target, platform, cpu string }

func probeMachine(cmd *cobra.Command, options probeOptions) error {
	target, err := probeTarget(cmd, options)
	if err != nil {
		return err
	}
	spec, err := imageSpec(cmd, options.platform)
	if err != nil {
		return err
	}
	state, err := stateHome(cmd)
	if err != nil {
		return err
	}
	var profile protocol.Machine
	if target == protocol.TargetNative {
		profile, err = probeBoard(cmd, spec)
	} else {
		profile, err = probeEmulator(cmd, state.Root, spec, options.cpu)
	}
	if err != nil {
		return err
	}
	file := machine.ProfileFile(state.Workspace(target), target)
	document, err := json.MarshalIndent(profile, "", "  ")
	if err = errors.Join(err, os.MkdirAll(filepath.Dir(file), 0o755)); err == nil {
		err = os.WriteFile(file, append(document, '\n'), 0o644)
	}
	if err != nil {
		return fmt.Errorf("save the profile: %w", err)
	}
	defer say(cmd, "Saved %s", file)
	if wantsJSON(cmd) {
		return printJSON(cmd, profile)
	}
	_, err = fmt.Fprint(cmd.OutOrStdout(), plain.Text(machine.Describe(profile)))
	return err
}

func probeTarget(cmd *cobra.Command, options probeOptions) (protocol.Target, error) {
	target := protocol.Target(strings.ToLower(options.target))
	namesBoard := flagText(cmd, "ssh") != "" || flagIsOn(cmd, "here")
	if target == "" {
		if target = protocol.TargetQEMU; namesBoard || runtime.GOARCH == "riscv64" && options.cpu == "" {
			target = protocol.TargetNative
		}
	}
	switch {
	case target != protocol.TargetQEMU && target != protocol.TargetNative:
		return "", usageError("unknown target %q: choose qemu or native", options.target)
	case target == protocol.TargetNative && options.cpu != "":
		return "", usageError("--emulate-cpu is for the qemu target: a board has its own CPU")
	case target == protocol.TargetQEMU && namesBoard:
		return "", usageError("--ssh and --here probe a board: leave out --target qemu")
	case target == protocol.TargetQEMU && runtime.GOARCH == "riscv64":
		return "", usageError("this machine runs riscv64 without an emulator: use --target native, without --emulate-cpu")
	}
	return target, nil
}

func probeBoard(cmd *cobra.Command, spec sandbox.Spec) (protocol.Machine, error) {
	var cfg boardnode.Config
	var err error
	if flagIsOn(cmd, "here") {
		cfg, err = thisBoardConfig(cmd)
	} else {
		cfg, err = boardConfig(cmd, flagText(cmd, "ssh"))
	}
	if err != nil {
		return protocol.Machine{}, err
	}
	return boardnode.Probe(cmd.Context(), cfg, spec)
}

func probeEmulator(cmd *cobra.Command, home string, spec sandbox.Spec, cpu string) (protocol.Machine, error) {
	pool, err := agentnode.Sandboxes(cmd.Context(), agentnode.Config{Home: home, Name: "probe", Slots: 1})
	if err != nil {
		return protocol.Machine{}, err
	}
	profile, err := machine.ProbeIn(cmd.Context(), pool, spec, machine.Options{Kind: protocol.TargetQEMU, EmulatedCPU: cpu})
	return profile, errors.Join(err, pool.Close())
}
