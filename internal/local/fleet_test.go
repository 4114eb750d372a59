package local

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/portyard/portyard/internal/home"
	"github.com/portyard/portyard/internal/port"
	"github.com/portyard/portyard/internal/testing/fleettest"
	"github.com/portyard/portyard/internal/worker"
	"github.com/portyard/portyard/protocol"
)

func openHomeFleet(ctx context.Context, t *testing.T, state home.Home) *Fleet {
	t.Helper()
	f, err := Open(ctx, Config{Home: state, Logger: slog.New(slog.DiscardHandler), Say: t.Logf})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(f.Close)
	return f
}

func TestASecondCommandJoinsABusyHomeAndOutlivesItsOwner(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	state := home.Home{Root: t.TempDir()}
	owner, second := openHomeFleet(ctx, t, state), openHomeFleet(ctx, t, state)
	var node sync.WaitGroup
	defer node.Wait()
	defer cancel()
	if owner.Joined || !second.Joined {
		t.Fatalf("joined: the first %v, the second %v", owner.Joined, second.Joined)
	}
	source := t.TempDir()
	if err := os.WriteFile(filepath.Join(source, "main.c"), nil, 0o644); err != nil {
		t.Fatal(err)
	}
	packages := []protocol.Package{{Name: "a", URL: source}, {Name: "b", URL: source}}
	run, err := second.Client.Submit(ctx, protocol.Submission{RunSettings: protocol.RunSettings{Attached: true}, Packages: packages})
	if err != nil {
		t.Fatal(err)
	}
	conn, err := second.dialHome(ctx, "local")
	if err != nil {
		t.Fatal(err)
	}
	config := worker.Config{
		Conn: conn, Dir: t.TempDir(),
		Info: protocol.NodeInfo{Target: protocol.TargetQEMU, Platforms: []protocol.Platform{"debian"}, Run: run.ID},
		// The owner exits in the middle of the first build.
		Runner: fleettest.Script(func(ctx context.Context, job protocol.Job, session port.Session) port.Outcome {
			owner.Close()
			return fleettest.Pass(ctx, job, session)
		}),
	}
	node.Go(func() {
		defer conn.Close()
		if err := worker.Run(ctx, config); err != nil {
			t.Error(err)
		}
	})
	if _, err := second.Client.Watch(ctx, run.ID, nil); err != nil {
		t.Fatal(err)
	}
	jobs, err := second.Client.Jobs(ctx, run.ID)
	if err != nil {
		t.Fatal(err)
	}
	for _, job := range jobs {
		if job.Status != protocol.StatusPass || len(job.Earlier) > 0 {
			t.Errorf("%s: %s %s, after %d other tries", job.Name, job.Status, job.Message, len(job.Earlier))
		}
	}
}

func TestCommandsOfOneHomeGetDifferentNodeNames(t *testing.T) {
	state := home.Home{Root: t.TempDir()}
	reserve := func(want string) func() error {
		name, lock, err := reserveName(state, "local")
		if name != want || err != nil {
			t.Fatalf("got %q and %v, want %q", name, err, want)
		}
		t.Cleanup(func() { _ = lock.Close() })
		return lock.Close
	}
	release := reserve("local")
	reserve("local-2")
	_ = release()
	reserve("local")
}
