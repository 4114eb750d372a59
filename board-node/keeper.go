package boardnode

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/portyard/portyard/internal/base/wait"
	"github.com/portyard/portyard/internal/port"
	"github.com/portyard/portyard/internal/sandbox/machine"
	"github.com/portyard/portyard/protocol"
)

const (
	maxReconnectPause = 30 * time.Second
	readingInterval   = 15 * time.Second
)

// station is a board with its porter.
type station struct {
	*board
	porter *port.Porter
	// users counts the calls that are using the board's sandboxes.
	users sync.WaitGroup
}

// keeper gives the worker one board, across any number of lost links.
type keeper struct {
	reopen func(context.Context) (*station, error)

	// measuring keeps a measurement and a reading of the vitals apart.
	measuring sync.Mutex
	// lastVitals and lastRead belong to the one goroutine that asks for vitals.
	lastVitals protocol.Vitals
	lastRead   time.Time

	mu      sync.Mutex
	current *station
	// trouble is why the last try to reach the board failed.
	trouble error
}

// take returns the station, whose users the caller must leave, or the reason why there is none.
func (k *keeper) take() (*station, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.current == nil {
		return nil, protocol.Errorf(protocol.CauseNodeLost, "%v", k.trouble)
	}
	if err := k.current.lost(); err != nil {
		return nil, err
	}
	k.current.users.Add(1)
	return k.current, nil
}

// await is take for a job that was claimed just as the link was lost.
func (k *keeper) await(ctx context.Context) (*station, error) {
	ctx, cancel := context.WithTimeout(ctx, linkPatience)
	defer cancel()
	for {
		if s, err := k.take(); err == nil || !wait.For(ctx, time.Second/4) {
			return s, err
		}
	}
}

func (k *keeper) set(next *station, trouble error) {
	k.mu.Lock()
	last := k.current
	k.current, k.trouble = next, trouble
	k.mu.Unlock()
	if last != nil {
		last.users.Wait()
		last.close()
	}
}

// keep makes a new link whenever one is lost, until ctx ends or, if a limit is given, until the
// board has been away for that long.
func (k *keeper) keep(ctx context.Context, s *station, limit time.Duration) error {
	for s.link != nil {
		select {
		case <-ctx.Done():
			return nil
		case <-s.link.alive.Done():
		}
		err, since := s.lost(), time.Now()
		slog.Warn("the board is out of reach", "error", err)
		for pause := time.Second; err != nil; pause = min(2*pause, maxReconnectPause) {
			k.set(nil, err)
			if limit > 0 && time.Since(since) > limit {
				return fmt.Errorf("the board has been out of reach for %s: %w", limit, err)
			}
			if !wait.For(ctx, pause) {
				return nil
			}
			last := err
			if s, err = k.reopen(ctx); err != nil && ctx.Err() == nil && err.Error() != last.Error() {
				slog.Warn("the board is still out of reach", "error", err)
			}
		}
		k.set(s, nil)
		slog.Info("the board is back")
	}
	return nil
}

// Port blames a lost link on the node, whatever the build made of it, so that the job is requeued.
func (k *keeper) Port(ctx context.Context, job protocol.Job, session port.Session) port.Outcome {
	s, err := k.await(ctx)
	if err != nil {
		return lostJob(port.Outcome{Result: protocol.Result{
			Version: protocol.Version, Name: job.Package.Name, Platform: job.Platform, Target: job.Target,
			Source: job.Source, StartedAt: time.Now().UTC(),
		}}, err)
	}
	defer s.users.Done()
	linked, cancel := context.WithCancel(ctx)
	defer cancel()
	if s.link != nil {
		defer context.AfterFunc(s.link.alive, cancel)()
	}
	outcome := s.porter.Port(linked, job, session)
	outcome.AwaitCleanup() // it needs the link
	if err := s.lost(); err != nil && ctx.Err() == nil {
		_, _ = fmt.Fprintf(session.Log(), "==> %v\n", err)
		return lostJob(outcome, err)
	}
	return outcome
}

func lostJob(outcome port.Outcome, err error) port.Outcome {
	outcome.Result.Status, outcome.Result.Cause = protocol.StatusFail, protocol.CauseNodeLost
	outcome.Result.Failure = &protocol.Failure{Cause: protocol.CauseNodeLost, Message: err.Error()}
	outcome.Outputs = ""
	return outcome
}

func (k *keeper) environment(ctx context.Context, query protocol.EnvironmentQuery) (protocol.Environment, error) {
	s, err := k.take()
	if err != nil {
		return protocol.Environment{}, err
	}
	defer s.users.Done()
	return s.pool.Environment(ctx, query)
}

func (k *keeper) vitals(ctx context.Context) protocol.Vitals {
	s, err := k.take()
	if err != nil {
		return protocol.Vitals{Trouble: err.Error()}
	}
	defer s.users.Done()
	if time.Since(k.lastRead) > readingInterval && k.measuring.TryLock() {
		defer k.measuring.Unlock()
		// A failed reading is no trouble in itself; a dead link shows on the next call.
		reading, _ := machine.Read(ctx, s.shell)
		k.lastVitals, k.lastRead = protocol.Vitals{Load: reading.Board.Load, TemperatureC: reading.Board.Hottest()}, time.Now()
	}
	return k.lastVitals
}
