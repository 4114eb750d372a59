// Package boxprobe probes a machine through a sandbox, so that package machine needs no container engine.
package boxprobe

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/portyard/portyard/internal/sandbox"
	"github.com/portyard/portyard/internal/sandbox/machine"
	"github.com/portyard/portyard/protocol"
)

// Shell returns the shell of a box.
func Shell(box sandbox.Box) machine.Shell {
	return func(ctx context.Context, script string) (string, error) {
		var output strings.Builder
		exit, err := box.Exec(ctx, sandbox.Command{Script: script, Output: &output})
		if err == nil && exit.Code != 0 {
			err = fmt.Errorf("exit status %d: %.2000s", exit.Code, strings.TrimSpace(output.String()))
		}
		return output.String(), err
	}
}

// Probe probes a box of its own, which spec describes but for its folder.
func Probe(ctx context.Context, sandboxes sandbox.Provider, spec sandbox.Spec, options machine.Options) (protocol.Machine, error) {
	dir, err := os.MkdirTemp("", "portyard-probe-")
	if err != nil {
		return protocol.Machine{}, err
	}
	defer os.RemoveAll(dir)
	spec.Job, spec.Dir, spec.CPU = "probe", dir, options.EmulatedCPU
	box, err := sandboxes.Open(ctx, spec)
	if err != nil {
		return protocol.Machine{}, err
	}
	profile, err := machine.Probe(ctx, Shell(box), options)
	return profile, errors.Join(err, box.Close())
}
