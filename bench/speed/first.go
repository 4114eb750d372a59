package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	agentnode "github.com/portyard/portyard/agent-node"
	"github.com/portyard/portyard/internal/sandbox/platform"
)

const (
	firstSubject = "bare-machine"
	legResult    = "result"
	legBootstrap = "mmdebstrap"
)

// first compares the wait for a newcomer's first result with a plain emulated bootstrap.
func (b *bench) first(ctx context.Context) error {
	err := errors.Join(
		b.once(firstSubject, legResult, func() (measurement, error) { return b.firstResult(ctx) }),
		b.once(firstSubject, legBootstrap, func() (measurement, error) { return b.plainBootstrap(ctx) }))
	ours, haveOurs := b.load(firstSubject, legResult)
	plain, havePlain := b.load(firstSubject, legBootstrap)
	if haveOurs && havePlain {
		fmt.Printf("First result of smoke: %.0f s (%.0f s of CPU, load %.1f)\n", ours.Wall, ours.CPU, ours.Load)
		fmt.Printf("Emulated mmdebstrap: %.0f s (%.0f s of CPU, load %.1f)\n", plain.Wall, plain.CPU, plain.Load)
		fmt.Printf("Ratio: %.2f in wall time, %.2f in CPU time; the target is at most 0.5\n", ours.Wall/plain.Wall, ours.CPU/plain.CPU)
	}
	return err
}

// firstResult runs smoke with an empty home, cache and podman store, and interrupts it at its first verdict.
func (b *bench) firstResult(ctx context.Context) (measurement, error) {
	dir, err := os.MkdirTemp("/var/tmp", "portyard-bare")
	if err != nil {
		return measurement{}, err
	}
	defer os.RemoveAll(dir)
	defer func() { _ = syscall.Unmount(filepath.Join(dir, "images", "overlay"), syscall.MNT_DETACH) }() // podman may have left it mounted
	storage := fmt.Sprintf("[storage]\ndriver = \"overlay\"\ngraphroot = %q\nrunroot = %q\n", filepath.Join(dir, "images"), filepath.Join(dir, "run"))
	if err := writeFile(filepath.Join(dir, "storage.conf"), storage); err != nil {
		return measurement{}, err
	}
	cache := filepath.Join(dir, "cache")
	cmd := command(ctx, []string{"CONTAINERS_STORAGE_CONF=" + filepath.Join(dir, "storage.conf"), "XDG_CACHE_HOME=" + cache,
		"PORTYARD_CACHE_DIR=" + cache, "PORTYARD_ENGINE=podman"},
		b.portyard, "run", "smoke", "--no-llm", "--home", filepath.Join(dir, "home"))
	progress, err := cmd.StderrPipe()
	before, started := childrenCPU(), time.Now()
	if err := errors.Join(err, cmd.Start()); err != nil {
		return measurement{}, err
	}
	verdict := ""
	for lines := bufio.NewScanner(progress); verdict == "" && lines.Scan(); {
		fmt.Fprintf(os.Stderr, "\n  %4.0f s  %s", time.Since(started).Seconds(), lines.Text())
		if strings.HasPrefix(lines.Text(), "[1/") {
			verdict = lines.Text()
		}
	}
	m := measurement{Version: measurementVersion, Wall: time.Since(started).Seconds(), Load: loadAverage()}
	fmt.Fprintln(os.Stderr)
	_ = cmd.Process.Signal(os.Interrupt)
	_, _ = io.Copy(io.Discard, progress)
	_ = cmd.Wait() // it exits as interrupted
	m.CPU = childrenCPU() - before
	if !strings.Contains(verdict, " PASS ") {
		return m, fmt.Errorf("the first verdict is %q", verdict)
	}
	return m, nil
}

func (b *bench) plainBootstrap(ctx context.Context) (measurement, error) {
	profile, err := platform.Lookup(platform.Debian)
	if err := errors.Join(err, agentnode.RegisterEmulator(ctx)); err != nil {
		return measurement{}, err
	}
	archive := filepath.Join(b.dir, "plain-root.tar")
	defer os.Remove(archive)
	args := []string{"mmdebstrap", "--arch=riscv64", "--variant=apt", "--skip=check/qemu",
		"--include=" + strings.Join(profile.BasePackages(), ","), "trixie", archive}
	if mirror := os.Getenv("PORTYARD_DEBIAN_MIRROR"); mirror != "" {
		args = append(args, mirror)
	}
	m, _, err := timed(command(ctx, nil, args...))
	return m, err
}
