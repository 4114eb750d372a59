// Package worker is the loop that both kinds of node share: pull, claim, heartbeat, run, upload, commit.
package worker

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/portyard/portyard/internal/base/fileutil"
	"github.com/portyard/portyard/internal/base/wait"
	"github.com/portyard/portyard/internal/port"
	"github.com/portyard/portyard/jetstream"
	"github.com/portyard/portyard/protocol"
)

const (
	// handBackPatience is how long a stopping node tries to commit what it holds.
	handBackPatience = 30 * time.Second
	// errorRest follows a failure to reach the queue.
	errorRest = 250 * time.Millisecond
)

// Runner ports one job. When ctx ends, it returns what it has, as SKIPPED.
type Runner interface {
	Port(ctx context.Context, job protocol.Job, session port.Session) port.Outcome
}

// Config describes a node.
type Config struct {
	// Conn was dialled under the node's name.
	Conn *jetstream.Conn
	// Info's name is taken from Conn, and its slots from Slots when that is set. Its features
	// default to this release's.
	Info   protocol.NodeInfo
	Runner Runner
	Slots  *Slots
	// Environment says what the node would build with today.
	Environment func(context.Context, protocol.EnvironmentQuery) (protocol.Environment, error)
	// Vitals, when set, is read about once a heartbeat. While it reports trouble, the node gets no work.
	Vitals func(context.Context) protocol.Vitals
	// Dir is the node's own scratch folder, which is emptied at the start.
	Dir string
	// Grace is how long running jobs may go on once the node is told to stop.
	Grace time.Duration
	// Logger is slog's default when nil.
	Logger *slog.Logger
}

type worker struct {
	Config
	boot string
	// beatNow asks for a heartbeat now, and beatSoon for one soon.
	beatNow, beatSoon chan struct{}
	jobs              sync.WaitGroup
	helpers           sync.WaitGroup

	mu       sync.Mutex
	claims   map[protocol.Lease]*claim
	answered map[string]bool
	vitals   protocol.Vitals
	draining bool
}

// Run works until ctx ends. It then lets its jobs finish within the grace, hands back the rest, and
// returns nil. It fails if the coordinator refuses the node; an outage only delays it.
func Run(ctx context.Context, config Config) error {
	if config.Slots == nil {
		config.Slots = NewSlots(config.Info.Slots)
	}
	config.Info.Name, config.Info.Slots = config.Conn.Node(), config.Slots.size
	if config.Info.Features == nil {
		config.Info.Features = protocol.Features()
	}
	if config.Dir == "" {
		return errors.New("a node needs a scratch folder")
	}
	w := &worker{
		Config:   config,
		boot:     rand.Text(),
		beatNow:  make(chan struct{}, 1),
		beatSoon: make(chan struct{}, 1),
		claims:   map[protocol.Lease]*claim{},
		answered: map[string]bool{},
	}
	if err := fileutil.RemoveTree(w.Dir); err != nil {
		w.log().Warn("cannot clear the node's scratch folder", "error", err)
	}
	if err := os.MkdirAll(w.Dir, 0o700); err != nil {
		return fmt.Errorf("create the node's scratch folder: %w", err)
	}
	stopListening, err := w.Conn.OnWake(func() { signal(w.beatNow) })
	if err != nil {
		return err
	}
	defer stopListening()
	return w.run(ctx)
}

func (w *worker) run(ctx context.Context) error {
	// The node stops in three steps: it stops taking jobs, ends its builds, and stops its heartbeat.
	alive, silence := context.WithCancel(context.WithoutCancel(ctx))
	defer silence()
	building, endBuilds := context.WithCancel(alive)
	defer endBuilds()
	taking, endTaking := context.WithCancel(building)
	defer endTaking()
	defer context.AfterFunc(ctx, endTaking)()

	var refusal error
	w.Slots.setIdle(true)
	w.helpers.Go(func() {
		refusal = w.beat(alive)
		silence()
	})
	if w.Vitals != nil {
		w.helpers.Go(func() { w.watchVitals(alive) })
	}
	var pullers sync.WaitGroup
	for _, platform := range w.Info.Platforms {
		pullers.Go(func() { w.pull(taking, building, alive, protocol.Lane{Platform: platform, Target: w.Info.Target}) })
	}
	<-taking.Done()
	pullers.Wait()

	w.mu.Lock()
	w.draining = true
	w.mu.Unlock()
	signal(w.beatNow)
	defer time.AfterFunc(w.Grace, endBuilds).Stop()
	defer time.AfterFunc(w.Grace+handBackPatience, silence).Stop()
	w.jobs.Wait()
	silence()
	w.helpers.Wait()
	if refusal == nil {
		w.sayGoodbye(context.WithoutCancel(ctx))
	}
	return refusal
}

// pull takes one offer for each free slot. A job's build lasts as long as building, and its commit as alive.
func (w *worker) pull(taking, building, alive context.Context, lane protocol.Lane) {
	puller := w.Conn.Puller(lane)
	for w.Slots.await(taking, w.Slots.free) {
		delivery, err := puller.Next(taking)
		if err != nil {
			if !errors.Is(err, jetstream.ErrNotFound) || !w.Conn.Connected() {
				wait.For(taking, errorRest)
			}
			continue
		}
		if !w.Slots.take() {
			// Another lane filled the slot meanwhile.
			delivery.Return()
			continue
		}
		request := protocol.Claim{ID: rand.Text(), Boot: w.boot, Lane: lane, Offer: delivery.Offer}
		var grant protocol.Grant
		err = jetstream.Persist(taking, 0, func() error { return w.Conn.Call(taking, protocol.OpClaim, request, &grant) })
		if err != nil {
			delivery.Return()
			w.Slots.giveBack()
			if taking.Err() == nil {
				w.log().Warn("a claim was refused", "error", err)
			}
			wait.For(taking, 4*errorRest)
			continue
		}
		delivery.Done()
		if grant.Job == nil {
			w.Slots.giveBack()
			wait.For(taking, grant.Rest)
			continue
		}
		held := w.hold(building, alive, request.ID, grant)
		w.jobs.Go(func() { w.work(held) })
	}
}

func (w *worker) log() *slog.Logger {
	return cmp.Or(w.Logger, slog.Default()).With("node", w.Info.Name)
}

// routine logs what a service's operator wants to know, and a person watching their own run sees anyway.
func (w *worker) routine(message string, attributes ...any) {
	level := slog.LevelInfo
	if w.Info.Run != "" {
		level = slog.LevelDebug
	}
	w.log().Log(context.Background(), level, message, attributes...)
}

func signal(channel chan struct{}) {
	select {
	case channel <- struct{}{}:
	default:
	}
}
