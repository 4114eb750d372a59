package boardnode

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/portyard/portyard/coordinator"
	"github.com/portyard/portyard/internal/home"
	"github.com/portyard/portyard/internal/sandbox"
	"github.com/portyard/portyard/internal/sandbox/machine"
	"github.com/portyard/portyard/internal/sandbox/platform"
	"github.com/portyard/portyard/internal/testing/fleettest"
	"github.com/portyard/portyard/internal/testing/testbed"
	"github.com/portyard/portyard/internal/testing/testbed/sshd"
	"github.com/portyard/portyard/protocol"
)

// drivenBoard is this machine behind a real sshd, with its emulator ready.
func drivenBoard(t *testing.T) (*sshd.Server, Config) {
	box, err := testbed.Sandboxes(t).Open(t.Context(), sandbox.Spec{Platform: platform.Default, Dir: t.TempDir()})
	check(t, err)
	check(t, box.Close())
	server := sshd.Start(t)
	remote := remoteOf(server)
	cfg := Config{Home: home.Home{Root: t.TempDir()}, Name: "driven", SSH: &remote, AllowEmulated: true, Slots: 1}
	check(t, cfg.Home.Create())
	return server, cfg
}

func startNode(t *testing.T, fleet *fleettest.Fleet, cfg Config) (stop func()) {
	cfg.Conn = fleet.Dial(cfg.Name)
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		if err := Run(ctx, cfg); err != nil {
			t.Error(err)
		}
	}()
	stop = func() {
		cancel()
		<-ended
	}
	t.Cleanup(stop)
	return stop
}

var onBoard = protocol.RunSettings{Name: "board", Targets: []protocol.Target{protocol.TargetNative}, Options: protocol.Options{NoLLM: true, NoTests: true}}

// gatedPackage builds once the file "go" is in its tree, which only the test can put there.
func gatedPackage(t *testing.T) protocol.Package {
	return protocol.Package{Name: "gated", Expect: []string{"hello"}, URL: testbed.Tree(t, map[string]string{
		"Makefile": "hello: hello.c\n\ttouch waiting; until [ -e go ]; do sleep 0.2; done\n\t$(CC) -o hello hello.c\n",
		"hello.c":  "int main(void) { return 0; }\n",
	})}
}

// awaitGate returns the board's copy of the tree once a build waits in it.
func awaitGate(t *testing.T, server *sshd.Server) (tree string) {
	eventually(t, "the build is under way", func() bool {
		found, _ := filepath.Glob(filepath.Join(server.WorkDir, "links/*/mirrors/*/repos/gated/waiting"))
		if len(found) > 0 {
			tree = filepath.Dir(found[0])
		}
		return tree != ""
	})
	return tree
}

func wantClean(t *testing.T, server *sshd.Server, cfg Config) {
	eventually(t, "the board has no files or containers of the node's", func() bool {
		links, err := os.ReadDir(filepath.Join(server.WorkDir, "links"))
		containers, listErr := exec.Command("podman", "ps", "--all", "--quiet", "--filter", "label=portyard.home="+cfg.Home.Root).Output()
		return err == nil && listErr == nil && len(links)+len(containers) == 0
	})
}

func TestCutLinkRequeuesThePortWhichThenPasses(t *testing.T) {
	t.Parallel()
	server, cfg := drivenBoard(t)
	fleet := fleettest.Start(t, coordinator.Config{Backoff: time.Millisecond, Lease: time.Minute})
	stop := startNode(t, fleet, cfg)
	run := fleet.Submit(onBoard, gatedPackage(t))

	awaitGate(t, server)
	server.SetDown(true)
	fleet.AwaitJob(run, func(job protocol.JobRecord) bool { return len(job.Earlier) > 0 })
	fleet.AwaitNode(cfg.Name, protocol.NodeAbsent)
	wantClean(t, server, cfg)

	server.SetDown(false)
	write(t, filepath.Join(awaitGate(t, server), "go"), "")
	job := fleet.Finish(run)[0]
	if job.Status != protocol.StatusPass || !job.EmulatedBoard || job.Target != protocol.TargetNative || job.Earlier[0].Cause != protocol.CauseNodeLost {
		t.Fatalf("got %+v", job)
	}
	stop()
	wantClean(t, server, cfg)
}

func TestNodeStaysAwayFromAChangedHostKey(t *testing.T) {
	t.Parallel()
	server, cfg := drivenBoard(t)
	fleet := fleettest.Start(t, coordinator.Config{Lease: time.Minute})
	startNode(t, fleet, cfg)
	fleet.AwaitNode(cfg.Name, protocol.NodeReady)
	server.ChangeHostKey()
	server.Cut()
	eventually(t, "the fleet is told why", func() bool {
		return strings.Contains(fleet.AwaitNode(cfg.Name, protocol.NodeAbsent).Reason, "has changed")
	})
	cfg.Conn = fleet.Dial("another")
	wantError(t, Run(t.Context(), cfg), "has changed")
}

func TestProbeOverSSH(t *testing.T) {
	t.Parallel()
	server, cfg := drivenBoard(t)
	spec := sandbox.Spec{Platform: platform.Default}
	profile, err := Probe(t.Context(), cfg, spec)
	check(t, err)
	here, err := machine.Read(t.Context(), machine.LocalShell)
	check(t, err)
	emulated := here.Emulation() != ""
	if profile.Kind != protocol.TargetNative || profile.EmulatedBoard != emulated || !profile.Has("c", "d") || profile.MatchingCPU == "" {
		t.Errorf("got\n%s", machine.Describe(profile))
	}
	wantClean(t, server, cfg)
	if cfg.AllowEmulated = false; emulated {
		_, err = Probe(t.Context(), cfg, spec)
		wantError(t, err, "--allow-emulated")
	}
}
