package jetstream

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/portyard/portyard/protocol"
)

func startStore(t *testing.T, limits StoreConfig) (*Server, *Store) {
	t.Helper()
	t.Parallel()
	// Too long for a socket's address, as some homes are.
	dir := filepath.Join(t.TempDir(), strings.Repeat("long", 30))
	server, err := StartServer(t.Context(), ServerConfig{Dir: dir, Socket: filepath.Join(dir, "socket")})
	succeeds(t, err)
	t.Cleanup(server.Close)
	store, err := OpenStore(t.Context(), dialSocket(t, server, ""), limits)
	succeeds(t, err)
	return server, store
}

func dialSocket(t *testing.T, server *Server, node string) *Conn {
	t.Helper()
	conn, err := Dial(t.Context(), DialConfig{Socket: server.config.Socket, Node: node})
	succeeds(t, err)
	t.Cleanup(conn.Close)
	return conn
}

func failsWith(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got %v, want %v", err, want)
	}
}

func randomBytes(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.Read(data)
	return data
}

func TestTheEmbeddedServerIsPrivateSyncedAndAlone(t *testing.T) {
	server, _ := startStore(t, StoreConfig{})
	socket, err := os.Stat(server.config.Socket)
	succeeds(t, err)
	if server.nats.Addr() != nil || socket.Mode().Perm() != 0o600 || !server.nats.JetStreamConfig().SyncAlways {
		t.Errorf("address %v, socket mode %v, JetStream %+v", server.nats.Addr(), socket.Mode(), server.nats.JetStreamConfig())
	}
	_, err = StartServer(t.Context(), server.config)
	failsWith(t, err, ErrBusy)
	dialSocket(t, server, "")
}

func TestSwapLetsOneWriterWin(t *testing.T) {
	_, store := startStore(t, StoreConfig{})
	ctx := t.Context()
	bucket, err := store.Bucket(ctx, "test")
	succeeds(t, err)
	first, err := bucket.Swap(ctx, "run.a", "one", 0)
	succeeds(t, err)
	if again, err := bucket.Swap(ctx, "run.a", "one", 0); err != nil || again != first {
		t.Fatalf("a repeated write gave revision %d and %v", again, err)
	}
	_, err = bucket.Swap(ctx, "run.a", "rival", 0)
	failsWith(t, err, ErrConflict)
	_, err = bucket.Swap(ctx, "run.a", "two", first)
	succeeds(t, err)
	_, err = bucket.Swap(ctx, "run.a", "late", first)
	failsWith(t, err, ErrConflict)

	succeeds(t, bucket.Put(ctx, "other.a", map[string]int{"version": protocol.Version + 1}))
	succeeds(t, bucket.Delete(ctx, "run.>"))
	_, err = bucket.Get(ctx, "run.a", new(string))
	failsWith(t, err, ErrNotFound)
	err = bucket.Each(ctx, "*.a", func(record Record) error { return record.Decode(new(any)) })
	if err == nil || !strings.Contains(err.Error(), "other.a has format version") {
		t.Errorf("a later release's record gave %v", err)
	}
}

func TestObjectsCanBeReadByTheLibrary(t *testing.T) {
	_, store := startStore(t, StoreConfig{})
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	standard, err := store.conn.js.ObjectStore(ctx, objectBucket)
	succeeds(t, err)
	for _, size := range []int{0, 1, ChunkBytes, 2*ChunkBytes + 1} {
		content := randomBytes(size)
		object, err := store.Objects.PutBytes(ctx, content)
		succeeds(t, err)
		ours, err := io.ReadAll(store.Objects.Open(ctx, object))
		succeeds(t, err)
		theirs, err := standard.GetBytes(ctx, object.Name)
		succeeds(t, err)
		if !bytes.Equal(ours, content) || !bytes.Equal(theirs, content) {
			t.Errorf("%d bytes came back as %d and %d others", size, len(ours), len(theirs))
		}
	}
}

