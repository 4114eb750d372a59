package boardnode

import (
	"cmp"
	"context"
	"log/slog"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/portyard/portyard/internal/port"
	"github.com/portyard/portyard/internal/port/llm"
	"github.com/portyard/portyard/internal/sandbox"
	"github.com/portyard/portyard/internal/sandbox/platform"
	"github.com/portyard/portyard/internal/worker"
	"github.com/portyard/portyard/protocol"
)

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
