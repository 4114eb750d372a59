package fleettest

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/portyard/portyard/internal/port"
	"github.com/portyard/portyard/internal/worker"
	"github.com/portyard/portyard/jetstream"
	"github.com/portyard/portyard/protocol"
)

// Script stands where the port would.
type Script func(ctx context.Context, job protocol.Job, session port.Session) port.Outcome

// Port runs the script.
func (s Script) Port(ctx context.Context, job protocol.Job, session port.Session) port.Outcome {
	return s(ctx, job, session)
}

// Pass is the script of a verified port, with a log and outputs.
func Pass(_ context.Context, job protocol.Job, session port.Session) port.Outcome {
	fmt.Fprintf(session.Log(), "built %s\n", job.Package.Name)
	outputs := filepath.Join(session.Dir(), "outputs")
	if err := os.WriteFile(outputs, []byte("outputs of "+job.Source.Revision), 0o644); err != nil {
		return Failure(protocol.CauseInternal)
	}
	recipe := protocol.Recipe{Version: protocol.Version, Steps: []protocol.Step{{Phase: protocol.PhaseBuild, Command: "make " + job.Package.Name}}}
	return port.Outcome{Outputs: outputs, Result: protocol.Result{
		Status: protocol.StatusPass, Recipe: &recipe, Verification: &protocol.Verification{Status: protocol.Verified},
	}}
}

// Failure is the outcome of a port that failed.
func Failure(cause protocol.Cause) port.Outcome {
	failure := protocol.Failure{Cause: cause, Message: "scripted " + string(cause)}
	return port.Outcome{Result: protocol.Result{Status: protocol.StatusFail, Cause: cause, Failure: &failure}}
}

// Fail is the script of a port that fails.
func Fail(cause protocol.Cause) Script {
	return func(context.Context, protocol.Job, port.Session) port.Outcome { return Failure(cause) }
}

// Hang is the script of a port that logs a line, and lasts until it is stopped.
func Hang(ctx context.Context, job protocol.Job, session port.Session) port.Outcome {
	fmt.Fprintf(session.Log(), "building %s\n", job.Package.Name)
	<-ctx.Done()
	return port.Outcome{Result: protocol.Result{Status: protocol.StatusSkipped, Cause: protocol.CauseCancelled}}
}

// Node is a real worker around a script.
type Node struct {
	Conn  *jetstream.Conn
	Slots *worker.Slots

	script Script
	cancel context.CancelFunc
	ended  chan struct{}
	err    error

	mu    sync.Mutex
	jobs  []protocol.Job
	image string
}

// Node starts a node: by default one slot, for debian on qemu.
func (f *Fleet) Node(info protocol.NodeInfo, script Script) *Node {
	f.t.Helper()
	return f.NodeWithGrace(info, 0, script)
}

// NodeWithGrace starts a node whose jobs may go on for a while after Stop.
func (f *Fleet) NodeWithGrace(info protocol.NodeInfo, grace time.Duration, script Script) *Node {
	f.t.Helper()
	info.Target = cmp.Or(info.Target, protocol.TargetQEMU)
	if info.Platforms == nil {
		info.Platforms = []protocol.Platform{"debian"}
	}
	ctx, cancel := context.WithCancel(f.Ctx)
	n := &Node{Conn: f.Dial(cmp.Or(info.Name, "node")), Slots: worker.NewSlots(info.Slots),
		script: script, cancel: cancel, ended: make(chan struct{}), image: "first"}
	config := worker.Config{
		Conn: n.Conn, Info: info, Runner: Script(n.port), Slots: n.Slots, Dir: f.t.TempDir(), Grace: grace, Logger: slog.New(slog.DiscardHandler),
		Vitals: f.Vitals,
		Environment: func(context.Context, protocol.EnvironmentQuery) (protocol.Environment, error) {
			return n.environment(), nil
		},
	}
	go func() {
		defer close(n.ended)
		n.err = worker.Run(ctx, config)
	}()
	f.t.Cleanup(n.Kill)
	return n
}

func (n *Node) port(ctx context.Context, job protocol.Job, session port.Session) port.Outcome {
	n.mu.Lock()
	n.jobs = append(n.jobs, job)
	n.mu.Unlock()
	outcome := n.script(ctx, job, session)
	if outcome.Result.Environment.Layers == nil {
		outcome.Result.Environment = n.environment()
	}
	return outcome
}

func (n *Node) environment() protocol.Environment {
	n.mu.Lock()
	defer n.mu.Unlock()
	return protocol.Environment{Layers: map[string]string{"base": n.image}, Packages: map[string]string{"libz-dev": "1.3"}}
}

// UpdateImage changes the environment that the node builds with.
func (n *Node) UpdateImage(version string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.image = version
}

// Jobs returns the jobs that the node has started, in order.
func (n *Node) Jobs() []protocol.Job {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Clone(n.jobs)
}

// Built returns the names of their packages.
func (n *Node) Built() []string {
	var names []string
	for _, job := range n.Jobs() {
		names = append(names, job.Package.Name)
	}
	return names
}

// Stop ends the node as SIGTERM does.
func (n *Node) Stop() error {
	n.cancel()
	return n.Wait()
}

// Wait returns the error with which the node ends.
func (n *Node) Wait() error {
	<-n.ended
	return n.err
}

// Kill ends the node without a word to the coordinator.
func (n *Node) Kill() {
	n.Conn.Close()
	n.cancel()
	<-n.ended
}
