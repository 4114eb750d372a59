package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/portyard/portyard/internal/port"
	"github.com/portyard/portyard/protocol"
)

// maxChainsRatio is the most that dependencies may multiply the coordinator's time by.
const maxChainsRatio = 2

var (
	entryCount = flag.Int("entries", 10_000, "entries of the list with chains")
	chainDepth = flag.Int("depth", 50, "entries in each chain")
)

// installing is a noop that leaves something to depend on, and checks that it was given its whole chain.
type installing struct{ supplies map[string]int }

func (i installing) Port(ctx context.Context, job protocol.Job, session port.Session) port.Outcome {
	outcome := noop{outputs: filepath.Join(session.Dir(), "outputs")}.Port(ctx, job, session)
	outcome.Result.Contents = &protocol.Contents{Version: protocol.Version, Files: 1, Digest: job.Source.Revision}
	if os.WriteFile(outcome.Outputs, []byte(job.ID), 0o644) != nil || len(job.Supplies) != i.supplies[job.Package.Name] {
		outcome.Result.Status, outcome.Result.Cause = protocol.StatusFail, protocol.CauseBuild
	}
	return outcome
}

// measureChains times one list with and without dependencies. Each entry comes before the one that it needs.
func measureChains(ctx context.Context, dir string) error {
	if *entryCount < 1 || *chainDepth < 1 {
		return errors.New("-entries and -depth are counts above zero")
	}
	fmt.Printf("%d entries, %d node connections\ndepth  seconds  coordinator's CPU s  peak MB  load\n", *entryCount, *nodeCount)
	var figures []fleetFigures
	for _, depth := range []int{1, *chainDepth} {
		packages, build := pinnedPackages(*entryCount), installing{map[string]int{}}
		for i := range packages {
			if build.supplies[packages[i].Name] = i % depth; i%depth > 0 {
				packages[i].Depends = []string{packages[i-1].Name}
			}
		}
		slices.Reverse(packages)
		own, err := os.MkdirTemp(dir, "fleet")
		if err != nil {
			return err
		}
		got, err := timeFleet(ctx, own, build, packages)
		if err != nil {
			return err
		}
		figures = append(figures, got)
		fmt.Printf("%5d  %7.1f  %19.1f  %7d  %4s\n", depth, got.elapsed.Seconds(), got.cpu.Seconds(), got.peakMB, loadAverage())
	}
	elapsed, cpu := figures[1].elapsed.Seconds()/figures[0].elapsed.Seconds(), figures[1].cpu.Seconds()/figures[0].cpu.Seconds()
	fmt.Printf("ratio  %7.2f  %19.2f\n", elapsed, cpu)
	if max(elapsed, cpu) > maxChainsRatio {
		return fmt.Errorf("chains took more than %d times as long", maxChainsRatio)
	}
	return nil
}
