// Package engine drives podman or docker on a local or a remote host.
package engine

import (
	"context"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
)

// The engines.
const (
	Podman = "podman"
	Docker = "docker"
)

// Config describes an Engine. Its fields are those of sandbox.Config, where Wanted is called Engine.
type Config struct {
	Host                                  Host
	Wanted, Home, Node, CacheDir, Network string
	Emulator                              func(context.Context) error
}

// Engine is the container engine of one host. Engine commands need a call of Connect first, and
// containers one of Ready.
type Engine struct {
	Config
	// StallLimit is how long a download may stand still. Zero means five minutes.
	StallLimit time.Duration
	// starting guards Capabilities, owner and bundle, which never change once set.
	starting *semaphore.Weighted
	*Capabilities
	owner  *owner
	bundle string

	// bridge is the device of the containers' network, if podman made one.
	bridge     string
	findBridge sync.Once
	// logged holds the notices already in the node's log, and failures the preparations that just failed.
	logged, failures sync.Map
	// background counts the work of Go, which ends with lifetime.
	background sync.WaitGroup
	lifetime   context.Context
	end        context.CancelFunc
}

// New returns an engine that has not touched its host yet.
func New(cfg Config) *Engine {
	lifetime, end := context.WithCancel(context.Background())
	return &Engine{Config: cfg, starting: semaphore.NewWeighted(1), lifetime: lifetime, end: end}
}

// Go runs work in the background, until Close at the latest.
func (e *Engine) Go(work func(context.Context)) { e.background.Go(func() { work(e.lifetime) }) }

// Close ends the background work, and removes the scratch folder.
func (e *Engine) Close() error {
	e.end()
	e.background.Wait()
	_ = e.starting.Acquire(context.Background(), 1) // fails only with its context
	defer e.starting.Release(1)
	if e.owner == nil {
		return nil
	}
	return e.owner.release()
}

// IsLocal reports whether the host is this machine.
func (e *Engine) IsLocal() bool {
	_, local := e.Host.(Local)
	return local
}

// Connect finds the host's engine. A failure is not remembered, so a node recovers with its host.
func (e *Engine) Connect(ctx context.Context) (err error) {
	if err := e.starting.Acquire(ctx, 1); err != nil {
		return err
	}
	defer e.starting.Release(1)
	if e.Capabilities == nil {
		e.Capabilities, err = probe(ctx, e.Host, e.Wanted)
	}
	if err != nil {
		return err
	}
	return Classify(os.MkdirAll(e.CacheDir, 0o700))
}

// Ready returns once the host can start containers.
func (e *Engine) Ready(ctx context.Context) error {
	if err := e.Connect(ctx); err != nil {
		return err
	}
	if err := e.starting.Acquire(ctx, 1); err != nil {
		return err
	}
	defer e.starting.Release(1)
	if e.Emulator != nil {
		if err := e.Emulator(ctx); err != nil {
			return Classify(err)
		}
	}
	if e.owner != nil {
		return nil
	}
	owner, err := newOwner(e.CacheDir)
	if err != nil {
		return Classify(err)
	}
	if e.IsLocal() {
		if e.bundle, err = copyCertificates(owner.dir); err != nil {
			_ = owner.release()
			return Classify(err)
		}
	}
	e.owner = owner
	return nil
}

// ScratchDir returns a local folder that lasts until Close, or until a sweep after this process dies.
func (e *Engine) ScratchDir() string { return e.owner.dir }

// Command returns the command line of an engine command.
func (e *Engine) Command(args ...string) []string {
	return slices.Concat([]string{e.Name}, e.flags, args)
}

// Output runs an engine command and returns what it prints.
func (e *Engine) Output(ctx context.Context, args ...string) (string, error) {
	return Capture(ctx, e.Host, nil, e.Command(args...)...)
}
