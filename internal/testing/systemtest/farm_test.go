package systemtest

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/portyard/portyard/coordinator"
	"github.com/portyard/portyard/internal/source"
	"github.com/portyard/portyard/jetstream"
	"github.com/portyard/portyard/protocol"
)

const (
	lease = 4 * time.Second
	// A farm's small disk, and the part of it that is kept for records.
	diskSize    = "size=192m"
	diskReserve = "16MiB"
)

// farm is a coordinator and its nodes, each a process, with TLS and a key for each.
type farm struct {
	coordinator *process
	listen      string
	http        string
	nodes       []*node
	// standby is a second coordinator, which a test may start in the place of the first.
	standby     *process
	standbyHTTP string
	// servers is the external cluster, if any.
	servers []*clusterServer
	client  *coordinator.Client
	// env makes a command an operator's, from a home of its own.
	env []string
}

type node struct {
	*process
	link *link
}

type clusterServer struct {
	*process
	monitor string
}

func newFarm(t *testing.T, flags ...string) *farm {
	t.Helper()
	f := &farm{listen: freeAddress(t), http: freeAddress(t)}
	f.coordinator = newProcess(t, "coordinator", "portyard",
		append([]string{"coordinator", "--listen", f.listen, "--http", f.http, "--lease", lease.String(), "--reserve", diskReserve}, flags...)...)
	f.env = []string{"PORTYARD_HOME=" + t.TempDir(), "PORTYARD_CREDENTIALS=" + f.credentials(jetstream.OperatorFile)}
	return f
}

func (f *farm) credentials(name string) string {
	return filepath.Join(f.coordinator.home(), "credentials", name)
}

// mountSmallDisk puts the coordinator's home on a file system that a test can fill.
func (f *farm) mountSmallDisk(t *testing.T) bool {
	t.Helper()
	check(t, os.Mkdir(f.coordinator.home(), 0o700))
	if syscall.Mount("tmpfs", f.coordinator.home(), "tmpfs", 0, diskSize) != nil {
		return false
	}
	t.Cleanup(func() { check(t, syscall.Unmount(f.coordinator.home(), syscall.MNT_DETACH)) })
	return true
}

func (f *farm) start(t *testing.T) {
	t.Helper()
	f.coordinator.start(t)
	eventually(t, "the coordinator to be healthy", f.healthy)
	file, err := jetstream.ReadJoinFile(f.credentials(jetstream.OperatorFile))
	check(t, err)
	config, err := file.DialConfig("")
	check(t, err)
	conn, err := jetstream.Dial(t.Context(), config)
	check(t, err)
	t.Cleanup(conn.Close)
	f.client = coordinator.NewClient(conn, source.Config{CacheDir: t.TempDir()})
}

func get(address, path string) (int, string) {
	response, err := (&http.Client{Timeout: 10 * time.Second}).Get("http://" + address + path)
	if err != nil {
		return 0, err.Error()
	}
	defer func() { _ = response.Body.Close() }()
	body, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(body)
}

func (f *farm) healthy() bool {
	code, _ := get(f.http, "/healthz")
	return code == http.StatusOK
}

// addNodes starts agent nodes, or with scripted ones that need no container.
func (f *farm) addNodes(t *testing.T, count int, scripted bool) {
	t.Helper()
	for range count {
		name := fmt.Sprintf("node%d", len(f.nodes)+1)
		n := &node{process: newProcess(t, name, "portyard")}
		file, server := filepath.Join(n.dir, "join.json"), ""
		cli(t, f.env, 0, "node", "add", name, "--output", file)
		if f.servers == nil {
			n.link = newLink(t, f.listen)
			server = "tls://" + n.link.address
		}
		n.args = []string{"agent-node", "--credentials", file, "--server", server, "--slots", "1", "--platform", "debian"}
		if scripted {
			n.program, n.args = "peer", []string{"node", file, server, n.home()}
		}
		f.nodes = append(f.nodes, n)
	}
	f.reloadCluster(t)
	for _, n := range f.nodes[len(f.nodes)-count:] {
		n.start(t)
	}
	f.awaitIdleNodes(t)
}

