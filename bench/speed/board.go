package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"gonum.org/v1/gonum/stat"
)

// The legs on a board. Their wall time is the job's time there, and their CPU time this machine's.
const (
	legBoardTests  = "board-tests"
	legBoardBuilds = "board-builds"
)

// board compares the time that --test-on native holds a board with a whole port on it. Both run the package's tests.
func (b *bench) board(ctx context.Context) error {
	if os.Getenv("PORTYARD_SSH_HOST") == "" {
		return errors.New("name a board in PORTYARD_SSH_HOST; `make board-vm` boots one")
	}
	var shares []float64
	table := "| Package | Held for its tests | Held for a whole port |\n|---|---|---|\n"
	err := b.each(ctx, subjects, func(s subject) error {
		err := b.once(s.name, legFirst, func() (measurement, error) { return b.learn(ctx, s) })
		if err == nil {
			err = errors.Join(
				b.once(s.name, legBoardTests, func() (measurement, error) { return b.holdBoard(ctx, s, "--test-on") }),
				b.once(s.name, legBoardBuilds, func() (measurement, error) { return b.holdBoard(ctx, s, "--target") }))
		}
		tests, haveTests := b.load(s.name, legBoardTests)
		if builds, haveBuilds := b.load(s.name, legBoardBuilds); haveTests && haveBuilds {
			table += fmt.Sprintf("| %s | %.0f | %.0f |\n", s.name, tests.Wall, builds.Wall)
			shares = append(shares, tests.Wall/builds.Wall)
		}
		return err
	})
	fmt.Printf("%s\nTests / whole port, as a geometric mean of %d: %.2f; the target is at most 0.2.\n", table, len(shares), stat.GeometricMean(shares, nil))
	return err
}

// holdBoard replays a recipe with flag set to native. A job that ran wholly on the board gives no share of its time.
func (b *bench) holdBoard(ctx context.Context, s subject, flag string) (measurement, error) {
	m, results, err := b.portAndTest(ctx, filepath.Join("homes", s.name+"-board"), "replay", b.recipePath(s), flag, "native")
	if err == nil {
		m.Wall, m.Phases = cmp.Or(results[0].BoardSeconds, results[0].Seconds), results[0].Phases
	}
	return m, err
}
