package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"gonum.org/v1/gonum/stat"
)

const legTwin = "twin"

// twin measures what comparing a port costs, against the plain amd64 build of the same recipe.
func (b *bench) twin(ctx context.Context) error {
	var builds, wholes []float64
	table := "| Package | amd64 | The twin's build | The comparison |\n|---|---|---|---|\n"
	err := b.each(ctx, subjects, func(s subject) error {
		err := errors.Join(
			b.once(s.name, legFirst, func() (measurement, error) { return b.learn(ctx, s) }),
			b.once(s.name, legNative, func() (measurement, error) { return b.native(ctx, s) }),
			b.once(s.name, legTwin, func() (measurement, error) {
				return b.median(func() (measurement, error) { return b.compared(ctx, s) })
			}))
		native, _ := b.load(s.name, legNative)
		compared, _ := b.load(s.name, legTwin)
		seconds := map[string]float64{}
		for _, phase := range compared.Phases {
			seconds[phase.Name] = phase.Seconds
		}
		// A library with no program has nothing to compare, and gets no twin.
		if build := seconds["twin"]; build > 0 && native.Wall > 0 {
			table += fmt.Sprintf("| %s | %.1f | %.1f | %.1f |\n", s.name, native.Wall, build, seconds["compare"])
			builds, wholes = append(builds, build/native.Wall), append(wholes, (build+seconds["compare"])/native.Wall)
		}
		return err
	})
	fmt.Printf("%s\nOver the plain amd64 build, as geometric means of %d: the twin's build %.2f, and with the comparison %.2f.\n",
		table, len(builds), stat.GeometricMean(builds, nil), stat.GeometricMean(wholes, nil))
	return err
}

func (b *bench) compared(ctx context.Context, s subject) (measurement, error) {
	m, results, err := b.port(ctx, filepath.Join("homes", s.name+"-twin"), "replay", b.recipePath(s), "--compare", "always")
	if err == nil {
		m.Phases = results[0].Phases
	}
	return m, err
}
