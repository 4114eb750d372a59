package coordinator

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/portyard/portyard/coordinator/internal/cron"
	"github.com/portyard/portyard/coordinator/internal/kv"
	"github.com/portyard/portyard/coordinator/internal/recipes"
	"github.com/portyard/portyard/coordinator/internal/retention"
	"github.com/portyard/portyard/internal/source"
	"github.com/portyard/portyard/jetstream"
	"github.com/portyard/portyard/protocol"
)

const (
	defaultLease           = time.Minute
	defaultBackoff         = 20 * time.Second
	defaultMaxFaults       = 4
	defaultMaxLosses       = 3
	defaultQuarantineAfter = 5
	// concurrentWrites is how many records a batch writes at once.
	concurrentWrites = 16
)

// Config describes a coordinator. Only Conn is required.
type Config struct {
	// Conn is a connection with every right, dialled without a node's name.
	Conn *jetstream.Conn
	// Store is opened on Conn, with its defaults, when nil.
	Store *jetstream.Store
	// Sources says how sources are resolved. The function of the same name makes one.
	Sources source.Config
	// Embedded marks a coordinator that lives only as long as one command. It leaves alone the runs
	// that nobody asks it to work on.
	Embedded bool
	// Authority holds the fleet's members. When nil, the folder Credentials is opened once it is needed.
	Authority   *jetstream.Authority
	Credentials string
	// Lease is how long a silent node keeps its jobs: a minute by default.
	Lease time.Duration
	// Backoff is the wait after a job's first infrastructure fault, 20 s by default. It doubles each time.
	Backoff time.Duration
	// A job fails at its MaxFaults'th infrastructure fault (4), or when MaxLosses nodes have died holding it (3).
	MaxFaults int
	MaxLosses int
	// QuarantineAfter is the number of faults in a row that sets a node aside (5).
	QuarantineAfter int
	// OnJobFinished and OnRunFinished follow the write, and must not block. A crash may skip a call.
	OnJobFinished func(protocol.JobRecord)
	OnRunFinished func(protocol.Run)
	// Now is the clock for leases, quarantines, deadlines, schedules and retention: time.Now by default.
	Now    func() time.Time
	Logger *slog.Logger
}

// Coordinator is the one writer of a fleet's records.
//
// Locks are taken in this order: run.write, run.ending, job.write or run.reading, mu. No request to JetStream is made under mu.
// A function whose name ends in Locked needs mu. One that ends in WriteLocked needs its job's or run's
// write lock instead, and takes mu itself.
type Coordinator struct {
	config    Config
	log       *slog.Logger
	now       func() time.Time
	conn      *jetstream.Conn
	store     *jetstream.Store
	lease     *jetstream.Lease
	resolver  *source.Resolver
	handlers  map[string]jetstream.Handler
	authority func() (*jetstream.Authority, error)
	// epoch tells a watcher that the coordinator has restarted.
	epoch string

	runRecords  *jetstream.Bucket
	jobRecords  *jetstream.Bucket
	nodeRecords *jetstream.Bucket
	names       *jetstream.Bucket
	cache       *recipes.Cache
	fixes       *recipes.FixBook
	schedules   *cron.Scheduler
	pruner      *retention.Pruner

	ctx         context.Context
	cancel      context.CancelFunc
	tasks       sync.WaitGroup
	stopServing func()
	// offersDue asks for the lanes to be fed.
	offersDue chan struct{}
	// submitting lets a repeated submission find the first. nodeWrite orders the writes of node records.
	submitting sync.Mutex
	nodeWrite  sync.Mutex

	mu        sync.Mutex
	runs      map[string]*run
	active    map[string]*run
	lanes     map[protocol.Lane]*lane
	nodes     map[string]*node
	held      map[string]map[*job]bool
	questions map[string]*question
	// kept are the ended runs whose jobs are in memory, oldest first.
	kept []*run
	// summaries are those of the large runs that were last looked at, newest first.
	summaries []*keptSummary
	// images holds the names of the objects that any node may read.
	images map[string]bool
	// stats holds the counters and the pause; Stats adds the rest.
	stats protocol.Stats
}

