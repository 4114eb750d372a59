package sandbox

import (
	"cmp"
	"context"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/portyard/portyard/internal/sandbox/images"
	"github.com/portyard/portyard/internal/sandbox/platform"
	"github.com/portyard/portyard/protocol"
)

// AMD64 is the Spec.Arch of a twin: a native amd64 box with the release, toolchains, paths and limits
// of the riscv64 box.
const AMD64 = platform.AMD64

// ErrNoTwin says that no twin can be had: on a board, on a host that is not amd64, for the user's own
// image, or for a platform without one. It is returned without touching the host.
var ErrNoTwin = images.ErrNoTwin

// EmulatorPath is where a twin sees the host's qemu-x86_64, if the host has one.
const EmulatorPath = scratchMount + "/" + emulatorName

// UnderEmulator starts a program in a Command that is Emulated, even if it is a static one.
var UnderEmulator = []string{EmulatorPath, "-E", "PORTYARD_IN_EMULATOR=1"}

const emulatorName = "qemu-x86_64"

func (c *container) isTwin() bool { return c.image.Profile.Arch == AMD64 }

// emulated reports whether the box's programs run under the riscv64 emulator.
func (c *container) emulated() bool { return c.pool.emulated() && !c.isTwin() }

// copyEmulator puts the host's emulator, which comes with the riscv64 one, in the scratch folder.
// A copy works even where the engine does not see this process's /usr/bin.
func (c *container) copyEmulator() error {
	for _, name := range []string{emulatorName + "-static", emulatorName} {
		if path, err := exec.LookPath(name); err == nil {
			program, err := os.ReadFile(path)
			return cmp.Or(err, os.WriteFile(filepath.Join(c.scratch, emulatorName), program, 0o755))
		}
	}
	return nil
}

// emulatedEnv returns env with the settings of Command.Emulated. It tries the emulator first, since
// one that cannot start would make every program look like a fault of emulation.
func (c *container) emulatedEnv(ctx context.Context, env map[string]string) (map[string]string, error) {
	exit, err := c.exec(ctx, Command{Script: "exec " + EmulatorPath + " /bin/true"})
	if err != nil {
		return nil, err
	}
	if exit.Code != 0 {
		return nil, protocol.Errorf(protocol.CauseSandbox, "%w under emulation: it needs an amd64 box and a static qemu-x86_64", ErrNoTwin)
	}
	all := map[string]string{"PORTYARD_EMULATOR": EmulatorPath, "PORTYARD_EMULATED_TREE": Workspace + "/"}
	maps.Copy(all, env)
	all["LD_PRELOAD"] = strings.TrimSpace(env["LD_PRELOAD"] + " " + platform.EmulateLibrary)
	all["GOFLAGS"] = strings.TrimSpace(env["GOFLAGS"] + " -exec=" + EmulatorPath)
	return all, nil
}
