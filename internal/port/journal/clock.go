package journal

import (
	"time"

	"github.com/portyard/portyard/internal/base/awake"
)

// Clock is a job's time limit. It stops for what is not the package's time: downloads, preparing a
// sandbox, and the process being suspended.
type Clock struct {
	timer *awake.Timer
	// paused counts the pauses that have not ended.
	paused int
}

func startClock(limit time.Duration, expire func()) *Clock {
	return &Clock{timer: awake.AfterFunc(limit, expire)}
}

// Left returns the time until the limit.
func (c *Clock) Left() time.Duration { return c.timer.Left() }

// Pause stops the clock until the returned function is called.
func (c *Clock) Pause() (resume func()) {
	c.paused++
	c.timer.Pause()
	return func() {
		if c.paused--; c.paused == 0 {
			c.timer.Resume()
		}
	}
}
