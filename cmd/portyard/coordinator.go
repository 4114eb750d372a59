package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/portyard/portyard/coordinator"
	"github.com/portyard/portyard/internal/home"
	"github.com/portyard/portyard/internal/wait"
	"github.com/portyard/portyard/jetstream"
)

func init() { register(newCoordinatorCommand) }

const (
	defaultKeep    = 30 * day
	defaultReserve = 2 << 30
	// reopenRoom is the least free space on which a store is opened.
	reopenRoom = 1 << 20
)

// errStoreBroken means that the embedded server must be started anew.
var errStoreBroken = errors.New("the store failed")

// coordinatorService is the coordinator command's settings and state.
type coordinatorService struct {
	listen, natsURL, natsCA, enrollerFile string
	advertise                             []string
	replicas                              int
	lease                                 time.Duration
	keep                                  age
	storeSize, reserve                    byteSize
	onlyInit                              bool

	home    home.Home
	webhook coordinator.Webhook
}

func newCoordinatorCommand() *cobra.Command {
	s := &coordinatorService{keep: age(defaultKeep), reserve: defaultReserve}
	cmd := &cobra.Command{
		Use:   "coordinator",
		Short: "Run a fleet's coordinator",
		Long: "Run a fleet's coordinator: it keeps the queue and the results, fires schedules, and posts summaries\n" +
			"to $PORTYARD_WEBHOOK_URL. Its first start creates a CA and credentials/operator.json in its home.\n" +
			"It builds nothing itself: add nodes with `portyard node add`.",
		Example: `  portyard coordinator
  portyard coordinator --advertise farm.example.org:4222 --keep 60d --store-size 500GB
  portyard coordinator --nats tls://nats1:4222,tls://nats2:4222,tls://nats3:4222 --replicas 3`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return s.run(cmd) },
	}
	flags := cmd.Flags()
	flags.StringVar(&s.listen, "listen", "0.0.0.0:"+jetstream.DefaultPort, "`address` for nodes and clients, with TLS and keys")
	flags.StringSliceVar(&s.advertise, "advertise", nil, "`addresses` to write into join files (default: this host's name, or --nats)")
	flags.StringVar(&s.natsURL, "nats", "", "use the external NATS servers at these `URLs` instead of the embedded one")
	flags.StringVar(&s.natsCA, "nats-ca", "", "PEM `file` of the CA of the external servers' own certificates")
	flags.IntVar(&s.replicas, "replicas", 0, "`number` of the cluster's servers that hold each record (default: as it is, at first 1)")
	flags.BoolVar(&s.onlyInit, "init", false, "write the credentials and the external servers' configuration, and exit")
	flags.StringVar(&s.enrollerFile, "enroller-file", "", "keep a join `file` here with which nodes enrol themselves")
	flags.DurationVar(&s.lease, "lease", time.Minute, "how long a silent node keeps its jobs")
	flags.Var(&s.keep, "keep", "how long runs, logs and outputs are kept; 0 for ever")
	flags.Var(&s.storeSize, "store-size", "most that logs, results and outputs may take (default: what the disk holds)")
	flags.Var(&s.reserve, "reserve", "disk space that is kept free for job records")
	addServiceFlags(cmd, "127.0.0.1:8420")
	flags.Lookup("http").Usage = "loopback `address` for the dashboard, /healthz and /metrics, or off"
	addPublicFlag(cmd)
	commandLineOnly(flags, "init")
	return cmd
}

func (s *coordinatorService) check(cmd *cobra.Command) (err error) {
	switch {
	case s.replicas < 0 || s.replicas > 5:
		return usageError("--replicas must be from 1 to 5")
	case s.natsURL == "" && (s.replicas > 1 || s.natsCA != ""):
		return usageError("--replicas and --nats-ca are for an external cluster: name it with --nats")
	case s.lease < time.Second:
		return usageError("--lease must be at least 1s")
	}
	if s.webhook, err = coordinator.WebhookFromEnv(); err != nil {
		return usageError("%w", err)
	}
	if s.home, err = stateHome(cmd); err != nil {
		return err
	}
	if s.natsURL == "" && storeIsExternal(s.home) {
		return usageError("this home's store is on an external server: pass --nats, or use another --home")
	}
	return setUpServiceLog(cmd)
}

