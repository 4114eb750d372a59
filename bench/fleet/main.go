// Command fleet measures the coordinator with jobs that build nothing. The server, TLS, keys,
// staging and commits are real, and every write is synced.
//
//	fleet throughput [-jobs 1000,10000] [-nodes 200]
//	fleet large [-bytes 2147483648]
//	fleet unchanged -portyard PATH [-packages 700]
package main

import (
	"bufio"
	"context"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime/pprof"
	"strings"
	"syscall"

	"github.com/portyard/portyard/coordinator"
	"github.com/portyard/portyard/internal/port"
	"github.com/portyard/portyard/internal/source"
	"github.com/portyard/portyard/internal/worker"
	"github.com/portyard/portyard/jetstream"
	"github.com/portyard/portyard/protocol"
)

// A measure runs in a folder of its own. Those named child-* are the other processes of a measure.
var measures = map[string]func(ctx context.Context, dir string) error{
	"throughput":        measureThroughput,
	"large":             measureLargeResult,
	"unchanged":         measureUnchanged,
	"child-coordinator": serveCoordinator,
	"child-server":      serveBare,
	"child-node":        serveLargeNode,
}

var (
	jobCounts    = flag.String("jobs", "1000,10000", "the sizes of run to time")
	nodeCount    = flag.Int("nodes", 200, "node connections")
	resultBytes  = flag.Int64("bytes", 2<<30, "the size of the large result")
	packageCount = flag.Int("packages", 700, "unchanged packages")
	portyardPath = flag.String("portyard", "./portyard", "the binary that answers status and runs the unchanged packages")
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
		return errors.New("name a measure: throughput, large or unchanged")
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

// child is this program in another role, so that its memory can be told apart.
type child struct{ cmd *exec.Cmd }

// startChild waits for the line that a child prints once it is ready.
func startChild(role, dir string) (*child, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	c := &child{cmd: exec.Command(self, role, "-dir", dir, "-profile", *profileDir)}
	c.cmd.Stderr = os.Stderr
	output, err := c.cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := c.cmd.Start(); err != nil {
		return nil, err
	}
	if _, err := bufio.NewReader(output).ReadString('\n'); err != nil {
		c.stop()
		return nil, fmt.Errorf("%s did not start: %w", role, err)
	}
	return c, nil
}

func (c *child) stop() {
	_ = c.cmd.Process.Signal(syscall.SIGTERM)
	_ = c.cmd.Wait() // It has said what went wrong.
}

// memory returns a process's resident megabytes, now and at their peak.
func memory(pid int) (now, peak int) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	for line := range strings.Lines(string(status)) {
		_, _ = fmt.Sscanf(line, "VmRSS: %d", &now)
		_, _ = fmt.Sscanf(line, "VmHWM: %d", &peak)
	}
	return now * 1024 / 1e6, peak * 1024 / 1e6
}

// issue gives each member a join file in dir.
func issue(dir string, role jetstream.Role, names ...string) error {
	authority, err := jetstream.OpenAuthority(filepath.Join(dir, "credentials"))
	if err != nil {
		return err
	}
	for _, name := range names {
		file, err := authority.Issue(role, name)
		if err == nil {
			err = file.Write(filepath.Join(dir, name+".json"))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func dial(ctx context.Context, dir, name string) (*jetstream.Conn, error) {
	url, urlErr := os.ReadFile(filepath.Join(dir, "url"))
	file, fileErr := jetstream.ReadJoinFile(filepath.Join(dir, name+".json"))
	if err := errors.Join(urlErr, fileErr); err != nil {
		return nil, err
	}
	config, err := file.DialConfig(string(url))
	if err != nil {
		return nil, err
	}
	return jetstream.Dial(ctx, config)
}

// fleet is a coordinator in a process of its own, and a person's client of it.
type fleet struct {
	service *child
	conn    *jetstream.Conn
	client  *coordinator.Client
}

// startFleet also issues the join files of the named nodes.
func startFleet(ctx context.Context, dir string, nodes ...string) (*fleet, error) {
	if err := errors.Join(issue(dir, jetstream.RoleNode, nodes...), issue(dir, jetstream.RoleOperator, "person")); err != nil {
		return nil, err
	}
	service, err := startChild("child-coordinator", dir)
	if err != nil {
		return nil, err
	}
	conn, err := dial(ctx, dir, "person")
	if err != nil {
		service.stop()
		return nil, err
	}
	return &fleet{service, conn, coordinator.NewClient(conn, source.Config{})}, nil
}

func (f *fleet) stop() {
	f.conn.Close()
	f.service.stop()
}

func serveCoordinator(ctx context.Context, dir string) error {
	authority, err := jetstream.OpenAuthority(filepath.Join(dir, "credentials"))
	if err != nil {
		return err
	}
	server, err := jetstream.StartSecureServer(ctx, jetstream.ServerConfig{Dir: filepath.Join(dir, "store")}, authority, "127.0.0.1:0")
	if err != nil {
		return err
	}
	defer server.Close()
	return withCoordinator(ctx, server, func(*coordinator.Client) error { return announce(ctx, dir, server) })
}

// announce tells the parent where a server is, and waits to be stopped.
func announce(ctx context.Context, dir string, server *jetstream.Server) error {
	if err := os.WriteFile(filepath.Join(dir, "url"), []byte(server.URL()), 0o600); err != nil {
		return err
	}
	fmt.Println("ready")
	<-ctx.Done()
	return nil
}

func withCoordinator(ctx context.Context, server *jetstream.Server, use func(*coordinator.Client) error) error {
	conn, err := server.Connect(ctx, "")
	if err != nil {
		return err
	}
	defer conn.Close()
	running, err := coordinator.Start(ctx, coordinator.Config{Conn: conn})
	if err != nil {
		return err
	}
	defer running.Close()
	return use(running.Client())
}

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
	return worker.Run(ctx, worker.Config{
		Conn:   conn,
		Info:   protocol.NodeInfo{Target: protocol.TargetQEMU, Platforms: []protocol.Platform{"debian"}, Slots: 1},
		Runner: n,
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
