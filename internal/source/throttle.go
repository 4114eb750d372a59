package source

import (
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/portyard/portyard/internal/base/wait"
	"github.com/portyard/portyard/protocol"
)

const (
	requestsPerHost = 8
	maxFaults       = 3
	firstPause      = 250 * time.Millisecond
	longestPause    = 30 * time.Second
	slowestRate     = 0.5
)

// transientError is a failure that another try may cure.
type transientError struct {
	error
	throttled  bool
	retryAfter time.Duration
}

func (e *transientError) Unwrap() error { return e.error }

func networkFault(format string, args ...any) *transientError {
	return &transientError{error: protocol.Errorf(protocol.CauseNetwork, format, args...)}
}

// hostLimits paces the requests to each host.
type hostLimits struct {
	rate     rate.Limit
	patience time.Duration
	hosts    sync.Map // host name → *hostLimit
}

// hostLimit slows down when its host throttles, and speeds up again as requests succeed.
type hostLimit struct {
	slots   chan struct{}
	limiter *rate.Limiter

	mu          sync.Mutex
	pause       time.Duration
	pausedUntil time.Time
	// refusingSince is when the host began to throttle every request.
	refusingSince time.Time
	lastRefusal   time.Time
}

// do runs request within the host's limits, and again after a transient failure.
func (h *hostLimits) do(ctx context.Context, host string, request func() error) error {
	entry, _ := h.hosts.LoadOrStore(host, &hostLimit{slots: make(chan struct{}, requestsPerHost), limiter: rate.NewLimiter(h.rate, requestsPerHost)})
	limit := entry.(*hostLimit)
	select {
	case limit.slots <- struct{}{}:
		defer func() { <-limit.slots }()
	case <-ctx.Done():
		return ctx.Err()
	}
	started := time.Now()
	for faults := 0; ; {
		if err := limit.wait(ctx); err != nil {
			return err
		}
		err := request()
		transient, ok := errors.AsType[*transientError](err)
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case !ok:
			limit.answered(h.rate)
			return err
		case transient.throttled:
			// The second condition stops retrying a request that is always refused while others succeed.
			if !limit.refused(transient.retryAfter, h.patience) || time.Since(started) > 3*h.patience {
				return protocol.Errorf(protocol.CauseNetwork, "%s keeps throttling; retry later, or lower PORTYARD_SOURCE_RATE: %w", host, err)
			}
		default:
			if faults++; faults == maxFaults {
				return err
			}
			if !wait.For(ctx, time.Duration(faults)*firstPause) {
				return ctx.Err()
			}
		}
	}
}

func (l *hostLimit) wait(ctx context.Context) error {
	for {
		if !wait.For(ctx, l.limiter.Reserve().Delay()) {
			return ctx.Err()
		}
		l.mu.Lock()
		left := time.Until(l.pausedUntil)
		l.mu.Unlock()
		if left <= 0 {
			return nil
		}
		if !wait.For(ctx, left) {
			return ctx.Err()
		}
	}
}

func (l *hostLimit) answered(top rate.Limit) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.pause, l.refusingSince = 0, time.Time{}
	l.limiter.SetLimit(min(top, l.limiter.Limit()*1.05))
}

// refused pauses the whole host, and reports whether it is still worth waiting for.
func (l *hostLimit) refused(retryAfter, patience time.Duration) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	if l.refusingSince.IsZero() || now.Sub(l.lastRefusal) > patience+longestPause {
		l.refusingSince, l.pause = now, 0
	}
	l.lastRefusal = now
	if now.Sub(l.refusingSince)+retryAfter > patience {
		return false
	}
	// Requests that were under way together count as one refusal.
	if now.After(l.pausedUntil) {
		l.pause = min(max(2*l.pause, firstPause), longestPause)
		l.pausedUntil = now.Add(l.pause)
		l.limiter.SetLimit(min(l.limiter.Limit(), max(l.limiter.Limit()*0.7, slowestRate)))
	}
	if asked := now.Add(retryAfter); asked.After(l.pausedUntil) {
		l.pausedUntil = asked
	}
	return true
}
