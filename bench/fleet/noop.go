package main

import (
	"context"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"path/filepath"

	"github.com/portyard/portyard/coordinator"
	"github.com/portyard/portyard/internal/port"
	"github.com/portyard/portyard/internal/worker"
	"github.com/portyard/portyard/jetstream"
	"github.com/portyard/portyard/protocol"
)

// noop passes every job at once. Each log differs, so that each is staged and stored.
type noop struct {
	environment protocol.Environment
	outputs     string
}

func (n noop) Port(_ context.Context, job protocol.Job, session port.Session) port.Outcome {
	fmt.Fprintln(session.Log(), "nothing to do for", job.ID)
	recipe := protocol.Recipe{Version: protocol.Version, BuildSystem: "make", Steps: []protocol.Step{{Phase: protocol.PhaseBuild, Command: "make"}}}
	return port.Outcome{Outputs: n.outputs, Result: protocol.Result{
		Status: protocol.StatusPass, Recipe: &recipe, Environment: n.environment, Verification: &protocol.Verification{Status: protocol.Verified},
	}}
}

func (n noop) work(ctx context.Context, conn *jetstream.Conn, dir string) error {
	return work(ctx, conn, n, dir)
}

func work(ctx context.Context, conn *jetstream.Conn, build worker.Runner, dir string) error {
	return worker.Run(ctx, worker.Config{
		Conn:   conn,
		Info:   protocol.NodeInfo{Target: protocol.TargetQEMU, Platforms: []protocol.Platform{"debian"}, Slots: 1},
		Runner: build,
		Dir:    filepath.Join(dir, "scratch", conn.Node()),
		Logger: slog.New(slog.DiscardHandler),
	})
}

// pinnedPackages are distinct projects. An archive with a checksum is resolved without being fetched.
func pinnedPackages(count int) []protocol.Package {
	packages := make([]protocol.Package, count)
	for i := range packages {
		name := fmt.Sprintf("package%dx", i)
		packages[i] = protocol.Package{
			Name: name, URL: fmt.Sprintf("https://127.0.0.1/%s/%s-1.0.tar.gz", name, name), SHA256: fmt.Sprintf("%x", sha256.Sum256([]byte(name))),
		}
	}
	return packages
}

// portAll runs packages, and fails unless each was built and passed.
func portAll(ctx context.Context, client *coordinator.Client, packages []protocol.Package) (protocol.Run, error) {
	run, err := client.Submit(ctx, protocol.Submission{RunSettings: protocol.RunSettings{Name: "bench"}, Packages: packages})
	if err == nil {
		run, err = client.Watch(ctx, run.ID, nil)
	}
	if want := (protocol.Tally{Total: len(packages), Passed: len(packages)}); err == nil && run.Tally != want {
		err = fmt.Errorf("not every job was built and passed: %+v", run.Tally)
	}
	return run, err
}