func (s *coordinatorService) run(cmd *cobra.Command) error {
	if err := s.check(cmd); err != nil {
		return err
	}
	ctx := cmd.Context()
	err := s.serve(cmd)
	// Once the disk has failed it, the store is opened again until that works.
	for broken := errors.Is(err, errStoreBroken); broken && err != nil && ctx.Err() == nil; err = s.serve(cmd) {
		slog.Error("opening the store again", "error", err)
		s.awaitRoom(ctx)
	}
	if ctx.Err() != nil {
		slog.Info("stopped")
		return nil
	}
	return err
}

func (s *coordinatorService) disk() *coordinator.Disk {
	if s.natsURL != "" {
		return nil
	}
	return &coordinator.Disk{Dir: s.home.Store(), Reserve: int64(s.reserve)}
}

func (s *coordinatorService) awaitRoom(ctx context.Context) {
	for warned := false; ; warned = true {
		if !wait.For(ctx, time.Second) {
			return
		}
		if free, err := s.disk().Balance(); err != nil || free >= reopenRoom {
			return
		}
		if !warned {
			slog.Error("the store's disk is full: free some space, and work goes on", "store", s.home.Store())
		}
	}
}

// serve runs the coordinator until a signal, or until its store fails.
func (s *coordinatorService) serve(cmd *cobra.Command) error {
	ctx, fail := context.WithCancelCause(cmd.Context())
	var tasks sync.WaitGroup
	defer fail(nil)
	link, err := s.openLink(ctx, fail)
	if err != nil {
		return err
	}
	defer link.close()
	if s.onlyInit {
		say(cmd, "The credentials are in %s.", s.home.Credentials())
		return nil
	}
	listener, err := listenHTTP(cmd)
	if err != nil {
		return err
	}
	if listener != nil {
		defer func() { _ = listener.Close() }()
	}
	core, err := s.startCore(ctx, link)
	if err != nil {
		return err
	}
	defer core.Close()
	dashboard, err := newDashboard(cmd, core.Client(), nil)
	if err != nil {
		return err
	}
	defer serveHTTP(listener, coordinatorMux(core, dashboard))()
	slog.Info("coordinator ready", "release", release(), "home", s.home.Root, "servers", link.servers)
	if link.server != nil {
		tasks.Go(func() { watchStore(ctx, link.server, fail) })
	}
	core.Attend(ctx, coordinator.Duties{
		Retention: coordinator.Retention{MaxAge: time.Duration(s.keep), MaxBytes: int64(s.storeSize)},
		Disk:      s.disk(), Webhook: s.webhook,
	})
	tasks.Wait()
	return context.Cause(ctx)
}

func (s *coordinatorService) startCore(ctx context.Context, link *storeLink) (*coordinator.Coordinator, error) {
	store, err := jetstream.OpenStore(ctx, link.conn, jetstream.StoreConfig{Replicas: s.replicas})
	if err != nil {
		return nil, fmt.Errorf("open the store: %w", err)
	}
	return coordinator.Start(ctx, coordinator.Config{
		Conn: link.conn, Store: store, Authority: link.authority, Sources: sourceSettings(s.home), Lease: s.lease, Logger: slog.Default(),
	})
}

// coordinatorMux is all that the coordinator serves over HTTP.
func coordinatorMux(core *coordinator.Coordinator, dashboard http.Handler) *http.ServeMux {
	mux := serviceMux(func(r *http.Request) error { return core.Trouble(r.Context()) }, core.Metrics())
	mux.Handle("/", dashboard)
	return mux
}

func watchStore(ctx context.Context, server *jetstream.Server, fail func(error)) {
	// A stream that is being created looks unsound for a moment.
	for strikes := 0; wait.For(ctx, time.Second); {
		if err := server.Broken(); err == nil {
			strikes = 0
		} else if strikes++; strikes == 2 {
			fail(fmt.Errorf("%w: %w", errStoreBroken, err))
		}
	}
}
