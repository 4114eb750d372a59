// Package boardnode ports on a RISC-V board: either this machine, or one driven over SSH. It also
// checks boards and installs the node on them.
package boardnode

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"time"

	"github.com/portyard/portyard/internal/home"
	"github.com/portyard/portyard/internal/llm"
	"github.com/portyard/portyard/internal/platform"
	"github.com/portyard/portyard/internal/port"
	"github.com/portyard/portyard/internal/sandbox"
	"github.com/portyard/portyard/internal/settings"
	"github.com/portyard/portyard/internal/worker"
	"github.com/portyard/portyard/jetstream"
	"github.com/portyard/portyard/protocol"
)

// Config describes a board node.
type Config struct {
	Conn *jetstream.Conn
	// HomeDir is the state home's absolute path. Home, which is for Portyard's own use, counts when it is empty.
	HomeDir string
	Home    home.Home
	Name    string
	// Run, when set, is the one attached run that the node works for.
	Run string
	// Slots is how many jobs it runs at once; zero follows the board's cores and memory.
	Slots int
	// SSH is the board to drive; nil means this machine.
	SSH *Remote
	// AllowEmulated accepts a board that is not RISC-V hardware, and marks its results.
	AllowEmulated bool
	// Grace is how long running jobs may go on once the node is told to stop.
	Grace   time.Duration
	Release string
	// Settings is for Portyard's own use. Nil reads them from the environment.
	Settings *settings.Settings
}

func (c Config) home() home.Home { return home.Home{Root: cmp.Or(c.HomeDir, c.Home.Root)} }

// ConfigFromEnv reads which board the native target means: the one in the SSH settings, or else
// this machine if it is riscv64.
func ConfigFromEnv() (Config, error) {
	var cfg Config
	switch value := strings.ToLower(setting("PORTYARD_ALLOW_EMULATED")); value {
	case "1", "true", "yes", "on":
		cfg.AllowEmulated = true
	case "", "0", "false", "no", "off":
	default:
		return cfg, fmt.Errorf("PORTYARD_ALLOW_EMULATED is %q: use true or false", value)
	}
	remote, err := remoteFromEnv()
	if errors.Is(err, errNoBoard) && runtime.GOARCH == "riscv64" {
		cfg.Name = "board"
		return cfg, nil
	}
	cfg.SSH, cfg.Name = &remote, remote.NodeName()
	return cfg, err
}

// maxDrivenSlots keeps a link within the ten sessions that OpenSSH allows it: two for each job,
// and one each for files, the guard, readings and images.
const maxDrivenSlots = 3

// capacity shares a board out. A job gets at least four cores and about 4 GiB unless the board has
// less, since a build uses several compilers at once.
func (c Config) capacity(cores int, memKiB int64) (slots int, jobBytes int64) {
	const coresPerJob, bytesPerJob, leastReserve, leastJob = 4, 3500 << 20, 256 << 20, 64 << 20
	memory := memKiB << 10
	slots = cmp.Or(c.Slots, max(1, min(cores/coresPerJob, int(memory/bytesPerJob))))
	if c.SSH != nil {
		slots = min(slots, maxDrivenSlots)
	}
	return slots, max(leastJob, (memory-max(leastReserve, memory/16))/int64(slots))
}

// attachedPatience is how long a command waits for its board, which is enough for a reboot.
// A service waits for ever.
const attachedPatience = 10 * time.Minute

// Run takes native jobs until ctx ends, and then hands back those that do not end within the grace.
// The board must pass its preflight first, and again after each lost link.
func Run(ctx context.Context, cfg Config) error {
	cfg.Name = cfg.Conn.Node()
	cfg.Settings = cfg.Settings.OrFromEnv()
	if err := cfg.Settings.LLMErr; err != nil {
		return err
	}
	n := &node{cfg: cfg, models: llm.New(cfg.Settings.LLM)}
	first, err := n.open(ctx)
	if err != nil {
		return err
	}
	// Nobody is there to ask by the time that a link is made again.
	if cfg.SSH != nil {
		unattended := *cfg.SSH
		unattended.Confirm, n.cfg.SSH = nil, &unattended
	}
	n.reopen, n.current = n.open, first
	defer n.set(nil, context.Canceled)

	var limit time.Duration
	if cfg.Run != "" {
		limit = attachedPatience
	}
	working, stop := context.WithCancel(ctx)
	kept := make(chan error, 1)
	go func() {
		err := n.keep(working, first, limit)
		if err != nil {
			stop()
		}
		kept <- err
	}()
	err = worker.Run(working, worker.Config{
		Conn: cfg.Conn, Info: n.describe(first.board), Runner: &n.keeper, Slots: n.slots, Grace: cfg.Grace,
		Environment: n.environment, Vitals: n.vitals, Dir: filepath.Join(cfg.home().Temp(), "node-"+cfg.Name),
	})
	stop()
	return cmp.Or(<-kept, err)
}

type node struct {
	keeper
	cfg    Config
	models *llm.Client
	// slots is set by the first open.
	slots *worker.Slots
}

func (n *node) open(ctx context.Context) (*station, error) {
	var images sandbox.ImageStore
	if n.cfg.Run == "" {
		images = worker.Images{Conn: n.cfg.Conn}
	}
	b, err := openBoard(ctx, n.cfg, inspect(ctx, n.cfg), images)
	if err != nil {
		return nil, err
	}
	if n.slots == nil {
		n.slots = worker.NewSlots(b.slots)
		for _, check := range b.checks {
			if check.Outcome == Warned {
				slog.Warn(check.Name+": "+check.Detail, "node", n.cfg.Name)
			}
		}
	}
	if err := b.pool.Sweep(ctx); err != nil && ctx.Err() == nil {
		slog.Warn("cannot remove the containers that this node left behind", "node", n.cfg.Name, "error", err)
	}
	porter := port.New(port.Config{
		Sandboxes: b.pool, Node: n.cfg.Name, Target: protocol.TargetNative,
		Machine: &b.profile, EmulatedBoard: b.profile.EmulatedBoard, Exclusive: n.exclusive, LLM: n.models,
		Sources: n.cfg.Settings.Sources, Optimize: n.cfg.Settings.Optimize,
	})
	return &station{board: b, porter: porter}, nil
}

// exclusive also stops the node's own readings, which would disturb a measurement.
func (n *node) exclusive(ctx context.Context) (func(), error) {
	release, err := n.slots.Exclusive(ctx)
	if err != nil {
		return nil, err
	}
	n.measuring.Lock()
	return sync.OnceFunc(func() {
		n.measuring.Unlock()
		release()
	}), nil
}

func (n *node) describe(b *board) protocol.NodeInfo {
	info := protocol.NodeInfo{
		Target: protocol.TargetNative, MemoryMB: int(b.jobBytes >> 20),
		Core: b.profile.CoreName, ISA: b.profile.Label, Extensions: b.profile.Extensions, EmulatedBoard: b.profile.EmulatedBoard,
		Model: strings.Join(n.models.Models(llm.Fixer), ","), Release: n.cfg.Release, Run: n.cfg.Run,
	}
	for _, name := range platform.Names() {
		info.Platforms = append(info.Platforms, protocol.Platform(name))
	}
	return info
}
