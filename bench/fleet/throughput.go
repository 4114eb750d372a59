package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/portyard/portyard/internal/worker"
	"github.com/portyard/portyard/protocol"
)

const statusInterval = 5 * time.Second

func measureThroughput(ctx context.Context, dir string) error {
	fmt.Printf("%d node connections\n", *nodeCount)
	fmt.Println(" jobs  seconds  jobs/s  bare jobs/s  ratio  peak MB  slowest status s  load")
	for text := range strings.SplitSeq(*jobCounts, ",") {
		jobs, err := strconv.Atoi(text)
		if err != nil || jobs < 1 {
			return fmt.Errorf("-jobs has %q, which is not a count", text)
		}
		bareDir, bareErr := os.MkdirTemp(dir, "bare")
		fleetDir, fleetErr := os.MkdirTemp(dir, "fleet")
		if err := errors.Join(bareErr, fleetErr); err != nil {
			return err
		}
		bare, err := timeBare(ctx, bareDir, jobs)
		if err != nil {
			return err
		}
		got, err := timeFleet(ctx, fleetDir, noop{}, pinnedPackages(jobs))
		if err != nil {
			return err
		}
		rate := func(elapsed time.Duration) float64 { return float64(jobs) / elapsed.Seconds() }
		fmt.Printf("%5d  %7.1f  %6.0f  %11.0f  %5.2f  %7d  %16.2f  %4s\n",
			jobs, got.elapsed.Seconds(), rate(got.elapsed), rate(bare), rate(got.elapsed)/rate(bare), got.peakMB, got.slowestStatus.Seconds(), loadAverage())
	}
	return nil
}

func loadAverage() string {
	text, _ := os.ReadFile("/proc/loadavg")
	load, _, _ := strings.Cut(string(text), " ")
	return load
}

type fleetFigures struct {
	elapsed, slowestStatus time.Duration
	// cpu is the time of the process that holds the coordinator and NATS.
	cpu    time.Duration
	peakMB int
}

// timeFleet times a run from its submission to its end.
func timeFleet(ctx context.Context, dir string, build worker.Runner, packages []protocol.Package) (figures fleetFigures, err error) {
	var names []string
	for i := range *nodeCount {
		names = append(names, fmt.Sprint("node", i))
	}
	f, err := startFleet(ctx, dir, names...)
	if err != nil {
		return figures, err
	}
	defer func() {
		f.stop()
		figures.cpu = f.service.cmd.ProcessState.UserTime() + f.service.cmd.ProcessState.SystemTime()
	}()

	// Real nodes have disks of their own, so their scratch folders stay off the coordinator's.
	scratch, err := os.MkdirTemp("/dev/shm", "portyard-bench-")
	if err != nil {
		return figures, err
	}
	defer os.RemoveAll(scratch)
	ctx, stop := context.WithCancel(ctx)
	background, ctx := errgroup.WithContext(ctx)
	defer func() {
		stop()
		err = errors.Join(err, background.Wait())
	}()
	for _, name := range names {
		conn, err := dial(ctx, dir, name)
		if err != nil {
			return figures, err
		}
		background.Go(func() error {
			defer conn.Close()
			return work(ctx, conn, build, scratch)
		})
	}
	ended := make(chan error, 1)
	go func() {
		began := time.Now()
		_, err := portAll(ctx, f.client, packages)
		figures.elapsed = time.Since(began)
		ended <- err
	}()
	// Status is timed during the run, and once after it.
	for running := true; running && err == nil; {
		select {
		case err = <-ended:
			running = false
		case <-time.After(statusInterval):
		}
		asked := time.Now()
		err = errors.Join(err, runStatus(ctx, dir))
		figures.slowestStatus = max(figures.slowestStatus, time.Since(asked))
	}
	_, figures.peakMB = memory(f.service.cmd.Process.Pid)
	return figures, err
}

// runStatus runs the real command.
func runStatus(ctx context.Context, dir string) error {
	url, err := os.ReadFile(filepath.Join(dir, "url"))
	if err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, *portyardPath, "status", "--server", string(url),
		"--credentials", filepath.Join(dir, "person.json"), "--home", filepath.Join(dir, "home"))
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("portyard status: %w\n%.1000s", err, output)
	}
	return nil
}
