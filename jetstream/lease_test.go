package jetstream

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"
	"testing"

	"github.com/nats-io/nats.go"
	natsjs "github.com/nats-io/nats.go/jetstream"
)

// freezer is a link whose traffic can be held back both ways, as that of a paused process is.
type freezer struct{ sync.RWMutex }

type frozenConn struct {
	net.Conn
	link *freezer
}

func (f *freezer) Dial(network, address string) (net.Conn, error) {
	conn, err := net.Dial(network, address)
	return frozenConn{conn, f}, err
}

func (f *freezer) pass() {
	f.RLock()
	defer f.RUnlock()
}

func (c frozenConn) Read(data []byte) (int, error) {
	defer c.link.pass()
	return c.Conn.Read(data)
}

func (c frozenConn) Write(data []byte) (int, error) {
	c.link.pass()
	return c.Conn.Write(data)
}

func lead(t *testing.T, store *Store) (*Lease, *Bucket) {
	t.Helper()
	lease, err := store.Lead(t.Context())
	succeeds(t, err)
	t.Cleanup(lease.Release)
	bucket, err := store.Bucket(t.Context(), "test")
	succeeds(t, err)
	return lease, bucket
}

func TestOneLeadsAndTheNextNeedNotWait(t *testing.T) {
	t.Parallel()
	servers := startCluster(t, 1)
	first, second := servers.open(t), servers.open(t)
	lease, _ := lead(t, first)
	_, err := second.Lead(t.Context())
	failsWith(t, err, ErrLed)

	first.conn.Close() // As a kill does.
	await(t, "the server to notice", func() bool { return servers[0].NumClients() == 1 })
	ctx, cancel := context.WithTimeout(t.Context(), leaseTime-leaseInterval)
	defer cancel()
	next, err := second.Lead(ctx)
	succeeds(t, err)
	defer next.Release()
	if next.Term() != lease.Term()+1 {
		t.Errorf("term %d followed term %d", next.Term(), lease.Term())
	}
}

// A replica that replays its log under another transform would lose the writes of earlier terms.
func TestATakeoverChangesNoTransform(t *testing.T) {
	t.Parallel()
	ctx, servers := t.Context(), startCluster(t, 1)
	js := servers.open(t).conn.js
	_, err := js.CreateKeyValue(ctx, natsjs.KeyValueConfig{Bucket: "portyard-released"})
	succeeds(t, err)
	for term := range 2 {
		store := servers.open(t)
		lease, _ := lead(t, store)
		for name, want := range map[string]string{"released": "<nil>", "test": "&{portyard.term.*.$KV.portyard-test.> $KV.portyard-test.>}"} {
			bucket := fillBucket(t, store, name, 1, "value")
			_, err := bucket.Get(ctx, "key0", new(string))
			stream, infoErr := js.Stream(ctx, bucket.stream)
			succeeds(t, errors.Join(err, infoErr))
			if got := fmt.Sprint(stream.CachedInfo().Config.SubjectTransform); got != want {
				t.Errorf("in term %d, the transform of %s is %s", term+1, name, got)
			}
		}
		lease.Release()
	}
}

func TestTheEmbeddedServersOwnerLeadsWithoutATerm(t *testing.T) {
	server, joined := startStore(t, StoreConfig{})
	conn, err := server.Connect(t.Context(), "")
	succeeds(t, err)
	defer conn.Close()
	store, err := OpenStore(t.Context(), conn, StoreConfig{})
	succeeds(t, err)
	lease, bucket := lead(t, store)
	succeeds(t, errors.Join(conn.nats.Flush(), lease.Check(t.Context()), bucket.Put(t.Context(), "key", 1)))
	_, err = joined.Lead(t.Context())
	if failsWith(t, err, ErrLed); lease.Term() != 0 {
		t.Errorf("the term is %d", lease.Term())
	}
}

func TestAPausedLeaderChangesNothing(t *testing.T) {
	t.Parallel()
	ctx, servers, link := t.Context(), startCluster(t, 3), &freezer{}
	paused := servers.open(t, nats.SetCustomDialer(link))
	lease, old := lead(t, paused)
	revision, err := old.Swap(ctx, "swapped", "first", 0)
	succeeds(t, errors.Join(err, old.Put(ctx, "put", "first"), old.Put(ctx, "deleted", "first")))
	kept, err := paused.Objects.PutBytes(ctx, []byte("kept"))
	succeeds(t, err)

	link.Lock()
	thaw := sync.OnceFunc(link.Unlock)
	defer thaw()
	// These are on their way, past every check that the process itself could make.
	late := make(chan error, 3)
	go func() { late <- old.Put(ctx, "put", "late") }()
	go func() { _, err := old.Swap(ctx, "swapped", "late", revision); late <- err }()
	go func() { late <- old.Delete(ctx, "deleted") }()
	successor := servers.open(t)
	_, current := lead(t, successor)
	thaw()
	for range cap(late) {
		if err := <-late; err == nil {
			t.Error("a late write was acknowledged")
		}
	}
	<-lease.Context().Done()
	failsWith(t, lease.Check(ctx), ErrDeposed)
	_, err = paused.Objects.PutBytes(ctx, []byte("late"))
	failsWith(t, err, ErrDeposed)
	_, err = paused.Objects.Delete(ctx, kept.Name, 0)
	failsWith(t, err, ErrDeposed)
	for _, key := range []string{"put", "swapped", "deleted"} {
		var value string
		if _, err := current.Get(ctx, key, &value); err != nil || value != "first" {
			t.Errorf("%s holds %q: %v", key, value, err)
		}
	}
	_, err = current.Swap(ctx, "swapped", "second", revision)
	succeeds(t, err)
	_, err = current.Swap(ctx, "swapped", "third", revision)
	failsWith(t, err, ErrConflict)
	succeeds(t, current.Delete(ctx, "swapped"))
	_, err = current.Get(ctx, "swapped", new(string))
	failsWith(t, err, ErrNotFound)
}

func TestAPanicInAHandlerIsAnswered(t *testing.T) {
	server, store := startStore(t, StoreConfig{})
	stop, err := store.conn.Serve(func(_ context.Context, request Request) (any, error) {
		if request.Operation == "bad" {
			panic("out of range")
		}
		return nil, nil
	})
	succeeds(t, err)
	defer stop()
	client := dialSocket(t, server, "")
	if err := client.Call(t.Context(), "bad", nil, nil); err == nil || !strings.Contains(err.Error(), "out of range") {
		t.Errorf("the panic was answered with %v", err)
	}
	succeeds(t, client.Call(t.Context(), "good", nil, nil))
}
