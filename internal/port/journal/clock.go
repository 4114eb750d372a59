package journal

import (
	"time"
)

// Clock is a job's time limit. It stops while the node prepares a sandbox, as a first image build
// is not the package's time.
type Clock struct {
	timer *time.Timer
	ends  time.Time
	// paused counts the pauses that have not ended.
	paused int
}

func startClock(limit time.Duration, expire func()) *Clock {
	return &Clock{timer: time.AfterFunc(limit, expire), ends: time.Now().Add(limit)}
}

// Left returns the time until the limit.
func (c *Clock) Left() time.Duration { return time.Until(c.ends) }

// Pause stops the clock until the returned function is called.
func (c *Clock) Pause() (resume func()) {
	if c.paused++; c.paused > 1 {
		return func() { c.paused-- }
	}
	left := c.Left()
	c.timer.Stop()
	return func() {
		c.paused--
		c.ends = time.Now().Add(left)
		c.timer.Reset(left)
	}
}