func TestOnlyWholeUploadsArePromoted(t *testing.T) {
	server, store := startStore(t, StoreConfig{})
	ctx, node := t.Context(), dialSocket(t, server, "node")
	content := randomBytes(ChunkBytes + 10)
	// As if the first chunk's acknowledgement had been lost.
	succeeds(t, node.StageChunk(ctx, "batch.whole", 0, content[:ChunkBytes]))
	staged, err := node.Stage(ctx, "batch.whole", bytes.NewReader(content), 0)
	succeeds(t, err)
	succeeds(t, node.StageChunk(ctx, "batch.short", 0, content[:ChunkBytes]))
	succeeds(t, node.StageChunk(ctx, "batch.gap", ChunkBytes, content[ChunkBytes:]))
	promote := func(sender, upload string) error {
		_, err := store.Objects.Put(ctx, staged.SHA256, staged.Size, store.Staging.Open(ctx, sender, upload, staged.Size))
		return err
	}
	failsWith(t, promote("node", "batch.short"), ErrDamaged)
	failsWith(t, promote("node", "batch.gap"), ErrDamaged)
	failsWith(t, promote("other", "batch.whole"), ErrDamaged)
	if promote("node", "*.whole") == nil {
		t.Error("a pattern was taken for an upload's name")
	}
	if size, err := store.Objects.Bytes(ctx); size != 0 || err != nil {
		t.Errorf("refused uploads left %d bytes: %v", size, err)
	}
	succeeds(t, promote("node", "batch.whole"))
	succeeds(t, store.Staging.Drop(ctx, "node", "batch"))
	_, _, err = store.Staging.Next(ctx, "node", "batch.whole", Position{})
	failsWith(t, err, ErrNotFound)
}

func TestUpkeepSparesObjectsInUse(t *testing.T) {
	_, store := startStore(t, StoreConfig{})
	ctx := t.Context()
	object, err := store.Objects.PutBytes(ctx, []byte("kept"))
	succeeds(t, err)
	_, err = store.conn.js.Publish(ctx, chunkSubject+"leaked", []byte("of a write that died"))
	succeeds(t, err)
	if swept, err := store.Objects.SweepChunks(ctx); swept != 1 || err != nil {
		t.Errorf("swept %d: %v", swept, err)
	}
	if deleted, err := store.Objects.Delete(ctx, object.Name, time.Hour); deleted || err != nil {
		t.Errorf("a fresh object was deleted: %v", err)
	}
	_, err = io.ReadAll(store.Objects.Open(ctx, object))
	succeeds(t, err)
	_, err = store.Objects.Delete(ctx, object.Name, 0)
	succeeds(t, err)
	_, err = io.ReadAll(store.Objects.Open(ctx, object))
	failsWith(t, err, ErrNotFound)
}

func TestAFullStoreSaysSo(t *testing.T) {
	_, store := startStore(t, StoreConfig{ObjectBytes: 2 * ChunkBytes})
	_, err := store.Objects.PutBytes(t.Context(), randomBytes(3*ChunkBytes))
	failsWith(t, err, ErrFull)
	_, err = store.Objects.PutBytes(t.Context(), randomBytes(ChunkBytes))
	succeeds(t, err)
}

func TestCallsCarryLargeMessagesAndKindsOfError(t *testing.T) {
	server, store := startStore(t, StoreConfig{})
	ctx, node := t.Context(), dialSocket(t, server, "node")
	failsWith(t, node.Call(ctx, "echo", nil, nil), ErrUnavailable)
	stop, err := store.conn.Serve(func(_ context.Context, request Request) (any, error) {
		if request.Operation != "echo" {
			return nil, Errorf(ErrStale, "%s asked for %s", request.Sender, request.Operation)
		}
		var data []byte
		err := request.Decode(&data)
		return data, err
	})
	succeeds(t, err)
	defer stop()

	sent := randomBytes(3 << 20)
	var received []byte
	succeeds(t, node.Call(ctx, "echo", sent, &received))
	if !bytes.Equal(sent, received) {
		t.Error("a large message changed on the way")
	}
	err = node.Call(ctx, "other", nil, nil)
	if failsWith(t, err, ErrStale); err.Error() != "node asked for other" {
		t.Errorf("got %q", err)
	}
	if err := node.Call(ctx, "echo", make([]byte, maxNodeMessageBytes), nil); err == nil || !strings.Contains(err.Error(), "over the limit") {
		t.Errorf("a message over the limit gave %v", err)
	}
}

func FuzzMessage(f *testing.F) {
	f.Add("0/2", "s2", []byte("\x02\x04{}"))
	f.Add("", "", []byte(`{"job":"x"}`))
	f.Fuzz(func(t *testing.T, position, encoding string, body []byte) {
		const limit = 1 << 10
		header := nats.Header{headerVersion: {"1"}, headerPart: {position}, headerEncoding: {encoding}}
		var parts assembly
		m, whole, err := parts.add(&nats.Msg{Header: header, Data: body}, limit)
		if len(parts.body) > limit || (whole && err != nil) {
			t.Fatalf("kept %d bytes; whole %v with %v", len(parts.body), whole, err)
		}
		if whole {
			_ = m.decode(new(protocol.Lease), limit)
		}
	})
}
