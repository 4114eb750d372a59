package systemtest

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/portyard/portyard/internal/testing/testbed"
	"github.com/portyard/portyard/protocol"
)

func (f *farm) nodeState(t *testing.T, name string) protocol.NodeState {
	nodes, _ := f.client.Nodes(t.Context())
	for _, n := range nodes {
		if n.Name == name {
			return n.State
		}
	}
	return ""
}

func TestNodeEnrolsDrainsAndIsRevoked(t *testing.T) {
	testbed.NeedContainers(t)
	t.Parallel()
	enroller, health := filepath.Join(t.TempDir(), "enroller.json"), freeAddress(t)
	f := newFarm(t, "--enroller-file", enroller, "--log-format", "json")
	f.start(t)
	n := newProcess(t, "scaled", "portyard", "agent-node", "--credentials", enroller, "--name", "scaled", "--http", health)
	n.start(t)
	becomes := func(state protocol.NodeState) {
		eventually(t, "the node to be "+string(state), func() bool { return f.nodeState(t, "scaled") == state })
	}
	becomes(protocol.NodeReady)
	if code, body := get(health, "/healthz"); code != http.StatusOK {
		t.Errorf("the node's health: %d %s", code, body)
	}
	if _, metrics := get(f.http, "/metrics"); !strings.Contains(metrics, `portyard_nodes{state="ready"} 1`) {
		t.Errorf("the metrics lack the node:\n%s", metrics)
	}
	if _, stderr := cli(t, f.env, 2, "runs", "--credentials", enroller); !strings.Contains(stderr, "--role operator") {
		t.Error(stderr)
	}
	cli(t, f.env, 0, "node", "drain", "scaled", "--wait")
	if table, _ := cli(t, f.env, 0, "nodes"); !strings.Contains(table, "draining") {
		t.Error(table)
	}
	cli(t, f.env, 0, "node", "drain", "scaled", "--undo")
	becomes(protocol.NodeReady)

	cli(t, f.env, 0, "node", "remove", "scaled")
	for range 2 {
		if code := n.exitCode(t); code != 2 || !strings.Contains(n.log(), "revoked") {
			t.Fatalf("a removed node exited with %d", code)
		}
		n.start(t)
	}
	if state := f.nodeState(t, "scaled"); state != "" {
		t.Errorf("a removed node is %s", state)
	}
	f.coordinator.signal(syscall.SIGTERM)
	if code := f.coordinator.exitCode(t); code != 0 || !strings.Contains(f.coordinator.log(), `"msg":"member removed"`) {
		t.Errorf("the coordinator exited with %d", code)
	}
}

func TestFleetComesBackFromABackup(t *testing.T) {
	t.Parallel()
	f := newFarm(t)
	f.start(t)
	f.addNodes(t, 1, true)
	// With a single source, run would unpack the outputs, which a scripted node's are not fit for.
	run := []string{"run", testbed.Tree(t, map[string]string{"a.c": "int a;"}), testbed.Tree(t, map[string]string{"b.c": "int b;"})}
	backup := filepath.Join(t.TempDir(), "backup")
	var before, after runDocument
	f.cliJSON(t, 0, &before, run...)
	cli(t, f.env, 0, "schedule", "add", "nightly", "--cron", "0 2 29 2 *", "--list", "smoke")
	cli(t, f.coordinator.env, 0, "backup", backup, "--no-outputs")
	cli(t, f.coordinator.env, 2, "backup", backup)
	f.coordinator.kill()
	if _, stderr := cli(t, f.coordinator.env, 1, "restore", backup); !strings.Contains(stderr, "already holds") {
		t.Error(stderr)
	}

	check(t, os.RemoveAll(f.coordinator.home()))
	cli(t, f.coordinator.env, 0, "restore", backup)
	f.coordinator.start(t)
	eventually(t, "the coordinator", f.healthy)
	// The node never stopped, and its join file still works.
	f.awaitIdleNodes(t)
	if f.cliJSON(t, 0, &after, run...); !after.Results[0].Cached {
		t.Error("the recipe cache was lost")
	}
	if table, _ := cli(t, f.env, 0, "schedule", "list"); !strings.Contains(table, "nightly") {
		t.Error("the schedule was lost")
	}
	if log, _ := cli(t, f.env, 0, "logs", before.Run, before.Results[0].Name); !strings.Contains(log, "building") {
		t.Error("the log was lost")
	}
}

func TestServicesRefuseUnsafeOrMistakenSettings(t *testing.T) {
	t.Parallel()
	env, listen := []string{"PORTYARD_HOME=" + t.TempDir()}, freeAddress(t)
	for want, args := range map[string][]string{
		"loopback address":   {"coordinator", "--listen", listen, "--http", ":0"},
		"external cluster":   {"coordinator", "--listen", listen, "--replicas", "3"},
		"needs TLS":          {"coordinator", "--init", "--nats", "nats://nats.invalid:4222"},
		"with its unit":      {"prune", "--store-size", "500"},
		"not a join file":    {"agent-node", "--credentials", os.DevNull},
		"needs a board":      {"retry", "--target", "native"},
		"not a valid name":   {"node", "add", "a.b"},
		"never comes":        {"schedule", "add", "n", "--cron", "0 0 31 4 *", "--list", "smoke"},
		"is not a time zone": {"schedule", "add", "n", "--cron", "@daily", "--list", "smoke", "--timezone", "Berlin"},
	} {
		if _, stderr := cli(t, env, 2, args...); !strings.Contains(stderr, want) {
			t.Errorf("%v: %s", args, stderr)
		}
	}
}
