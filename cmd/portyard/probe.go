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
	"github.com/portyard/portyard/internal/base/plain"
	"github.com/portyard/portyard/internal/base/usage"
	"github.com/portyard/portyard/internal/sandbox"
	"github.com/portyard/portyard/internal/sandbox/machine"
	"github.com/portyard/portyard/internal/sandbox/machine/boxprobe"
	"github.com/portyard/portyard/protocol"
)

func newProbeCommand() *cobra.Command {
	var f probeFlags
	cmd := &cobra.Command{
		Use:   "probe",
		Short: "Find out what a board or an emulated CPU runs",
		Long: "Probe tries instructions and compilers in a sandbox, prints the machine's profile, and saves it as\n" +
			"output/machine_profile_TARGET.json in the target's workspace.",
		Example: `  portyard probe --emulate-cpu sifive-u54
  portyard probe --emulate-cpu rv64,v=true,vlen=256 --toolchain go --json
  portyard probe --ssh porter@visionfive`,
		Args: cobra.NoArgs,
		RunE: f.run,
	}
	flags := cmd.Flags()
	flags.StringVar(&f.target, "target", "", "qemu or native (default: native with --ssh or on a riscv64 machine, else qemu)")
	flags.StringVar(&f.cpu, "emulate-cpu", "", "QEMU's CPU `model`")
	flags.StringVar(&f.ssh, "ssh", "", "probe the board at `USER@HOST`")
	flags.BoolVar(&f.here, "here", false, "probe this machine as a board, whatever the SSH settings say")
	f.image, f.board = addImageFlags(cmd), addBoardFlags(cmd)
	cmd.MarkFlagsMutuallyExclusive("ssh", "here")
	return cmd
}

type probeFlags struct {
	target, cpu, ssh string
	here             bool
	image            *imageFlags
	board            *boardFlags
}

func (f *probeFlags) run(cmd *cobra.Command, _ []string) error {
	target, err := f.chosenTarget()
	if err != nil {
		return err
	}
	spec, err := f.image.spec(cmd)
	if err != nil {
		return err
	}
	state, err := stateHome()
	if err != nil {
		return err
	}
	var profile protocol.Machine
	if target == protocol.TargetNative {
		profile, err = f.probeBoard(cmd, spec)
	} else {
		profile, err = probeEmulator(cmd, state.Root, spec, f.cpu)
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
	return printResult(cmd, profile, plain.Text(machine.Describe(profile)))
}

func (f *probeFlags) chosenTarget() (protocol.Target, error) {
	target := protocol.Target(strings.ToLower(f.target))
	namesBoard := f.ssh != "" || f.here
	if target == "" {
		if target = protocol.TargetQEMU; namesBoard || runtime.GOARCH == "riscv64" && f.cpu == "" {
			target = protocol.TargetNative
		}
	}
	switch {
	case target != protocol.TargetQEMU && target != protocol.TargetNative:
		return "", usage.Errorf("unknown target %q: choose qemu or native", f.target)
	case target == protocol.TargetNative && f.cpu != "":
		return "", usage.Errorf("--emulate-cpu is for the qemu target: a board has its own CPU")
	case target == protocol.TargetQEMU && namesBoard:
		return "", usage.Errorf("--ssh and --here probe a board: leave out --target qemu")
	case target == protocol.TargetQEMU && runtime.GOARCH == "riscv64":
		return "", usage.Errorf("this machine runs riscv64 without an emulator: use --target native, without --emulate-cpu")
	}
	return target, nil
}

func (f *probeFlags) probeBoard(cmd *cobra.Command, spec sandbox.Spec) (protocol.Machine, error) {
	cfg, err := f.board.complete(boardnode.Config{Name: "board"})
	if !f.here {
		cfg, err = f.board.config(cmd, f.ssh)
	}
	if err != nil {
		return protocol.Machine{}, err
	}
	return boardnode.Probe(cmd.Context(), cfg, spec)
}

func probeEmulator(cmd *cobra.Command, home string, spec sandbox.Spec, cpu string) (protocol.Machine, error) {
	pool, err := agentnode.Sandboxes(cmd.Context(), agentnode.Config{Home: home, Name: "probe", Slots: 1, Settings: global.env})
	if err != nil {
		return protocol.Machine{}, err
	}
	profile, err := boxprobe.Probe(cmd.Context(), pool, spec, machine.Options{Kind: protocol.TargetQEMU, EmulatedCPU: cpu})
	return profile, errors.Join(err, pool.Close())
}
