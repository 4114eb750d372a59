// Package fleettest runs a real NATS server, coordinator and workers for tests. Only the port is scripted.
package fleettest

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/portyard/portyard/coordinator"
	"github.com/portyard/portyard/jetstream"
	"github.com/portyard/portyard/protocol"
)

// patience is generous, for a loaded machine.
const patience = 10 * time.Minute

// Fleet is a fleet that ends with its test.
type Fleet struct {
	Client      *coordinator.Client
	Coordinator *coordinator.Coordinator
	Store       *jetstream.Store
	// Ctx ends with the test, or when that has taken too long.
	Ctx context.Context
	// Vitals, when set, is how the nodes that are started from now on feel.
	Vitals func(context.Context) protocol.Vitals

	t      testing.TB
	dir    string
	config coordinator.Config
	server *jetstream.Server
}

// Start starts a server and a coordinator. It fills in the config's connection and store, and a short backoff.
func Start(t testing.TB, config coordinator.Config) *Fleet {
	t.Helper()
	f := &Fleet{t: t, dir: t.TempDir(), config: config}
	f.config.Sources.CacheDir = filepath.Join(f.dir, "cache")
	if f.config.Backoff == 0 {
		f.config.Backoff = time.Millisecond
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	t.Cleanup(cancel)
	f.Ctx = ctx
	f.Up()
	t.Cleanup(f.Down)
	f.Client = coordinator.NewClient(f.Dial(""), f.config.Sources)
	return f
}

// Up starts the server and the coordinator on the fleet's store.
func (f *Fleet) Up() {
	f.t.Helper()
	var err error
	f.server, err = jetstream.StartServer(f.Ctx, jetstream.ServerConfig{Dir: filepath.Join(f.dir, "store"), Socket: f.socket()})
	f.Must(err)
	f.config.Conn, err = f.server.Connect(f.Ctx, "")
	f.Must(err)
	f.Store, err = jetstream.OpenStore(f.Ctx, f.config.Conn, jetstream.StoreConfig{})
	f.Must(err)
	f.config.Store = f.Store
	f.Coordinator, err = coordinator.Start(f.Ctx, f.config)
	f.Must(err)
}

// Down stops them. Clients and nodes reconnect after Up.
func (f *Fleet) Down() {
	if f.Coordinator == nil {
		return
	}
	f.Coordinator.Close()
	f.config.Conn.Close()
	f.server.Close()
	f.Coordinator = nil
}

func (f *Fleet) socket() string { return filepath.Join(f.dir, "socket") }

// Dial connects as the named node, or without a name as a client.
func (f *Fleet) Dial(node string) *jetstream.Conn {
	f.t.Helper()
	conn, err := jetstream.Dial(f.Ctx, jetstream.DialConfig{Socket: f.socket(), Node: node})
	f.Must(err)
	f.t.Cleanup(conn.Close)
	return conn
}

// Must ends the test on an error.
func (f *Fleet) Must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

// Packages returns a local folder package for each name, creating those that are new.
func (f *Fleet) Packages(names ...string) []protocol.Package {
	f.t.Helper()
	var packages []protocol.Package
	for _, name := range names {
		dir := filepath.Join(f.dir, "sources", name)
		if _, err := os.Stat(dir); err != nil {
			f.Must(os.MkdirAll(dir, 0o755))
			f.Edit(name, name)
		}
		packages = append(packages, protocol.Package{Name: name, URL: dir})
	}
	return packages
}

// Edit gives a package a new revision.
func (f *Fleet) Edit(name, content string) {
	f.t.Helper()
	f.Must(os.WriteFile(filepath.Join(f.dir, "sources", name, "main.c"), []byte(content), 0o644))
}

// Submit starts a run.
func (f *Fleet) Submit(settings protocol.RunSettings, packages ...protocol.Package) protocol.Run {
	f.t.Helper()
	run, err := f.Client.Submit(f.Ctx, protocol.Submission{RunSettings: settings, Packages: packages})
	f.Must(err)
	return run
}

// Finish waits for a run to end, and returns its jobs.
func (f *Fleet) Finish(run protocol.Run) []protocol.JobRecord {
	f.t.Helper()
	_, err := f.Client.Watch(f.Ctx, run.ID, nil)
	if err != nil {
		jobs, _ := f.Client.Jobs(context.Background(), run.ID)
		f.t.Fatalf("run %s did not end: %v\n%+v", run.ID, err, jobs)
	}
	jobs, err := f.Client.Jobs(f.Ctx, run.ID)
	f.Must(err)
	return jobs
}

// Port submits a run and waits for its jobs.
func (f *Fleet) Port(settings protocol.RunSettings, packages ...protocol.Package) []protocol.JobRecord {
	f.t.Helper()
	return f.Finish(f.Submit(settings, packages...))
}

// AwaitJob waits until a job of a run meets a condition, and returns it.
func (f *Fleet) AwaitJob(run protocol.Run, meets func(protocol.JobRecord) bool) (found protocol.JobRecord) {
	f.t.Helper()
	ctx, cancel := context.WithCancel(f.Ctx)
	defer cancel()
	_, err := f.Client.Watch(ctx, run.ID, func(_ protocol.Run, changed []protocol.JobRecord) {
		for _, job := range changed {
			if found.ID == "" && meets(job) {
				found = job
				cancel()
			}
		}
	})
	if found.ID == "" {
		jobs, _ := f.Client.Jobs(context.Background(), run.ID)
		f.t.Fatalf("no job of run %s met the condition: %v\n%+v", run.ID, err, jobs)
	}
	return found
}

// AwaitNode waits until a node is in a state, and returns it.
func (f *Fleet) AwaitNode(name string, state protocol.NodeState) protocol.Node {
	f.t.Helper()
	for ; ; time.Sleep(10 * time.Millisecond) {
		nodes, err := f.Client.Nodes(f.Ctx)
		if err != nil {
			f.t.Fatalf("node %s did not become %s: %v", name, state, err)
		}
		for _, node := range nodes {
			if node.Name == name && node.State == state {
				return node
			}
		}
	}
}
