package coordinator

import (
	"context"
	"errors"
	"time"

	"github.com/portyard/portyard/jetstream"
)

// rivalPatience is how long a coordinator that knows of no lease gets to show that it serves.
const rivalPatience = 3 * time.Second

// lead takes the store's lease, before anything is read. Losing it stops the coordinator's own work.
func (c *Coordinator) lead(ctx context.Context) (err error) {
	asking, cancel := context.WithTimeout(ctx, rivalPatience)
	defer cancel()
	if c.conn.Call(asking, opStats, nil, nil) == nil {
		return jetstream.ErrLed
	}
	if c.lease, err = c.store.Lead(ctx); err != nil {
		return err
	}
	if term := c.lease.Term(); term > 0 {
		c.log.Info("took the lease", "term", term)
	}
	context.AfterFunc(c.lease.Context(), c.cancel)
	return nil
}

// whileLeading answers a request only if the lease was held at its start, and is not known to be lost at its end.
func (c *Coordinator) whileLeading(ctx context.Context, request jetstream.Request) (any, error) {
	if err := c.lease.Check(ctx); err != nil {
		return nil, err
	}
	reply, err := c.dispatchByRole(ctx, request)
	if lost := context.Cause(c.lease.Context()); errors.Is(lost, jetstream.ErrDeposed) {
		return nil, lost
	}
	return reply, err
}

// Leading returns a context that ends when the coordinator is closed, or with the cause jetstream.ErrDeposed
// when another has taken its place. It then changes nothing more, and is best closed.
func (c *Coordinator) Leading() context.Context { return c.lease.Context() }
