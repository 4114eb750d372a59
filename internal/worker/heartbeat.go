package worker

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/portyard/portyard/internal/base/wait"
	"github.com/portyard/portyard/jetstream"
	"github.com/portyard/portyard/protocol"
)

const (
	// newsDelay gathers the phase changes of several jobs into one heartbeat.
	newsDelay      = 200 * time.Millisecond
	vitalsInterval = 5 * time.Second
	goodbyeTimeout = 2 * time.Second
	// An answer may have to wait for an image to be built.
	answerTimeout = time.Hour
	// A coordinator's restart, or a change of owner of a state home, is over before this.
	outageWorthLogging = 5 * time.Second
)

// beat sends heartbeats until ctx ends, or fails when the coordinator refuses them.
func (w *worker) beat(ctx context.Context) error {
	lastHeard, warned := time.Now(), false
	for {
		var orders protocol.Orders
		// The coordinator that follows an outage must hear from the node before it gives it work.
		lost := w.Conn.Lost()
		switch err := w.Conn.Call(ctx, protocol.OpHeartbeat, w.heartbeat(), &orders); {
		case ctx.Err() != nil:
			return nil
		case errors.Is(err, jetstream.ErrUnavailable) || errors.Is(err, jetstream.ErrFull):
			orders.Interval = errorRest
			if warned {
				orders.Interval = 4 * errorRest
			} else if warned = time.Since(lastHeard) > outageWorthLogging; warned {
				w.log().Warn("the coordinator is out of reach; builds go on", "error", err)
			}
		case err != nil:
			return fmt.Errorf("the coordinator refused node %s: %w", w.Info.Name, err)
		default:
			if warned {
				w.log().Info("the coordinator is back")
			}
			lastHeard, warned = time.Now().Add(orders.Interval), false
			w.obey(ctx, orders)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(orders.Interval):
		case <-lost:
		case <-w.beatNow:
		case <-w.beatSoon:
			wait.For(ctx, newsDelay)
		}
	}
}

func (w *worker) heartbeat() protocol.Heartbeat {
	w.mu.Lock()
	defer w.mu.Unlock()
	beat := protocol.Heartbeat{Boot: w.boot, Info: w.Info, Vitals: w.vitals, Draining: w.draining}
	for lease, held := range w.claims {
		beat.Held = append(beat.Held, protocol.Held{Lease: lease, Phase: held.phase})
	}
	return beat
}

func (w *worker) sayGoodbye(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, goodbyeTimeout)
	defer cancel()
	beat := w.heartbeat()
	beat.Leaving = true
	_ = w.Conn.Call(ctx, protocol.OpHeartbeat, beat, nil) // Otherwise the coordinator notices when the lease ends.
}

func (w *worker) obey(ctx context.Context, orders protocol.Orders) {
	w.Slots.setIdle(orders.Idle)
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, lease := range orders.Stop {
		if held := w.claims[lease]; held != nil {
			held.endBuild(errStopped)
		}
	}
	for _, lease := range orders.Lost {
		if held := w.claims[lease]; held != nil {
			held.abandon()
		}
	}
	// A question is repeated until its answer arrives.
	maps.DeleteFunc(w.answered, func(id string, _ bool) bool {
		return !slices.ContainsFunc(orders.Questions, func(q protocol.Question) bool { return q.ID == id })
	})
	for _, question := range orders.Questions {
		if !w.answered[question.ID] {
			w.answered[question.ID] = true
			w.helpers.Go(func() { w.answer(ctx, question) })
		}
	}
}

func (w *worker) answer(ctx context.Context, question protocol.Question) {
	answer := protocol.Answer{ID: question.ID}
	if w.Environment != nil {
		asking, cancel := context.WithTimeout(ctx, answerTimeout)
		defer cancel()
		var err error
		if answer.Environment, err = w.Environment(asking, question.Query); err != nil {
			answer.Error = err.Error()
		}
	}
	err := jetstream.Persist(ctx, 0, func() error { return w.Conn.Call(ctx, protocol.OpAnswer, answer, nil) })
	if err != nil && ctx.Err() == nil {
		w.log().Warn("cannot tell the coordinator what this node builds with", "error", err)
	}
}

// watchVitals reads apart from the heartbeat, which a slow board must not delay.
func (w *worker) watchVitals(ctx context.Context) {
	for first := true; ; first = false {
		vitals := w.Vitals(ctx)
		w.mu.Lock()
		news := first || vitals.Trouble != w.vitals.Trouble
		w.vitals = vitals
		w.mu.Unlock()
		if news {
			signal(w.beatNow)
		}
		if !wait.For(ctx, vitalsInterval) {
			return
		}
	}
}
