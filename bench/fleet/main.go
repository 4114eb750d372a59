// Command fleet measures the coordinator with jobs that build nothing. The server, TLS, keys,
// staging and commits are real, and every write is synced.
//
//	fleet throughput [-jobs 1000,10000] [-nodes 200]
//	fleet chains [-entries 10000] [-depth 50] [-nodes 200]
//	fleet growth -portyard PATH -jobs 10000,100000
//	fleet large [-bytes 2147483648]
//	fleet unchanged -portyard PATH [-packages 700]
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"runtime/pprof"
	"syscall"
)

// A measure runs in a folder of its own. Those named child-* are the other processes of a measure.
var measures = map[string]func(ctx context.Context, dir string) error{
	"throughput":        measureThroughput,
	"chains":            measureChains,
	"growth":            measureGrowth,
	"large":             measureLargeResult,
	"unchanged":         measureUnchanged,
	"child-coordinator": serveCoordinator,
	"child-server":      serveBare,
	"child-node":        serveLargeNode,
}

var (
	jobCounts    = flag.String("jobs", "1000,10000", "the sizes of run to time")
	growthParts  = flag.String("parts", "nights,commands,pages,cancel,export", "what growth measures; all but cancel need nights first")
	nodeCount    = flag.Int("nodes", 200, "node connections")
	resultBytes  = flag.Int64("bytes", 2<<30, "the size of the large result")
	packageCount = flag.Int("packages", 700, "unchanged packages")
	portyardPath = flag.String("portyard", "./portyard", "the binary whose commands are measured")
	profileDir   = flag.String("profile", "", "a folder for a CPU and a heap profile of each process")
	sharedDir    = flag.String("dir", "", "a parent's folder, for its children")
)

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "fleet:", err)
		os.Exit(1)
	}
}

func run() (err error) {
	if len(os.Args) < 2 || measures[os.Args[1]] == nil {
		return errors.New("name a measure: throughput, chains, growth, large or unchanged")
	}
	if err := flag.CommandLine.Parse(os.Args[2:]); err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	dir := *sharedDir
	if dir == "" {
		if dir, err = os.MkdirTemp("", "portyard-bench-"); err != nil {
			return err
		}
		defer os.RemoveAll(dir)
	}
	measure := measures[os.Args[1]]
	if *profileDir == "" {
		return measure(ctx, dir)
	}
	stem := filepath.Join(*profileDir, os.Args[1])
	cpu, cpuErr := os.Create(stem + ".cpu")
	heap, heapErr := os.Create(stem + ".heap")
	if err := errors.Join(cpuErr, heapErr); err != nil {
		return err
	}
	if err := pprof.StartCPUProfile(cpu); err != nil {
		return err
	}
	err = measure(ctx, dir)
	pprof.StopCPUProfile()
	return errors.Join(err, pprof.WriteHeapProfile(heap), cpu.Close(), heap.Close())
}
