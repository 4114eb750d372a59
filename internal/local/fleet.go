// Package local runs a fleet inside one command: the store and coordinator of a state home, and nodes for the
// command's own run. Commands that share a home join the first, and one of them takes over when it exits.
package local

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/portyard/portyard/coordinator"
	"github.com/portyard/portyard/internal/base/wait"
	"github.com/portyard/portyard/internal/home"
	"github.com/portyard/portyard/internal/source"
	"github.com/portyard/portyard/jetstream"
)

const (
	// homePollInterval is how often a command looks whether a busy home has become free.
	homePollInterval = 100 * time.Millisecond
	// embeddedLease is shorter than a service's: its nodes are on the same machine.
	embeddedLease = 40 * time.Second
)

// Config describes the home that a command works in.
type Config struct {
	Home    home.Home
	Sources source.Config
	// Logger is for the embedded server and coordinator.
	Logger *slog.Logger
	// Say tells the user why the command waits.
	Say func(format string, args ...any)
}

// Fleet is a command's link to a coordinator: a remote one, or whichever process has the state home open.
type Fleet struct {
	Client *coordinator.Client
	// Embedded is set unless the coordinator is remote. The command then runs its own nodes.
	Embedded bool
	// Joined is set when another process had the home open.
	Joined bool

	cfg Config
	// closers are run in reverse.
	closers []func()
	// stopNodes is set by Work.
	stopNodes func()
}

// Dial connects to a remote coordinator.
func Dial(ctx context.Context, dial jetstream.DialConfig, sources source.Config) (*Fleet, error) {
	conn, err := jetstream.Dial(ctx, dial)
	if err != nil {
		return nil, jetstream.ExplainRefusal(err)
	}
	return &Fleet{Client: coordinator.NewClient(conn, sources), closers: []func(){conn.Close}}, nil
}

// Open opens the home's store, or joins the process that has it open.
func Open(ctx context.Context, cfg Config) (*Fleet, error) {
	f := &Fleet{Embedded: true, cfg: cfg}
	conn, err := f.enterHome(ctx)
	if err != nil {
		f.Close()
		return nil, err
	}
	f.closers = append(f.closers, conn.Close)
	f.Client = coordinator.NewClient(conn, cfg.Sources)
	return f, nil
}

// ownerPatience is how long the home's owner may leave its socket unanswered.
const ownerPatience = 20 * time.Second

// enterHome connects through the home's socket, even if this process serves it, so that the connection
// survives when another process takes the home over.
func (f *Fleet) enterHome(ctx context.Context) (*jetstream.Conn, error) {
	answered := time.Now()
	for began, told := time.Now(), false; ; {
		closeStore, err := f.openStore(ctx)
		if err == nil {
			f.closers = append(f.closers, closeStore)
			return f.dialHome(ctx, "")
		}
		if !errors.Is(err, jetstream.ErrBusy) {
			return nil, err
		}
		dialled := time.Now()
		if conn, err := f.dialHome(ctx, ""); err == nil {
			f.Joined = true
			f.takeOverWhenFree(ctx)
			return conn, nil
		}
		// An owner that serves no socket, such as a restore, refuses at once, and will end. A stopped one lets the dial time out.
		if time.Since(dialled) < time.Second {
			answered = time.Now()
		}
		if time.Since(answered) > ownerPatience {
			return nil, fmt.Errorf("the portyard process that has %s open does not answer: if it is suspended, resume it with `fg` or `kill -CONT`",
				f.cfg.Home.Root)
		}
		if !told && time.Since(began) > 2*time.Second {
			told = true
			f.cfg.Say("Waiting for the portyard process that has %s open.", f.cfg.Home.Root)
		}
		if !wait.For(ctx, homePollInterval) {
			return nil, ctx.Err()
		}
	}
}

func (f *Fleet) dialHome(ctx context.Context, node string) (*jetstream.Conn, error) {
	return jetstream.Dial(ctx, jetstream.DialConfig{Socket: f.cfg.Home.Socket(), Node: node, Logger: f.cfg.Logger})
}

// takeOverWhenFree opens the store as soon as its owner exits. Builds go on meanwhile, as through any outage.
func (f *Fleet) takeOverWhenFree(ctx context.Context) {
	// An interrupted command still needs a coordinator to hand its jobs back to.
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var takeover sync.WaitGroup
	takeover.Go(func() {
		for wait.For(ctx, homePollInterval) {
			closeStore, err := f.openStore(ctx)
			if err == nil {
				<-ctx.Done()
				closeStore()
			} else if !errors.Is(err, jetstream.ErrBusy) && ctx.Err() == nil {
				slog.Warn("cannot take over the state home", "error", err)
				wait.For(ctx, 5*time.Second)
			}
		}
	})
	f.closers = append(f.closers, func() {
		cancel()
		takeover.Wait()
	})
}

// openStore starts the home's NATS server and coordinator, or fails with jetstream.ErrBusy.
func (f *Fleet) openStore(ctx context.Context) (closeStore func(), err error) {
	state, logger := f.cfg.Home, f.cfg.Logger
	conn, stop, err := StartServer(ctx, jetstream.ServerConfig{Dir: state.Store(), Socket: state.Socket(), Logger: logger})
	if err != nil {
		return nil, err
	}
	running, err := coordinator.Start(ctx, coordinator.Config{
		Conn: conn, Sources: f.cfg.Sources, Credentials: state.Credentials(),
		Embedded: true, Lease: embeddedLease, Logger: logger,
	})
	if err != nil {
		stop()
		return nil, fmt.Errorf("open the store in %s: %w", state.Store(), err)
	}
	return func() { running.Close(); stop() }, nil
}

// StartServer starts a NATS server in this process and connects to it. The returned function closes both.
func StartServer(ctx context.Context, config jetstream.ServerConfig) (*jetstream.Conn, func(), error) {
	server, err := jetstream.StartServer(ctx, config)
	if err != nil {
		return nil, nil, err
	}
	conn, err := server.Connect(ctx, "")
	if err != nil {
		server.Close()
		return nil, nil, err
	}
	return conn, func() { conn.Close(); server.Close() }, nil
}

// Stop ends the nodes that Work started, once they have handed back their jobs. The client stays usable.
func (f *Fleet) Stop() {
	if f.stopNodes != nil {
		f.stopNodes()
	}
}

// Close stops all that the command started. It may be called again.
func (f *Fleet) Close() {
	f.Stop()
	for _, closer := range slices.Backward(f.closers) {
		closer()
	}
	f.closers = nil
}
