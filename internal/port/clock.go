package port

import "time"

// clock is a job's time limit. It stops while the node prepares a sandbox, as a first image build
// is not the package's time.
type clock struct {
	timer *time.Timer
	ends  time.Time
}

func startClock(limit time.Duration, expire func()) *clock {
	return &clock{timer: time.AfterFunc(limit, expire), ends: time.Now().Add(limit)}
}

func (c *clock) left() time.Duration { return time.Until(c.ends) }

// pause stops the clock until the returned function is called.
func (c *clock) pause() (resume func()) {
	left := c.left()
	c.timer.Stop()
	return func() {
		c.ends = time.Now().Add(left)
		c.timer.Reset(left)
	}
}

func (c *clock) stop() { c.timer.Stop() }
