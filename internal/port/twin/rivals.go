package twin

import (
	"context"
	"slices"
)

// startsAlone is how often a program that crashed among rivals must start well by itself.
const startsAlone = 3

// withoutRivals is for a crash of the port. Programs that start together may crash one another, as servers on one
// port do. If the twin shows that, each side's ending is replaced by what it does alone.
func (c *comparison) withoutRivals(ctx context.Context) error {
	loser, err := c.twinsLoser(ctx)
	if err != nil || loser == nil {
		return err
	}
	alone, err := startOnce(ctx, c.sides.Twin, *loser, loser.FirstLimit())
	if err != nil || Crashed(alone) {
		return err
	}
	// The twin's crash among rivals must not excuse a true one of the port.
	if *loser == c.start {
		c.twin[0] = alone
	}
	for range startsAlone {
		if alone, err = startOnce(ctx, c.sides.Port, c.start, c.start.FirstLimit()); err != nil || Crashed(alone) {
			return err
		}
	}
	c.port[0] = alone
	return nil
}

// twinsLoser returns a start of the program that crashes on the twin beside others, if there is one.
func (c *comparison) twinsLoser(ctx context.Context) (*Start, error) {
	if c.start.Workload != "" {
		return nil, nil
	}
	if Crashed(c.twin[0]) {
		return &c.start, nil
	}
	starts := StartsOf("", []string{c.start.Program}, nil)
	together, err := c.sides.Twin.Start(ctx, starts, c.start.FirstLimit())
	if at := slices.IndexFunc(starts, func(s Start) bool { return Crashed(together[s.String()]) }); at >= 0 {
		return &starts[at], err
	}
	return nil, err
}
