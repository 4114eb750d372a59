package jetstream

import (
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
)

// cluster is one or three stock servers on loopback.
type cluster []*server.Server

func startCluster(t *testing.T, size int) cluster {
	t.Helper()
	var routes []string
	var ports []int
	for range size {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		succeeds(t, err)
		routes = append(routes, "nats://"+listener.Addr().String())
		ports = append(ports, listener.Addr().(*net.TCPAddr).Port)
		succeeds(t, listener.Close())
	}
	var servers cluster
	for i := range size {
		options := &server.Options{
			ServerName: fmt.Sprint("nats", i), Host: "127.0.0.1", Port: -1, NoSigs: true, JetStream: true, StoreDir: t.TempDir(),
		}
		if size > 1 {
			options.Cluster = server.ClusterOpts{Name: "test", Host: "127.0.0.1", Port: ports[i]}
			options.Routes = server.RoutesFromStr(strings.Join(routes, ","))
		}
		s, err := server.NewServer(options)
		succeeds(t, err)
		s.Start()
		t.Cleanup(func() { s.Shutdown(); s.WaitForShutdown() })
		servers = append(servers, s)
	}
	await(t, "the servers", func() bool {
		return !slices.ContainsFunc(servers, func(s *server.Server) bool { return !s.ReadyForConnections(time.Second) }) &&
			(size == 1 || slices.ContainsFunc(servers, func(s *server.Server) bool { return len(s.JetStreamClusterPeers()) == size }))
	})
	return servers
}

// await polls for what a server gives no signal of.
func await(t *testing.T, what string, happened func() bool) {
	t.Helper()
	for began := time.Now(); !happened(); time.Sleep(20 * time.Millisecond) {
		if time.Since(began) > 2*time.Minute {
			t.Fatalf("waited in vain for %s", what)
		}
	}
}

func (c cluster) open(t *testing.T, options ...nats.Option) *Store {
	t.Helper()
	conn, err := Dial(t.Context(), DialConfig{URL: c[0].ClientURL(), Options: options})
	succeeds(t, err)
	t.Cleanup(conn.Close)
	store, err := OpenStore(t.Context(), conn, StoreConfig{Replicas: len(c)})
	succeeds(t, err)
	return store
}

func (c cluster) leaderOf(t *testing.T, stream string) (leader *server.Server) {
	t.Helper()
	await(t, "a leader", func() bool {
		at := slices.IndexFunc(c, func(s *server.Server) bool { return s.JetStreamIsStreamLeader("$G", stream) })
		if at >= 0 {
			leader = c[at]
		}
		return at >= 0
	})
	return leader
}

func TestAListingOutlastsItsLeader(t *testing.T) {
	t.Parallel()
	servers := startCluster(t, 3)
	store := servers.open(t)
	// Three batches, so that the leader goes with most still to come.
	bucket := fillBucket(t, store, "test", 60, strings.Repeat("x", batchBytes/20))
	seen := map[string]bool{}
	succeeds(t, bucket.Each(t.Context(), ">", func(record Record) error {
		if seen[record.Key] = true; len(seen) == 1 {
			servers.leaderOf(t, bucket.stream).Shutdown()
		}
		return nil
	}))
	if len(seen) != 60 {
		t.Errorf("listed %d of 60 records", len(seen))
	}
}
