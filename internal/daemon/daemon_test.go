package daemon_test

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/portyard/portyard/coordinator"
	"github.com/portyard/portyard/internal/base/usage"
	"github.com/portyard/portyard/internal/daemon"
	"github.com/portyard/portyard/internal/home"
	"github.com/portyard/portyard/internal/source"
	"github.com/portyard/portyard/jetstream"
)

// runCoordinator starts a coordinator on a home, and returns an operator's client and what stops both.
func runCoordinator(t *testing.T, state home.Home) (*coordinator.Client, func()) {
	t.Helper()
	must(t, state.Create())
	ctx, cancel := context.WithCancel(t.Context())
	service := &daemon.Coordinator{Home: state, Listen: "127.0.0.1:0", Advertise: []string{"127.0.0.1"}, Dashboard: daemon.Dashboard{Home: state}}
	ended := make(chan error, 1)
	go func() { ended <- service.Run(ctx) }()
	for {
		conn, err := jetstream.Dial(ctx, jetstream.DialConfig{Socket: state.Socket()})
		if err == nil {
			client := coordinator.NewClient(conn, source.Config{})
			stop := sync.OnceFunc(func() {
				conn.Close()
				cancel()
				must(t, <-ended)
			})
			t.Cleanup(stop)
			_, err = client.Runs(ctx)
			must(t, err)
			return client, stop
		}
		select {
		case err := <-ended:
			cancel()
			t.Fatalf("the coordinator ended: %v", err)
		case <-time.After(10 * time.Millisecond):
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestANodeEnrolsItselfAndSurvivesABackup(t *testing.T) {
	ctx, state := t.Context(), home.Home{Root: t.TempDir()}
	client, stop := runCoordinator(t, state)
	backup := daemon.Backup{Home: state, Path: filepath.Join(t.TempDir(), "backup")}

	t.Run("a second coordinator is refused", func(t *testing.T) {
		err := (&daemon.Coordinator{Home: state, Listen: "127.0.0.1:0"}).Run(ctx)
		if err == nil || !strings.Contains(err.Error(), "another coordinator") {
			t.Errorf("got %v, want it to name the other coordinator", err)
		}
	})
	t.Run("an advertised host gets the port that it listens on", func(t *testing.T) {
		file, err := client.Admit(ctx, jetstream.RoleEnroller, "porter")
		must(t, err)
		if len(file.Servers) != 1 || strings.HasSuffix(file.Servers[0], ":"+jetstream.DefaultPort) {
			t.Fatalf("the join file names %q", file.Servers)
		}
	})
	t.Run("a node trades an enroller's file for its own", func(t *testing.T) {
		enroller, err := client.Admit(ctx, jetstream.RoleEnroller, "door")
		must(t, err)
		node, joinedAs := daemon.Node{Home: home.Home{Root: t.TempDir()}, JoinFile: &enroller, Name: "builder"}, ""
		must(t, node.Run(ctx, func(_ context.Context, conn *jetstream.Conn) error {
			joinedAs = conn.Node()
			return nil
		}))
		if joinedAs != "builder" {
			t.Errorf("the node joined as %q, want builder", joinedAs)
		}
	})
	t.Run("a backup does not replace a file", func(t *testing.T) {
		_, err := backup.Write(ctx)
		must(t, err)
		if _, err := backup.Write(ctx); !usage.Is(err) {
			t.Errorf("the second backup gave %v, want a usage error", err)
		}
	})
	stop()
	t.Run("a restored home knows the node", func(t *testing.T) {
		file, err := os.ReadFile(backup.Path)
		must(t, err)
		restored := home.Home{Root: t.TempDir()}
		must(t, daemon.Restore{Home: restored, File: bytes.NewReader(file), Say: t.Logf}.Run(ctx))
		client, _ := runCoordinator(t, restored)
		roster, err := client.Roster(ctx)
		must(t, err)
		if !slices.ContainsFunc(roster.Members, func(member jetstream.Member) bool { return member.Name == "builder" }) {
			t.Errorf("builder is not among %v", roster.Members)
		}
	})
}

func TestServerURLs(t *testing.T) {
	got, err := daemon.ServerURLs(nil, "localhost, tls://127.0.0.1:5000")
	if want := []string{"tls://localhost:4222", "tls://127.0.0.1:5000"}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v and %v, want %v", got, err, want)
	}
	if _, err := daemon.ServerURLs([]string{"me:secret@localhost"}, ""); !usage.Is(err) || strings.Contains(err.Error(), "secret") {
		t.Errorf("an address with a password gives %v, want a usage error without the password", err)
	}
}
