// Package awake measures time limits that leave out the time in which the process was stopped, as by Ctrl-Z.
package awake

import (
	"context"
	"sync"
	"time"
)

const (
	tick = 500 * time.Millisecond
	// longestTick is the most that one tick counts for. A later one means that the process did not run.
	longestTick = 2 * time.Second
)

// Timer calls a function once its time is used up.
type Timer struct {
	expire func()

	mu      sync.Mutex
	ticker  *time.Timer
	left    time.Duration
	since   time.Time
	running bool
}

// AfterFunc starts a timer.
func AfterFunc(limit time.Duration, expire func()) *Timer {
	t := &Timer{expire: expire, left: limit}
	t.Resume()
	return t
}

// Left returns the time that remains.
func (t *Timer) Left() time.Duration {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.countLocked()
	return t.left
}

// Pause stops the timer until Resume.
func (t *Timer) Pause() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.countLocked()
	t.running = false
	t.ticker.Stop()
}

// Resume lets a paused timer go on.
func (t *Timer) Resume() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.running {
		t.running, t.since = true, time.Now()
		t.ticker = time.AfterFunc(min(tick, t.left), t.onTick)
	}
}

func (t *Timer) countLocked() {
	if now := time.Now(); t.running {
		t.left, t.since = t.left-min(now.Sub(t.since), longestTick), now
	}
}

func (t *Timer) onTick() {
	t.mu.Lock()
	t.countLocked()
	expired := t.running && t.left <= 0
	if t.running = t.running && !expired; t.running {
		t.ticker.Reset(min(tick, t.left))
	}
	t.mu.Unlock()
	if expired {
		t.expire()
	}
}

// WithTimeout returns a context that ends after limit, with context.DeadlineExceeded as its cause.
func WithTimeout(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	timer := AfterFunc(limit, func() { cancel(context.DeadlineExceeded) })
	return ctx, func() { timer.Pause(); cancel(nil) }
}