func (f *farm) awaitIdleNodes(t testing.TB) {
	t.Helper()
	eventually(t, "every node to be ready", func() bool {
		nodes, err := f.client.Nodes(t.Context())
		for _, n := range nodes {
			// A node that the faults strike five times in a row is rightly quarantined.
			if n.State == protocol.NodeQuarantined {
				t.Logf("lifting the quarantine of %s: %v", n.Name, f.client.Drain(t.Context(), n.Name, false))
			}
		}
		return err == nil && len(nodes) == len(f.nodes) &&
			!slices.ContainsFunc(nodes, func(n protocol.Node) bool { return n.State != protocol.NodeReady || len(n.Jobs) > 0 })
	})
}

// startCluster starts three stock servers, configured as the operator's guide says.
func (f *farm) startCluster(t *testing.T) {
	t.Helper()
	var clients, routes []string
	for range 3 {
		clients, routes = append(clients, freeAddress(t)), append(routes, freeAddress(t))
	}
	f.coordinator.args = append(f.coordinator.args, "--nats", "tls://"+strings.Join(clients, ",tls://"), "--replicas", "3")
	cli(t, f.coordinator.env, 0, append(slices.Clone(f.coordinator.args), "--init")...)
	for i := range clients {
		config := f.credentials(fmt.Sprintf("nats/server%d.conf", i))
		s := &clusterServer{newProcess(t, fmt.Sprintf("nats%d", i), "peer", "nats", config), freeAddress(t)}
		check(t, os.WriteFile(config, fmt.Appendf(nil, `
server_name: %s
listen: %q
http: %q
jetstream {store_dir: %q, sync_interval: always}
tls {cert_file: %[5]q, key_file: %[5]q, timeout: 20}
authorization {timeout: 20}
accounts {
  include accounts.conf
}
cluster {name: portyard, listen: %q, routes: ["nats://%s"]}
`, s.name, clients[i], s.monitor, s.home(), f.credentials("nats/server.pem"), routes[i], strings.Join(routes, `", "nats://`)), 0o600))
		s.start(t)
		f.servers = append(f.servers, s)
	}
	f.awaitCluster(t)
}

func (f *farm) awaitCluster(t testing.TB) {
	t.Helper()
	for _, s := range f.servers {
		eventually(t, s.name+" to catch up", func() bool {
			code, _ := get(s.monitor, "/healthz")
			return code == http.StatusOK
		})
	}
}

func (f *farm) reloadCluster(t testing.TB) {
	t.Helper()
	for _, s := range slices.Concat(f.servers, f.servers) {
		before := strings.Count(s.log(), "Reloaded server configuration")
		s.signal(syscall.SIGHUP)
		eventually(t, s.name+" to reload", func() bool { return strings.Count(s.log(), "Reloaded server configuration") > before })
	}
}

// leaderOf returns the server that leads a stream.
func (f *farm) leaderOf(t testing.TB, stream string) (leader *clusterServer) {
	t.Helper()
	eventually(t, "a leader of "+stream, func() bool {
		var info struct {
			Accounts []struct {
				Streams []struct {
					Name    string
					Cluster struct{ Leader string }
				} `json:"stream_detail"`
			} `json:"account_details"`
		}
		_, body := get(f.servers[0].monitor, "/jsz?streams=true")
		_ = json.Unmarshal([]byte(body), &info)
		for _, account := range info.Accounts {
			for _, detail := range account.Streams {
				if at := slices.IndexFunc(f.servers, func(s *clusterServer) bool { return s.name == detail.Cluster.Leader }); at >= 0 && detail.Name == stream {
					leader = f.servers[at]
				}
			}
		}
		return leader != nil
	})
	return leader
}

// cliJSON runs an operator's command, and decodes what it prints.
func (f *farm) cliJSON(t testing.TB, wantCode int, document any, args ...string) {
	t.Helper()
	stdout, _ := cli(t, f.env, wantCode, append(args, "--json")...)
	check(t, json.Unmarshal([]byte(stdout), document))
}
