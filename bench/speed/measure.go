package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/portyard/portyard/protocol"
)

// measurement is one timed leg.
type measurement struct {
	Version int     `json:"version"`
	Wall    float64 `json:"wall_seconds"`
	// CPU counts every process that the leg started, those in containers too.
	CPU float64 `json:"cpu_seconds"`
	// Load is the machine's load average at the end.
	Load   float64              `json:"load"`
	Phases []protocol.PhaseTime `json:"phases,omitempty"`
	// Outputs maps each compiled file to its SHA-256.
	Outputs map[string]string `json:"outputs,omitempty"`
	Repairs int               `json:"repairs,omitempty"`
	// Weights maps each Go package, with its version, to its cost.
	Weights map[string]float64 `json:"weights,omitempty"`
}

const measurementVersion = 1

// adoptOrphans makes this process the parent of podman's container monitors, which detach themselves.
// Their CPU time, with their containers', then counts among its children's.
func adoptOrphans() error { return unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) }

// childrenCPU waits for adopted processes to end, and returns the CPU time of all children so far.
func childrenCPU() float64 {
	for deadline := time.Now().Add(20 * time.Second); time.Now().Before(deadline); {
		pid, err := syscall.Wait4(-1, nil, syscall.WNOHANG, nil)
		if errors.Is(err, syscall.ECHILD) {
			break
		} else if pid == 0 {
			time.Sleep(20 * time.Millisecond)
		}
	}
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_CHILDREN, &usage) // cannot fail with these arguments
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano()).Seconds()
}

func loadAverage() float64 {
	text, _ := os.ReadFile("/proc/loadavg")
	first, _, _ := strings.Cut(string(text), " ")
	load, _ := strconv.ParseFloat(first, 64)
	return load
}

// command lets an interrupted program tidy up.
func command(ctx context.Context, env []string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Env = append(os.Environ(), env...)
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	return cmd
}

// timed runs cmd, and returns its cost and output.
func timed(cmd *exec.Cmd) (measurement, []byte, error) {
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	before, started := childrenCPU(), time.Now()
	err := cmd.Run()
	m := measurement{Version: measurementVersion, Wall: time.Since(started).Seconds(), Load: loadAverage()}
	m.CPU = childrenCPU() - before
	if err != nil {
		err = fmt.Errorf("%s: %w\n%s", filepath.Base(cmd.Path), err, stderr.Bytes()[max(0, stderr.Len()-2000):])
	}
	return m, stdout.Bytes(), err
}

// result is the part of `portyard run --json` that the benchmarks read.
type result struct {
	Name         string               `json:"name"`
	Status       protocol.Status      `json:"status"`
	Cached       bool                 `json:"cached"`
	Phases       []protocol.PhaseTime `json:"phases"`
	Repairs      []json.RawMessage    `json:"repairs"`
	Seconds      float64              `json:"duration_seconds"`
	BoardSeconds float64              `json:"board_seconds"`
	Files        struct {
		Folder string `json:"folder"`
		Recipe string `json:"recipe"`
	} `json:"files"`
}

// port times a whole portyard process, all of whose jobs must pass. It runs no package's tests.
func (b *bench) port(ctx context.Context, home string, args ...string) (measurement, []result, error) {
	return b.portAndTest(ctx, home, append(args, "--no-tests")...)
}

func (b *bench) portAndTest(ctx context.Context, home string, args ...string) (measurement, []result, error) {
	args = slices.Concat([]string{b.portyard}, args, []string{"--home", filepath.Join(b.dir, home), "--json", "--no-llm"})
	m, output, err := timed(command(ctx, nil, args...))
	if err != nil {
		return m, nil, err
	}
	var document struct{ Results []result }
	if err := json.Unmarshal(output, &document); err != nil || len(document.Results) == 0 {
		return m, nil, fmt.Errorf("portyard printed no results: %.200s", output)
	}
	return m, document.Results, nil
}

func (b *bench) measurementPath(subject, leg string) string {
	return filepath.Join(b.dir, "measurements", subject+"."+leg+".json")
}

func (b *bench) load(subject, leg string) (m measurement, found bool) {
	return m, readJSON(b.measurementPath(subject, leg), &m) == nil && m.Version == measurementVersion
}

// once takes and stores a measurement, unless it is stored already or its leg is not wanted.
func (b *bench) once(subject, leg string, measure func() (measurement, error)) error {
	if _, found := b.load(subject, leg); found || len(b.legs) > 0 && !slices.Contains(b.legs, leg) {
		return nil
	}
	fmt.Fprintf(os.Stderr, "%s, %s: ", subject, leg)
	m, err := measure()
	if err != nil {
		fmt.Fprintln(os.Stderr, "failed")
		return fmt.Errorf("%s, %s: %w", subject, leg, err)
	}
	fmt.Fprintf(os.Stderr, "%.1f s, %.1f s of CPU\n", m.Wall, m.CPU)
	return writeJSON(b.measurementPath(subject, leg), m)
}

// median repeats a measurement, and returns the run whose wall time is in the middle.
func (b *bench) median(measure func() (measurement, error)) (measurement, error) {
	runs := make([]measurement, max(1, b.repeats))
	for i := range runs {
		var err error
		if runs[i], err = measure(); err != nil {
			return measurement{}, err
		}
	}
	slices.SortFunc(runs, func(a, b measurement) int { return int(1000 * (a.Wall - b.Wall)) })
	return runs[len(runs)/2], nil
}

func readJSON(path string, value any) error {
	content, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return json.Unmarshal(content, value)
}

func writeJSON(path string, value any) error {
	content, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	return writeFile(path, string(content))
}

func writeFile(path, content string) error {
	return errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644))
}
