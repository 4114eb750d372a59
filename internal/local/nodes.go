package local

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/gofrs/flock"

	agentnode "github.com/portyard/portyard/agent-node"
	boardnode "github.com/portyard/portyard/board-node"
	"github.com/portyard/portyard/internal/base/wait"
	"github.com/portyard/portyard/internal/home"
	"github.com/portyard/portyard/jetstream"
	"github.com/portyard/portyard/protocol"
)

// Nodes describes the nodes that Work may start.
type Nodes struct {
	// Agent is the QEMU node. Its Slots apply to the board too.
	Agent agentnode.Config
	// Board is called only if the run has native jobs left.
	Board func() (boardnode.Config, error)
}

type runFunc func(ctx context.Context, conn *jetstream.Conn) error

// forTarget returns the node that builds a run's jobs for a target, and the name that it prefers.
func (n Nodes) forTarget(target protocol.Target, run string) (runFunc, string, error) {
	if target == protocol.TargetNative {
		board, err := n.Board()
		return func(ctx context.Context, conn *jetstream.Conn) error {
			board.Conn, board.Run, board.Slots = conn, run, n.Agent.Slots
			return boardnode.Run(ctx, board)
		}, board.Name, err
	}
	return func(ctx context.Context, conn *jetstream.Conn) error {
		n.Agent.Conn, n.Agent.Run = conn, run
		return agentnode.Run(ctx, n.Agent)
	}, "local", nil
}

// Work starts the nodes of an attached run, one for each target that has jobs left. The context
// that it returns ends with ctx, or with a node's failure as its cause.
func (f *Fleet) Work(ctx context.Context, run protocol.Run, own Nodes) (context.Context, error) {
	if !run.Attached || !f.Embedded || run.Ended() {
		return ctx, nil
	}
	jobs, err := f.Client.Jobs(ctx, run.ID)
	if err != nil {
		return ctx, err
	}
	if f.Joined {
		slog.Info("Another portyard process has this state home open, so this run joins it.")
	}
	ctx, fail := context.WithCancelCause(ctx)
	working, stop := context.WithCancel(ctx)
	var nodes sync.WaitGroup
	f.stopNodes = func() {
		stop()
		nodes.Wait()
	}
	f.closers = append(f.closers, func() { fail(nil) })
	for _, target := range []protocol.Target{protocol.TargetQEMU, protocol.TargetNative} {
		needsIt := func(job protocol.JobRecord) bool {
			return (job.Target == target || job.Lane().Target == target) && job.State != protocol.JobDone
		}
		if !slices.ContainsFunc(jobs, needsIt) {
			continue
		}
		node, name, err := own.forTarget(target, run.ID)
		if err != nil {
			return ctx, err
		}
		name, lock, err := reserveName(f.cfg.Home, name)
		if err != nil {
			return ctx, err
		}
		nodes.Go(func() {
			defer lock.Close()
			if err := f.runNode(working, name, node); err != nil && working.Err() == nil {
				fail(err)
			}
		})
	}
	return ctx, nil
}

func (f *Fleet) runNode(ctx context.Context, name string, node runFunc) error {
	for {
		// The socket is missing only while another process takes the home over.
		if conn, err := f.dialHome(ctx, name); err == nil {
			defer conn.Close()
			return node(ctx, conn)
		}
		if !wait.For(ctx, homePollInterval) {
			return nil
		}
	}
}

// reserveName takes the first of name, name-2, name-3... that no live process of this home has. A
// killed command's name is thus used again, and the new node removes the containers that it left.
func reserveName(state home.Home, name string) (string, *flock.Flock, error) {
	if err := protocol.CheckName("node", name); err != nil {
		return "", nil, err
	}
	dir := filepath.Join(state.Runtime(), "nodes")
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", nil, err
	}
	for candidate, number := name, 2; ; candidate, number = fmt.Sprintf("%.58s-%d", name, number), number+1 {
		lock := flock.New(filepath.Join(dir, candidate+".lock"))
		if locked, err := lock.TryLock(); locked || err != nil {
			return candidate, lock, err
		}
	}
}
