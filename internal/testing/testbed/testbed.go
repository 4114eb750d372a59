// Package testbed gives tests real sandboxes, source trees and ports.
package testbed

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	agentnode "github.com/portyard/portyard/agent-node"
	"github.com/portyard/portyard/internal/port"
	"github.com/portyard/portyard/internal/port/llm"
	"github.com/portyard/portyard/internal/sandbox"
	"github.com/portyard/portyard/internal/sandbox/platform"
	"github.com/portyard/portyard/internal/source"
	"github.com/portyard/portyard/protocol"
)

// NeedContainers skips the test under -short.
func NeedContainers(t testing.TB) {
	t.Helper()
	if testing.Short() {
		t.Skip("needs real containers")
	}
}

// Sandboxes returns riscv64 sandboxes with the host-speed layer, in a state home of the test's own.
func Sandboxes(t testing.TB) *sandbox.Pool {
	t.Helper()
	NeedContainers(t)
	pool, err := agentnode.Sandboxes(context.WithoutCancel(t.Context()), agentnode.Config{Home: t.TempDir(), Name: "test", Slots: 1})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { pool.Close() })
	return pool
}

// Tree writes files into a new folder. Those that start with #! are executable.
func Tree(t testing.TB, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range files {
		path, mode := filepath.Join(dir, name), os.FileMode(0o644)
		if strings.HasPrefix(text, "#!") {
			mode = 0o755
		}
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), mode); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

// Port is one port of a source in a real sandbox, with no fleet around it. It is its own
// port.Session, and keeps what the port tells it.
type Port struct {
	// Job and Config may be changed before Run. Package tests are off, and there is no LLM.
	Job    protocol.Job
	Config port.Config
	// StoredFixes stands for the fleet's memory.
	StoredFixes []protocol.Fix

	Text        bytes.Buffer
	Events      []protocol.Event
	Checkpoints []protocol.Checkpoint

	t        testing.TB
	dir      string
	resolver *source.Resolver
	resolved source.Resolved
	spent    protocol.Usage
}

// NewPort prepares a port of any source, such as a folder from Tree, under the name "fixture".
func NewPort(t testing.TB, url string) *Port {
	t.Helper()
	pool := Sandboxes(t)
	pkg := protocol.Package{Name: "fixture", URL: url}
	sources := source.ConfigFromEnv()
	resolver := source.NewResolver(sources)
	resolved, err := resolver.Resolve(t.Context(), pkg)
	if err != nil {
		t.Fatal(err)
	}
	p := &Port{
		Job: protocol.Job{
			Version: protocol.Version, ID: "test", Package: pkg, Source: resolved.Source,
			Platform: platform.Default, Target: protocol.TargetQEMU, Options: protocol.Options{NoTests: true},
		},
		Config: port.Config{Sandboxes: pool, Sources: sources, Node: "test", Target: protocol.TargetQEMU, LLM: llm.New(llm.Config{})},
		t:      t, resolver: resolver, resolved: resolved,
	}
	if resolved.LocalPath != "" {
		p.Job.Source.Object = &protocol.Object{Name: "source"}
		p.Config.Sources.CacheDir = t.TempDir()
	}
	return p
}

// Porter returns a porter for Config, and gives the session an empty folder.
func (p *Port) Porter() *port.Porter {
	p.t.Helper()
	p.dir = p.t.TempDir()
	return port.New(p.Config)
}

// Run ports the job. The log is printed if the test fails.
func (p *Port) Run() port.Outcome {
	p.t.Helper()
	p.t.Cleanup(func() {
		if p.t.Failed() {
			p.t.Logf("the port's log ends:\n%s", p.Text.Bytes()[max(0, p.Text.Len()-6000):])
		}
	})
	return p.RunIn(p.t.Context(), p)
}

// RunIn ports the job in a session that wraps p.
func (p *Port) RunIn(ctx context.Context, session port.Session) port.Outcome {
	p.t.Helper()
	outcome := p.Porter().Port(ctx, p.Job, session)
	outcome.AwaitCleanup()
	return outcome
}

// Dir implements port.Session.
func (p *Port) Dir() string { return p.dir }

// Log implements port.Session.
func (p *Port) Log() io.Writer { return &p.Text }

// Event implements port.Session.
func (p *Port) Event(event protocol.Event) { p.Events = append(p.Events, event) }

// Download implements port.Session.
func (p *Port) Download(ctx context.Context, _ protocol.Object, path string) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	return errors.Join(p.resolver.Pack(ctx, p.resolved, file), file.Close())
}

// Checkpoint implements port.Session.
func (p *Port) Checkpoint(_ context.Context, checkpoint protocol.Checkpoint) error {
	p.Checkpoints = append(p.Checkpoints, checkpoint)
	return nil
}

// Fixes implements port.Session.
func (p *Port) Fixes(_ context.Context, role string) ([]protocol.Fix, error) {
	return slices.DeleteFunc(slices.Clone(p.StoredFixes), func(fix protocol.Fix) bool { return fix.Role != role }), nil
}

// Spend implements port.Session.
func (p *Port) Spend(_ context.Context, usage protocol.Usage) (protocol.Usage, error) {
	p.spent = p.spent.Plus(usage)
	return p.spent, nil
}
