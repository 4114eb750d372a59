// Package daemon runs Portyard's long-lived processes, the coordinator and the nodes, with their NATS server,
// credentials and HTTP endpoints. It also backs up and restores a coordinator's store.
package daemon

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/portyard/portyard/coordinator"
	"github.com/portyard/portyard/internal/base/wait"
	"github.com/portyard/portyard/internal/home"
	"github.com/portyard/portyard/internal/source"
	"github.com/portyard/portyard/jetstream"
)

// minFreeToReopen is the least free space on which a failed store is opened again.
const minFreeToReopen = 1 << 20

// errStoreBroken means that the embedded server must be started anew.
var errStoreBroken = errors.New("the store failed")

// ExternalNATS names the NATS servers that hold the store. Without a URL, the server is embedded.
type ExternalNATS struct {
	URL, CAFile string
	Replicas    int
}

// Coordinator describes a coordinator service. Its fields mirror the flags of the command.
type Coordinator struct {
	Home home.Home
	NATS ExternalNATS
	// Listen is the address for nodes and clients, and HTTP that of the dashboard and the metrics.
	Listen, HTTP string
	Advertise    []string
	EnrollerFile string
	// OnlyInit writes the credentials and returns.
	OnlyInit  bool
	Lease     time.Duration
	Retention coordinator.Retention
	Reserve   int64
	Webhook   coordinator.Webhook
	Sources   source.Config
	Dashboard Dashboard
	Release   string
	Say       func(format string, args ...any)
}

// Run serves until ctx ends.
func (c *Coordinator) Run(ctx context.Context) error {
	err := c.serve(ctx)
	// After a disk failure, keep reopening the store until that works.
	for broken := errors.Is(err, errStoreBroken); broken && err != nil && ctx.Err() == nil; err = c.serve(ctx) {
		slog.Error("opening the store again", "error", err)
		c.awaitFreeSpace(ctx)
	}
	if ctx.Err() != nil {
		slog.Info("stopped")
		return nil
	}
	return err
}

func (c *Coordinator) disk() *coordinator.Disk {
	if c.NATS.URL != "" {
		return nil
	}
	return &coordinator.Disk{Dir: c.Home.Store(), Reserve: c.Reserve}
}

func (c *Coordinator) awaitFreeSpace(ctx context.Context) {
	for warned := false; wait.For(ctx, time.Second); warned = true {
		if free, err := c.disk().Balance(); err != nil || free >= minFreeToReopen {
			return
		}
		if !warned {
			slog.Error("the store's disk is full: free some space, and work goes on", "store", c.Home.Store())
		}
	}
}

// serve runs the coordinator until ctx ends, its store fails or another takes its place.
func (c *Coordinator) serve(ctx context.Context) error {
	ctx, fail := context.WithCancelCause(ctx)
	var tasks sync.WaitGroup
	defer fail(nil)
	link, err := c.openLink(ctx, fail)
	if err != nil {
		return err
	}
	defer link.close()
	if c.OnlyInit {
		c.Say("The credentials are in %s.", c.Home.Credentials())
		return nil
	}
	listener, err := listenHTTP(c.HTTP)
	if err != nil {
		return err
	}
	if listener != nil {
		defer func() { _ = listener.Close() }()
	}
	store, err := jetstream.OpenStore(ctx, link.conn, jetstream.StoreConfig{Replicas: c.NATS.Replicas})
	if err != nil {
		return fmt.Errorf("open the store: %w", err)
	}
	core, err := coordinator.Start(ctx, coordinator.Config{
		Conn: link.conn, Store: store, Authority: link.authority, Sources: c.Sources, Lease: c.Lease, Logger: slog.Default(),
	})
	if err != nil {
		return err
	}
	defer core.Close()
	defer context.AfterFunc(core.Leading(), func() { fail(context.Cause(core.Leading())) })()
	dashboard, err := c.Dashboard.Handler(core.Client())
	if err != nil {
		return err
	}
	mux := serviceMux(func(r *http.Request) error { return core.Trouble(r.Context()) }, core.Metrics())
	mux.Handle("/", dashboard)
	defer ServeHTTP(listener, mux)()
	slog.Info("coordinator ready", "release", c.Release, "home", c.Home.Root, "servers", link.servers)
	if link.server != nil {
		tasks.Go(func() { watchStore(ctx, link.server, fail) })
	}
	tasks.Go(func() { c.pruneRunFilesHourly(ctx, core.Client()) })
	tasks.Go(func() { publishSchedules(ctx, core.Client(), c.Home) })
	core.Attend(ctx, coordinator.Duties{Retention: c.Retention, Disk: c.disk(), Webhook: c.Webhook})
	tasks.Wait()
	return context.Cause(ctx)
}

func watchStore(ctx context.Context, server *jetstream.Server, fail func(error)) {
	// A stream that is being created looks unsound for a moment.
	for failures := 0; wait.For(ctx, time.Second); {
		if err := server.Broken(); err == nil {
			failures = 0
		} else if failures++; failures == 2 {
			fail(fmt.Errorf("%w: %w", errStoreBroken, err))
		}
	}
}