// Start loads the store's unfinished runs and begins to answer. Ctx bounds only the start.
func Start(ctx context.Context, config Config) (*Coordinator, error) {
	config.Lease = cmp.Or(config.Lease, defaultLease)
	config.Backoff = cmp.Or(config.Backoff, defaultBackoff)
	config.MaxFaults = cmp.Or(config.MaxFaults, defaultMaxFaults)
	config.MaxLosses = cmp.Or(config.MaxLosses, defaultMaxLosses)
	config.QuarantineAfter = cmp.Or(config.QuarantineAfter, defaultQuarantineAfter)
	if config.Now == nil {
		config.Now = time.Now
	}
	c := &Coordinator{
		now:       config.Now,
		config:    config,
		log:       cmp.Or(config.Logger, slog.New(slog.DiscardHandler)),
		conn:      config.Conn,
		store:     config.Store,
		resolver:  source.NewResolver(config.Sources),
		handlers:  map[string]jetstream.Handler{},
		epoch:     rand.Text(),
		offersDue: make(chan struct{}, 1),
		runs:      map[string]*run{},
		active:    map[string]*run{},
		lanes:     map[protocol.Lane]*lane{},
		nodes:     map[string]*node{},
		held:      map[string]map[*job]bool{},
		questions: map[string]*question{},
		images:    map[string]bool{},
		stats:     protocol.Stats{Finished: map[protocol.Status]int{}},
	}
	c.authority = sync.OnceValues(c.openAuthority)
	c.ctx, c.cancel = context.WithCancel(context.WithoutCancel(ctx))
	if err := c.start(ctx); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func (c *Coordinator) start(ctx context.Context) (err error) {
	if c.store == nil {
		if c.store, err = jetstream.OpenStore(ctx, c.conn, jetstream.StoreConfig{}); err != nil {
			return err
		}
	}
	if err := c.lead(ctx); err != nil {
		return err
	}
	if err := c.load(ctx); err != nil {
		return err
	}
	c.pruner = &retention.Pruner{
		Log:   c.log,
		Fleet: localFleet{c}, Cache: c.cache, Objects: c.store.Objects, Misreads: c.store.Misreads,
		Jobs: c.jobRecords, Names: c.names,
	}
	if c.schedules, err = cron.Open(ctx, c.store, localFleet{c}, c.now); err != nil {
		return err
	}
	// An earlier coordinator may have stopped while its disk was full.
	if err := c.store.Staging.Refuse(ctx, false); err != nil {
		return err
	}
	c.serveClients()
	c.serveNodes()
	c.serveSubmitters()
	handleCommand(c, opPutBisection, c.putBisection)
	if c.stopServing, err = c.conn.Serve(c.whileLeading); err != nil {
		return err
	}
	c.locked(func() {
		for name := range c.nodes {
			c.conn.Wake(name)
		}
	})
	c.tasks.Go(c.publishOffers)
	c.tasks.Go(c.tendRuns)
	return nil
}

func (c *Coordinator) load(ctx context.Context) (err error) {
	for name, bucket := range map[string]**jetstream.Bucket{
		"runs": &c.runRecords, "jobs": &c.jobRecords, "nodes": &c.nodeRecords, "names": &c.names,
	} {
		if *bucket, err = c.store.Bucket(ctx, name); err != nil {
			return err
		}
	}
	if c.cache, err = recipes.Open(ctx, c.store); err != nil {
		return err
	}
	if c.fixes, err = recipes.OpenFixBook(ctx, c.store); err != nil {
		return err
	}
	if err := c.store.Queue.Clear(ctx); err != nil {
		return err
	}
	imagesErr := kv.Each(ctx, c.names, kv.NamedImage+".*", func(image kv.NamedObject, _ jetstream.Record) { c.images[image.Object.Name] = true })
	nodesErr := kv.Each(ctx, c.nodeRecords, ">", func(record protocol.Node, stored jetstream.Record) { c.nodes[stored.Key] = &node{record: record} })
	if err := errors.Join(imagesErr, nodesErr); err != nil {
		return err
	}
	return c.loadRuns(ctx)
}

// Close stops the coordinator. Builds go on, and the next one to start takes up their leases.
func (c *Coordinator) Close() {
	c.cancel()
	if c.stopServing != nil {
		c.stopServing()
	}
	c.tasks.Wait()
	if c.lease != nil {
		c.lease.Release()
	}
}

// Client returns a client on the coordinator's own connection.
func (c *Coordinator) Client() *Client { return &Client{conn: c.conn, resolver: c.resolver} }

// locked runs do under the coordinator's mutex.
func (c *Coordinator) locked(do func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	do()
}

// withLock returns what read finds under the coordinator's mutex.
func withLock[T any](c *Coordinator, read func() T) T {
	c.mu.Lock()
	defer c.mu.Unlock()
	return read()
}

// warn logs the failure of background work, which a later round tries again.
func (c *Coordinator) warn(err error, message string, attributes ...any) {
	if err != nil && c.ctx.Err() == nil && !errors.Is(err, context.Canceled) && !errors.Is(err, errMoved) {
		c.log.Warn(message, append(attributes, "error", err)...)
	}
}
