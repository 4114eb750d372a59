package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/portyard/portyard/coordinator"
	"github.com/portyard/portyard/internal/home"
	"github.com/portyard/portyard/internal/source"
	"github.com/portyard/portyard/internal/wait"
	"github.com/portyard/portyard/jetstream"
)

const (
	// homePollInterval is how often a command looks whether a busy home has become free.
	homePollInterval = 100 * time.Millisecond
	// embeddedLease is shorter than a service's: its nodes are on the same machine.
	embeddedLease = 40 * time.Second
)

// fleet is a command's link to a coordinator: a remote one, or whichever process has the state home open.
type fleet struct {
	Client *coordinator.Client
	// Embedded is set without --server. The command then runs its own nodes.
	Embedded bool

	cmd  *cobra.Command
	home home.Home
	// joined is set when another process had the home open.
	joined bool
	// closers are run in reverse.
	closers []func()
	// stopNodes is set by Work.
	stopNodes func()
}

// connect returns a client, and what to call when done with it.
func connect(cmd *cobra.Command) (*coordinator.Client, func(), error) {
	f, err := openFleet(cmd)
	if err != nil {
		return nil, nil, err
	}
	return f.Client, f.Close, nil
}

// openFleet dials --server. Without it, it opens the home's store, or joins the process that has.
func openFleet(cmd *cobra.Command) (*fleet, error) {
	dial, remote, err := remoteDialConfig(cmd)
	if err != nil {
		return nil, err
	}
	f := &fleet{Embedded: !remote, cmd: cmd}
	var conn *jetstream.Conn
	if remote {
		conn, err = jetstream.Dial(cmd.Context(), dial)
		err = jetstream.ExplainRefusal(err)
	} else if f.home, err = stateHome(cmd); err == nil {
		conn, err = f.enterHome(cmd)
	}
	if err != nil {
		f.Close()
		return nil, err
	}
	f.closers = append(f.closers, conn.Close)
	f.Client = coordinator.NewClient(conn, sourceSettings(f.home))
	return f, nil
}

// sourceSettings keeps a home that lies inside a source folder out of that source.
func sourceSettings(state home.Home) source.Config {
	settings := source.ConfigFromEnv()
	if state.Root != "" {
		settings.Exclude = append(settings.Exclude, state.Root)
	}
	return settings
}

// enterHome connects through the home's socket, whoever serves it, so that the connection outlives
// a change of owner.
func (f *fleet) enterHome(cmd *cobra.Command) (*jetstream.Conn, error) {
	ctx := cmd.Context()
	for began, told := time.Now(), false; ; {
		closeStore, err := openStore(ctx, f.home)
		if err == nil {
			f.closers = append(f.closers, closeStore)
			return f.dialHome(ctx, "")
		}
		if !errors.Is(err, jetstream.ErrBusy) {
			return nil, err
		}
		if conn, err := f.dialHome(ctx, ""); err == nil {
			f.joined = true
			f.standBy(ctx)
			return conn, nil
		}
		if !told && time.Since(began) > 2*time.Second {
			told = true
			say(cmd, "Waiting for the portyard process that has %s open.", f.home.Root)
		}
		if !wait.For(ctx, homePollInterval) {
			return nil, ctx.Err()
		}
	}
}

func (f *fleet) dialHome(ctx context.Context, node string) (*jetstream.Conn, error) {
	return jetstream.Dial(ctx, jetstream.DialConfig{Socket: f.home.Socket(), Node: node, Logger: quietLogger()})
}

// standBy opens the store as soon as its owner exits. Builds go on meanwhile, as through any outage.
func (f *fleet) standBy(ctx context.Context) {
	// An interrupted command still needs a coordinator to hand its jobs back to.
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var standing sync.WaitGroup
	standing.Go(func() {
		for wait.For(ctx, homePollInterval) {
			closeStore, err := openStore(ctx, f.home)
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
		standing.Wait()
	})
}

// openStore starts the home's NATS server and coordinator, or fails with jetstream.ErrBusy.
func openStore(ctx context.Context, state home.Home) (closeStore func(), err error) {
	server, err := jetstream.StartServer(ctx, jetstream.ServerConfig{Dir: state.Store(), Socket: state.Socket(), Logger: quietLogger()})
	if err != nil {
		return nil, err
	}
	conn, err := server.Connect(ctx, "")
	if err != nil {
		server.Close()
		return nil, err
	}
	running, err := coordinator.Start(ctx, coordinator.Config{
		Conn: conn, Sources: sourceSettings(state), Credentials: state.Credentials(), Embedded: true, Lease: embeddedLease, Logger: quietLogger(),
	})
	if err != nil {
		conn.Close()
		server.Close()
		return nil, fmt.Errorf("open the store in %s: %w", state.Store(), err)
	}
	return func() {
		running.Close()
		conn.Close()
		server.Close()
	}, nil
}

// Stop ends the nodes that Work started, once they have handed back their jobs. The client stays usable.
func (f *fleet) Stop() {
	if f.stopNodes != nil {
		f.stopNodes()
		f.stopNodes = nil
	}
}

// Close stops all that the command started. It may be called again.
func (f *fleet) Close() {
	f.Stop()
	for i := len(f.closers) - 1; i >= 0; i-- {
		f.closers[i]()
	}
	f.closers = nil
}
