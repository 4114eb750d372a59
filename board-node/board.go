package boardnode

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"

	agentnode "github.com/portyard/portyard/agent-node"
	"github.com/portyard/portyard/internal/sandbox"
	"github.com/portyard/portyard/internal/sandbox/machine"
	"github.com/portyard/portyard/internal/sandbox/machine/boxprobe"
	"github.com/portyard/portyard/protocol"
)

// board is a board that has passed the preflight, with its sandboxes. A driven one lasts as long
// as its link.
type board struct {
	*inspection
	// host and builder are nil on the board itself.
	host     *sshHost
	builder  *sandbox.Pool
	pool     *sandbox.Pool
	profile  protocol.Machine
	slots    int
	jobBytes int64
}

// openBoard takes over an inspection. It starts no container.
func openBoard(ctx context.Context, cfg Config, found *inspection, images sandbox.ImageStore) (*board, error) {
	b := &board{inspection: found}
	if err := b.open(ctx, cfg, images); err != nil {
		b.close()
		return nil, err
	}
	return b, nil
}

func (b *board) open(ctx context.Context, cfg Config, images sandbox.ImageStore) error {
	if err := b.checks.Err(); err != nil {
		return cmp.Or(ctx.Err(), fmt.Errorf("the board failed its preflight:\n%w", err))
	}
	env := cfg.Settings.OrFromEnv()
	settings, err := env.Sandbox, env.SandboxErr
	if err != nil {
		return err
	}
	lastProbe := machine.ProfileFile(cfg.Home.Workspace(protocol.TargetNative), protocol.TargetNative)
	b.profile = withLastProbe(b.facts.reading.Machine(), lastProbe)
	b.slots, b.jobBytes = cfg.capacity(b.profile.Cores, b.profile.MemKiB)
	b.jobBytes = min(b.jobBytes, cmp.Or(settings.Memory, b.jobBytes))
	settings.Home, settings.Node, settings.Engine = cfg.home().Root, cfg.Name, "podman"
	settings.Memory, settings.Images = b.jobBytes, images
	// A machine of another kind, let in as an emulated board, may as well build at its own speed.
	settings.Accelerate = b.facts.reading.Arch == "x86_64" && b.facts.has("mmdebstrap")
	if b.link != nil {
		if b.host, err = newSSHHost(ctx, b.link, b.facts.workDir()); err != nil {
			return err
		}
		if b.builder, err = agentnode.Sandboxes(ctx, agentnode.Config{Home: cfg.home().Root, Name: cfg.Name, Settings: env}); err != nil {
			return err
		}
		// The driver's count of cores says nothing of the board's.
		settings.Host, settings.Builder, settings.CPUs = b.host, b.builder, 0
		settings.HostCacheDir = b.facts.workDir()
	}
	b.pool, err = sandbox.New(ctx, settings)
	return err
}

func (b *board) close() {
	for _, pool := range []*sandbox.Pool{b.pool, b.builder} {
		if pool != nil {
			_ = pool.Close() // What it cannot remove, the next sweep does.
		}
	}
	if b.host != nil {
		b.host.close()
	}
	b.inspection.close()
}

// lost returns nil while the board is in reach.
func (b *board) lost() error {
	if b.link == nil {
		return nil
	}
	return b.link.lost()
}

// withLastProbe takes the extensions from a stored probe of the same kind of board and kernel,
// since trial instructions find some that old kernels do not list.
func withLastProbe(profile protocol.Machine, file string) protocol.Machine {
	var probed protocol.Machine
	content, err := os.ReadFile(file)
	if err != nil || json.Unmarshal(content, &probed) != nil || len(probed.Extensions) == 0 {
		return profile
	}
	if probed.Kernel == profile.Kernel && probed.CoreName == profile.CoreName && slices.Equal(probed.Core.Compatible, profile.Core.Compatible) {
		profile.Extensions, profile.Label, profile.VLEN = probed.Extensions, probed.Label, probed.VLEN
	}
	return profile
}

// Image names a sandbox image. Its Spec is what Probe, Installer.Probe and Installer.PrepareImage take.
type Image struct {
	Platform protocol.Platform
	// Toolchains are those beyond GCC.
	Toolchains []protocol.Toolchain
}

// Spec returns the image in Portyard's internal form, whose fields are outside the promise of compatibility.
func (i Image) Spec() sandbox.Spec {
	return sandbox.Spec{Platform: i.Platform, Toolchains: i.Toolchains}
}

// Probe returns a board's whole profile, as seen from the sandbox that spec describes.
func Probe(ctx context.Context, cfg Config, spec sandbox.Spec) (protocol.Machine, error) {
	b, err := openBoard(ctx, cfg, inspect(ctx, cfg), nil)
	if err != nil {
		return protocol.Machine{}, err
	}
	defer b.close()
	return boxprobe.Probe(ctx, b.pool, spec, machine.Options{Kind: protocol.TargetNative, Host: &b.profile})
}
