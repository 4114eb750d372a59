package twin

import (
	"context"
	"errors"

	"github.com/portyard/portyard/protocol"
)

// startsAlone is how often a program that crashed among rivals must start well by itself.
const startsAlone = 3

// haveRivals reports whether programs that start together crash one another, as servers on one port
// do. Only the twin can show it: by a crash among the others that it does not repeat alone.
func haveRivals(ctx context.Context, twin Machine, starts []Start, together map[string]protocol.Ending) (bool, error) {
	asked := 0
	for _, start := range starts {
		if !Crashed(together[start.String()]) || len(starts) == 1 {
			continue
		}
		alone, err := startOnce(ctx, twin, start, start.FirstLimit())
		if err == nil && !Crashed(alone) {
			return true, nil
		}
		if err != nil && !errors.Is(err, errGone) {
			return false, err
		}
		if asked++; asked == enoughDifferences {
			break
		}
	}
	return false, nil
}

// startAlone replaces each side's crash among rivals by what it does without them. The twin's would
// otherwise excuse a true crash of the port.
func (c *comparison) startAlone(ctx context.Context) error {
	if Crashed(c.twin[0]) {
		ending, err := startOnce(ctx, c.sides.Twin, c.start, c.start.FirstLimit())
		if errors.Is(err, errGone) || Crashed(ending) {
			return nil
		} else if err != nil {
			return err
		}
		c.twin[0] = ending
	}
	var alone []protocol.Ending
	for range startsAlone {
		ending, err := startOnce(ctx, c.sides.Port, c.start, c.start.FirstLimit())
		if errors.Is(err, errGone) || Crashed(ending) {
			return nil
		} else if err != nil {
			return err
		}
		alone = append(alone, ending)
	}
	c.port = alone[:1]
	return nil
}
