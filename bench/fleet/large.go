package main

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"

	"github.com/portyard/portyard/coordinator"
	"github.com/portyard/portyard/internal/base/fileutil"
	"github.com/portyard/portyard/protocol"
)

// measureLargeResult sends one result from a node, through the coordinator, to a client.
func measureLargeResult(ctx context.Context, dir string) error {
	err := fileutil.ReplaceUnsynced(filepath.Join(dir, protocol.ObjectOutputs), 0o644, func(file io.Writer) error {
		_, err := io.CopyN(file, rand.NewChaCha8([32]byte{}), *resultBytes)
		return err
	})
	if err != nil {
		return err
	}
	f, err := startFleet(ctx, dir, "node")
	if err != nil {
		return err
	}
	defer f.stop()
	node, err := startChild("child-node", dir)
	if err != nil {
		return err
	}
	defer node.stop()

	processes := []struct {
		name      string
		pid, idle int
	}{{name: "coordinator with NATS", pid: f.service.cmd.Process.Pid}, {name: "node", pid: node.cmd.Process.Pid}, {name: "client", pid: os.Getpid()}}
	for i, process := range processes {
		processes[i].idle, _ = memory(process.pid)
	}
	began := time.Now()
	run, err := portAll(ctx, f.client, pinnedPackages(1))
	if err != nil {
		return err
	}
	stored := time.Now()
	size, err := readOutputs(ctx, f.client, run)
	if err != nil {
		return err
	}
	fmt.Printf("%d bytes: stored in %.0f s, read back and checked in %.0f s, load %s\n", size, stored.Sub(began).Seconds(), time.Since(stored).Seconds(), loadAverage())
	for _, process := range processes {
		_, peak := memory(process.pid)
		fmt.Printf("%-22s %4d MB idle, %4d MB more at its peak\n", process.name, process.idle, peak-process.idle)
	}
	return nil
}

func readOutputs(ctx context.Context, client *coordinator.Client, run protocol.Run) (int64, error) {
	job, err := client.Job(ctx, protocol.JobID(run.ID, 0))
	if err != nil {
		return 0, err
	}
	outputs, err := client.Open(ctx, job.Objects[protocol.ObjectOutputs])
	if err != nil {
		return 0, err
	}
	defer outputs.Close()
	return io.Copy(io.Discard, outputs)
}

func serveLargeNode(ctx context.Context, dir string) error {
	conn, err := dial(ctx, dir, "node")
	if err != nil {
		return err
	}
	defer conn.Close()
	fmt.Println("ready")
	return noop{outputs: filepath.Join(dir, protocol.ObjectOutputs)}.work(ctx, conn, dir)
}
