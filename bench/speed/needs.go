package main

import (
	"context"
	"errors"
	"fmt"

	"gonum.org/v1/gonum/stat"
)

// needy are packages that need system packages. The last three do not declare all of theirs.
var needy = debianSubjects("pigz seqtk ncdu opustags chaosread mmv zerofree vdens mrtdreader nnn")

// legWarmFirst is a first port whose downloads are at hand, as they are for a replay.
const legWarmFirst = "warm-first"

// needs compares a first port, which has to find its system packages, with the replay of its recipe.
func (b *bench) needs(ctx context.Context) error {
	var walls, cpus []float64
	table := "| Package | First port | Its repairs | Replay |\n|---|---|---|---|\n"
	err := b.each(ctx, needy, func(s subject) error {
		learn := func() (measurement, error) { return b.learn(ctx, s) }
		err := b.once(s.name, legFirst, learn)
		if err == nil {
			err = errors.Join(
				b.once(s.name, legWarmFirst, func() (measurement, error) { return b.median(learn) }),
				b.once(s.name, legDefault, func() (measurement, error) {
					return b.median(func() (measurement, error) { return b.replay(ctx, s) })
				}))
		}
		first, haveFirst := b.load(s.name, legWarmFirst)
		if replay, haveReplay := b.load(s.name, legDefault); haveFirst && haveReplay {
			table += fmt.Sprintf("| %s | %.1f | %d | %.1f |\n", s.name, first.Wall, first.Repairs, replay.Wall)
			walls, cpus = append(walls, first.Wall/replay.Wall), append(cpus, first.CPU/replay.CPU)
		}
		return err
	})
	fmt.Printf("%s\nFirst port / replay, as geometric means of %d: %.2f in wall time, %.2f in CPU time; the target is at most 1.5.\n",
		table, len(walls), stat.GeometricMean(walls, nil), stat.GeometricMean(cpus, nil))
	return err
}
