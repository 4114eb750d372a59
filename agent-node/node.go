package agentnode

import (
	"cmp"
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/portyard/portyard/internal/home"
	"github.com/portyard/portyard/internal/port"
	"github.com/portyard/portyard/internal/port/llm"
	"github.com/portyard/portyard/internal/sandbox"
	"github.com/portyard/portyard/internal/sandbox/platform"
	"github.com/portyard/portyard/internal/settings"
	"github.com/portyard/portyard/internal/worker"
	"github.com/portyard/portyard/jetstream"
	"github.com/portyard/portyard/protocol"
)

// Config describes an agent node.
type Config struct {
	// Home is the state home's path, and Name the node's.
	Home string
	Name string
	// Slots is how many jobs it runs at once.
	Slots int
	// Images shares sandbox images with the fleet's other nodes. It is for Portyard's own use.
	Images sandbox.ImageStore
	// Settings is for Portyard's own use. Nil reads them from the environment.
	Settings *settings.Settings

	// The rest is for Run.

	// Conn was dialled under the node's name.
	Conn *jetstream.Conn
	// Platforms are those it takes jobs for; empty means all.
	Platforms []protocol.Platform
	// Run, when set, is the one attached run that the node works for.
	Run string
	// Grace is how long running jobs may go on once the node is told to stop.
	Grace   time.Duration
	Release string
}

// Sandboxes returns the node's boxes: emulated, with the host-speed layer where there is one for this
// machine. It starts nothing, so a run that is all cached costs no container. The caller closes it.
// It is for Portyard's own use.
func Sandboxes(ctx context.Context, cfg Config) (*sandbox.Pool, error) {
	env := cfg.Settings.OrFromEnv()
	if env.SandboxErr != nil {
		return nil, env.SandboxErr
	}
	boxes := env.Sandbox
	boxes.Home, boxes.Node, boxes.Images = cfg.Home, cfg.Name, cfg.Images
	if runtime.GOARCH != "riscv64" {
		boxes.Emulator, boxes.EmulatorVersion = systemBinfmt.ensure, systemBinfmt.version
	}
	boxes.Accelerate = runtime.GOARCH == "amd64"
	return sandbox.New(ctx, boxes)
}

const (
	memoryPerSlot = 2 << 30
	// loadScale is the kernel's fixed point for load averages.
	loadScale = 1 << 16
)

// Run takes QEMU jobs until ctx ends, and then hands back those that do not end within the grace.
// Without Config.Slots, their number follows the machine's cores and memory.
func Run(ctx context.Context, cfg Config) error {
	cfg.Name, cfg.Slots = cfg.Conn.Node(), cmp.Or(cfg.Slots, defaultSlots())
	if cfg.Run == "" && cfg.Images == nil {
		cfg.Images = worker.Images{Conn: cfg.Conn}
	}
	cfg.Settings = cfg.Settings.OrFromEnv()
	if err := cmp.Or(cfg.Settings.SandboxErr, cfg.Settings.LLMErr); err != nil {
		return err
	}
	models := llm.New(cfg.Settings.LLM)
	sandboxes, err := Sandboxes(ctx, cfg)
	if err != nil {
		return err
	}
	defer sandboxes.Close()
	sandboxes.Warm()

	dir := filepath.Join(home.Home{Root: cfg.Home}.Temp(), "node-"+cfg.Name)
	// Only a node that died leaves anything behind, and a run that is all cached need not wait for the engine.
	if leftovers, _ := os.ReadDir(dir); len(leftovers) > 0 || cfg.Run == "" {
		if err := sandboxes.Sweep(ctx); err != nil && ctx.Err() == nil {
			slog.Warn("cannot remove the containers that this node left behind", "node", cfg.Name, "error", err)
		}
	}
	slots := worker.NewSlots(cfg.Slots)
	porter := port.New(port.Config{
		Sandboxes: sandboxes, Node: cfg.Name, Target: protocol.TargetQEMU, Exclusive: slots.Exclusive,
		LLM: models, Sources: cfg.Settings.Sources, Optimize: cfg.Settings.Optimize,
	})
	return worker.Run(ctx, worker.Config{
		Conn: cfg.Conn, Info: describe(cfg, models), Runner: porter, Slots: slots,
		Environment: sandboxes.Environment, Vitals: vitals, Dir: dir, Grace: cfg.Grace,
	})
}

func describe(cfg Config, models *llm.Client) protocol.NodeInfo {
	info := protocol.NodeInfo{Target: protocol.TargetQEMU, Platforms: cfg.Platforms, Run: cfg.Run, Release: cfg.Release}
	if len(info.Platforms) == 0 {
		for _, name := range platform.Names() {
			info.Platforms = append(info.Platforms, protocol.Platform(name))
		}
	}
	info.MemoryMB = int(min(cmp.Or(cfg.Settings.Sandbox.Memory, sandbox.DefaultMemory), totalMemory()) >> 20)
	info.Model = strings.Join(models.Models(llm.Fixer), ",")
	return info
}

// defaultSlots is above half the cores, as much of a port runs on one: fetching, configuring, linking.
func defaultSlots() int {
	return max(1, min(runtime.NumCPU()/2+1, int(totalMemory()/memoryPerSlot)))
}

func system() unix.Sysinfo_t {
	var info unix.Sysinfo_t
	_ = unix.Sysinfo(&info) // It fails only on a bad address.
	return info
}

func totalMemory() int64 {
	info := system()
	return int64(info.Totalram) * int64(info.Unit)
}

func vitals(context.Context) protocol.Vitals {
	return protocol.Vitals{Load: float64(system().Loads[0]) / loadScale}
}
