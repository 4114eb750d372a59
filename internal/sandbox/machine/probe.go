package machine

import (
	"context"
	"fmt"
	"path/filepath"
	"time"

	"github.com/portyard/portyard/protocol"
)

const probeTimeout = 10 * time.Minute

// Options says what a box runs on.
type Options struct {
	Kind protocol.Target
	// EmulatedCPU is the box's Spec.CPU.
	EmulatedCPU string
	// Host is the board as seen from outside the box, if known. A container hides the device tree,
	// which names the board and shows it to be virtual.
	Host *protocol.Machine
}

// Probe returns the whole profile of the machine under a sandbox's shell, with the toolchains in that sandbox.
// It leaves nothing in the workspace.
func Probe(ctx context.Context, shell Shell, options Options) (protocol.Machine, error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	reading, err := Read(ctx, shell)
	if err != nil {
		return protocol.Machine{}, err
	}
	output, err := shell(ctx, trialScript)
	if err != nil {
		return protocol.Machine{}, fmt.Errorf("try instructions: %w", err)
	}
	profile := combine(reading, parseTrial(output), options)
	if profile.Toolchains, err = probeCompilers(ctx, shell, profile); err != nil {
		return protocol.Machine{}, fmt.Errorf("try the compilers: %w", err)
	}
	return profile, nil
}

// ProfileFile is where Atesor keeps a target's profile in its workspace.
func ProfileFile(workspace string, target protocol.Target) string {
	return filepath.Join(workspace, "output", "machine_profile_"+string(target)+".json")
}

func combine(reading Reading, found trial, options Options) protocol.Machine {
	reading.Core = found.identity(reading.Core)
	if host := options.Host; host != nil {
		reading.Core.Model, reading.Core.Compatible = host.Core.Model, host.Core.Compatible
	}
	profile := reading.Machine()
	found.applyTo(&profile)
	if options.Kind != protocol.TargetNative {
		// The sensors and caches are those of the emulator's host.
		profile.Kind, profile.EmulatedCPU = protocol.TargetQEMU, options.EmulatedCPU
		profile.EmulatedBoard, profile.CoreName, profile.Board = false, "", protocol.BoardState{}
		profile.Warnings = append(profile.Warnings, "This is an emulator: its speeds say nothing of any board.")
		return profile
	}
	if options.Host != nil && options.Host.EmulatedBoard {
		profile.EmulatedBoard, profile.CoreName = true, ""
	}
	profile.MatchingCPU = matchingCPU(profile)
	profile.Warnings = append(profile.Warnings, boardWarnings(profile)...)
	return profile
}

func boardWarnings(profile protocol.Machine) []string {
	var warnings []string
	if profile.EmulatedBoard {
		warnings = append(warnings, "This board is emulated: its speeds say nothing of hardware.")
	} else if profile.CoreName == "" {
		warnings = append(warnings, "The core is not a known one, so compilers are not tuned for it.")
	}
	if governor := profile.Board.Governor; governor != "" && governor != "performance" {
		warnings = append(warnings, fmt.Sprintf(
			"The %s governor changes the frequency under load; timings are steadier with the performance governor.", governor))
	}
	return warnings
}
