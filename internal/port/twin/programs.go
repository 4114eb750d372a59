package twin

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/portyard/portyard/internal/port/verify"
	"github.com/portyard/portyard/protocol"
)

const (
	// slowdown is the most by which emulation or a small board slows a program.
	slowdown = 100
	// A program that ends on the twin gets between leastPatience and mostPatience to end on the port.
	leastPatience = 10 * time.Second
	mostPatience  = 10 * time.Minute
	// enoughDifferences ends a comparison, since each one takes several more starts to confirm.
	enoughDifferences = 8
	// twinTurns and portTurns count the starts after a first disagreement.
	twinTurns, portTurns = 4, 2
)

// Programs is the outcome of comparing starts.
type Programs struct {
	// Compared counts the starts that ended on both sides.
	Compared              int
	Differences, Emulated []protocol.Difference
	// Observed holds the twin's endings, by command line.
	Observed map[string][]protocol.Ending
}

// StartAll runs each start once, with its first limit.
func StartAll(ctx context.Context, m Machine, starts []Start) (map[string]protocol.Ending, error) {
	all := map[string]protocol.Ending{}
	for len(starts) > 0 {
		limit := starts[0].FirstLimit()
		end := slices.IndexFunc(starts, func(s Start) bool { return s.FirstLimit() != limit })
		if end < 0 {
			end = len(starts)
		}
		endings, err := m.Start(ctx, starts[:end], limit)
		if err != nil {
			return nil, err
		}
		maps.Copy(all, endings)
		starts = starts[end:]
	}
	return all, nil
}

// ComparePrograms compares the port's endings, which StartAll gave, with the twin's.
func ComparePrograms(ctx context.Context, sides Sides, starts []Start, ported map[string]protocol.Ending) (Programs, error) {
	result := Programs{Observed: map[string][]protocol.Ending{}}
	original, err := StartAll(ctx, sides.Twin, starts)
	if err != nil {
		return result, err
	}
	for _, start := range starts {
		port, onPort := ported[start.String()]
		twin, onTwin := original[start.String()]
		if !onPort || !onTwin && !Crashed(port) || len(result.Differences) == enoughDifferences {
			continue
		}
		if !onTwin {
			result.Differences = append(result.Differences, Crash(start.String(), port, "no such program"))
			continue
		}
		c := &comparison{sides: sides, start: start, twin: []protocol.Ending{twin}, port: []protocol.Ending{port}}
		if err := c.run(ctx, &result); err != nil {
			return result, err
		}
		result.Observed[start.String()] = c.twin
	}
	return result, nil
}

// Crash is the difference of a program that crashes, and that no twin crashes like.
func Crash(command string, port protocol.Ending, whyNoTwin string) protocol.Difference {
	return protocol.Difference{
		Kind: protocol.DifferenceExit, Subject: command, RISCV64: Describe(port), AMD64: protocol.Behaviour{Outcome: whyNoTwin},
	}
}

// comparison is the endings of one start on both sides.
type comparison struct {
	sides      Sides
	start      Start
	twin, port []protocol.Ending
}

func (c *comparison) run(ctx context.Context, result *Programs) error {
	if Crashed(c.port[0]) {
		if err := c.withoutRivals(ctx); err != nil && !errors.Is(err, errGone) {
			return err
		}
	}
	limit := c.start.FirstLimit()
	if !c.alike() {
		var err error
		if limit, err = c.repeat(ctx); err != nil && !errors.Is(err, errGone) {
			return err
		}
	}
	if c.alike() {
		if ended := func(e protocol.Ending) bool { return !e.Running && !Crashed(e) }; slices.ContainsFunc(c.port, ended) {
			result.Compared++
		}
		return nil
	}
	difference := c.difference()
	if c.sides.Emulated != nil {
		emulated, err := startOnce(ctx, c.sides.Emulated, c.start, limit)
		if err != nil && !errors.Is(err, errGone) {
			return err
		}
		if err == nil && !c.expects(c.twin, emulated) && c.expects([]protocol.Ending{emulated}, c.port[len(c.port)-1]) {
			result.Emulated = append(result.Emulated, difference)
			return nil
		}
	}
	result.Differences = append(result.Differences, difference)
	return nil
}

// repeat starts both sides in turns until they are alike, and returns the limit that the port had.
func (c *comparison) repeat(ctx context.Context) (time.Duration, error) {
	limit := c.start.FirstLimit()
	for turn := 0; turn < twinTurns && !c.alike(); turn++ {
		began := time.Now()
		twinLimit := c.start.FirstLimit()
		if turn == 0 {
			twinLimit = max(twinLimit, leastPatience) // it may have been about to end
		}
		twin, err := startOnce(ctx, c.sides.Twin, c.start, twinLimit)
		if err != nil {
			return limit, err
		}
		if turn == 0 && c.twin[0].Running {
			c.twin = nil
		}
		c.twin = append(c.twin, twin)
		if limit = max(limit, leastPatience); !twin.Running {
			limit = max(limit, min(slowdown*time.Since(began), mostPatience))
		}
		// One long wait is enough to show a hang.
		hangs := len(c.port) > 1 && c.port[1].Running
		if turn >= portTurns || hangs || c.alike() {
			continue
		}
		port, err := startOnce(ctx, c.sides.Port, c.start, limit)
		if err != nil {
			return limit, err
		}
		c.port = append(c.port, port)
	}
	return limit, nil
}

// alike reports whether the port has once done what the twin does. A crash is not excused by a
// start that went well.
func (c *comparison) alike() bool {
	if slices.ContainsFunc(c.port, Crashed) && !slices.ContainsFunc(c.twin, Crashed) {
		return false
	}
	return slices.ContainsFunc(c.port, func(port protocol.Ending) bool { return c.expects(c.twin, port) })
}

// expects reports whether an ending is one that the reference endings allow.
func (c *comparison) expects(reference []protocol.Ending, got protocol.Ending) bool {
	first := reference[0]
	// A twin that disagrees with itself, or was built for a newer CPU than the node's, is no reference.
	if verify.CrashSignal(first.Code) == "SIGILL" || slices.ContainsFunc(reference, func(e protocol.Ending) bool { return !sameStatus(e, first) }) {
		return true
	}
	return sameStatus(first, got) && c.firstOddLine(reference, got) < 0
}

// firstOddLine returns the first line of stdout that the reference does not allow, or -1.
func (c *comparison) firstOddLine(reference []protocol.Ending, got protocol.Ending) int {
	var outputs []string
	for _, e := range reference {
		if !c.start.comparesOutput() || e.Running || e.Cut || Crashed(e) {
			return -1
		}
		outputs = append(outputs, e.Stdout)
	}
	return firstOddLine(outputs, got.Stdout)
}

func (c *comparison) difference() protocol.Difference {
	twin, port := c.twin[0], c.port[len(c.port)-1]
	if crash := slices.IndexFunc(c.port, Crashed); crash >= 0 {
		port = c.port[crash]
	}
	d := protocol.Difference{Kind: protocol.DifferenceExit, Subject: c.start.String(), RISCV64: Describe(port), AMD64: Describe(twin)}
	if sameStatus(twin, port) {
		line := max(c.firstOddLine(c.twin, port), 0)
		d.Kind, d.RISCV64.Output, d.AMD64.Output = protocol.DifferenceOutput, excerpt(port.Stdout, line), excerpt(twin.Stdout, line)
	}
	return d
}
