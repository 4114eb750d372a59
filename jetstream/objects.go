package jetstream

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	natsjs "github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nuid"

	"github.com/portyard/portyard/protocol"
)

const (
	objectSubjects = "$O." + objectBucket + "."
	chunkSubject   = objectSubjects + "C."
	metaSubject    = objectSubjects + "M."

	// maxObjectBytes is the size of the largest object.
	maxObjectBytes = 64 << 30
)

var sha256Form = regexp.MustCompile(`^[0-9a-f]{64}$`)

// Objects is a NATS object store whose objects are named by their SHA-256, and so never change.
//
// It writes the store's format itself, one acknowledged chunk at a time. The library's Put holds up
// to 500 MiB in flight, and may name an object before all its chunks are safe.
type Objects struct {
	store  *Store
	conn   *Conn
	stream natsjs.Stream
	admit  atomic.Pointer[func(size int64) error]

	mu sync.Mutex
	// busy holds the names being written or deleted, and writing the chunk subjects being filled.
	busy    map[string]chan struct{}
	writing map[string]bool
	// used is when each object was last stored or asked about, since a record may be about to name it.
	used map[string]time.Time
}

func objectOf(sum string, size int64) protocol.Object {
	return protocol.Object{Name: "sha256-" + sum, SHA256: sum, Size: size}
}

func metaSubjectOf(name string) string {
	return metaSubject + base64.URLEncoding.EncodeToString([]byte(name))
}

// lock waits for its turn at a name.
func (o *Objects) lock(name string) (unlock func()) {
	for {
		o.mu.Lock()
		other := o.busy[name]
		if other == nil {
			mine := make(chan struct{})
			o.busy[name] = mine
			o.mu.Unlock()
			return func() {
				o.mu.Lock()
				defer o.mu.Unlock()
				delete(o.busy, name)
				close(mine)
			}
		}
		o.mu.Unlock()
		<-other
	}
}

func (o *Objects) info(ctx context.Context, name string) (natsjs.ObjectInfo, error) {
	var info natsjs.ObjectInfo
	m, err := o.conn.lastMessage(ctx, objectStream, metaSubjectOf(name))
	if err == nil {
		err = json.Unmarshal(m.Data, &info)
	}
	if errors.Is(err, ErrNotFound) || info.Deleted {
		err = Errorf(ErrNotFound, "object %s is no longer stored", name)
	}
	return info, err
}

// Has reports whether an object is stored, and keeps Delete off it for a while.
func (o *Objects) Has(ctx context.Context, object protocol.Object) (bool, error) {
	defer o.lock(object.Name)()
	o.touch(object.Name)
	_, err := o.info(ctx, object.Name)
	if errors.Is(err, ErrNotFound) {
		return false, nil
	}
	return err == nil, err
}

// Whole is Has for an object that is about to be relied on: it reads it, and a damaged one counts as missing.
func (o *Objects) Whole(ctx context.Context, object protocol.Object) (bool, error) {
	defer o.lock(object.Name)()
	o.touch(object.Name)
	err := o.verifyLocked(ctx, object, nil)
	if errors.Is(err, ErrNotFound) || errors.Is(err, ErrDamaged) {
		return false, nil
	}
	return err == nil, err
}

// verifyLocked reads an object against its hash, into keep if that is not nil, and notes any damage.
// The caller holds the name's lock.
func (o *Objects) verifyLocked(ctx context.Context, object protocol.Object, keep io.Writer) error {
	info, err := o.info(ctx, object.Name)
	if err != nil {
		return err
	}
	content := verifiedReader(object, func(read protocol.Read) (protocol.Chunk, error) { return o.chunk(ctx, info, read.Cursor) })
	if _, err = io.Copy(cmp.Or(keep, io.Discard), content); !errors.Is(err, ErrDamaged) {
		return err
	}
	// Another process may have deleted it meanwhile.
	if now, infoErr := o.info(ctx, object.Name); infoErr != nil || now.NUID != info.NUID {
		return cmp.Or(infoErr, Errorf(ErrUnavailable, "object %s was stored anew while it was read", object.Name))
	}
	o.store.NoteDamage("object "+object.Name, damagedObjectProblem)
	if o.conn.server != nil {
		o.conn.server.suspect(objectStream, false)
	}
	return err
}

const damagedObjectProblem = "a part of it is missing or wrong"

// Put stores content that must have the given hash and size, or fails with ErrDamaged and stores
// nothing. Content that is stored already is not read, unless the stored copy is damaged.
func (o *Objects) Put(ctx context.Context, sum string, size int64, content io.Reader) (protocol.Object, error) {
	if !sha256Form.MatchString(sum) || size < 0 {
		return protocol.Object{}, Errorf(ErrDamaged, "%.80q and %d are not a SHA-256 and a size", sum, size)
	}
	if size > maxObjectBytes {
		return protocol.Object{}, fmt.Errorf("an object of %d bytes is over the limit of %d GiB", size, maxObjectBytes>>30)
	}
	object := objectOf(sum, size)
	defer o.lock(object.Name)()
	defer o.touch(object.Name)
	switch info, err := o.info(ctx, object.Name); {
	case err == nil && int64(info.Size) != size:
		return protocol.Object{}, Errorf(ErrDamaged, "object %s has %d bytes, not %d", object.Name, info.Size, size)
	case err == nil:
		// SweepChunks removes the chunks of a copy that is replaced.
		if err := o.verifyLocked(ctx, object, nil); !errors.Is(err, ErrDamaged) {
			return object, err
		}
	case !errors.Is(err, ErrNotFound):
		return object, err
	}
	if admit := o.admit.Load(); admit != nil {
		if err := (*admit)(size); err != nil {
			return protocol.Object{}, err
		}
	}
	return object, o.write(ctx, object, content)
}

func (o *Objects) write(ctx context.Context, object protocol.Object, content io.Reader) error {
	info := natsjs.ObjectInfo{ObjectMeta: natsjs.ObjectMeta{Name: object.Name}, Bucket: objectBucket, NUID: nuid.Next()}
	subject := chunkSubject + info.NUID
	o.setWriting(subject, true)
	defer o.setWriting(subject, false)
	if err := o.writeChunks(ctx, object, content, &info); err != nil {
		_ = o.stream.Purge(context.WithoutCancel(ctx), natsjs.WithPurgeSubject(subject)) // SweepChunks gets what this misses.
		return err
	}
	info.ModTime = time.Now().UTC()
	meta, err := json.Marshal(info)
	if err != nil {
		return err
	}
	header := nats.Header{natsjs.MsgRollup: {natsjs.MsgRollupSubject}}
	_, err = o.store.publish(ctx, objectStream, &nats.Msg{Subject: metaSubjectOf(object.Name), Header: header, Data: meta})
	return storeError("store an object", err)
}

func (o *Objects) writeChunks(ctx context.Context, object protocol.Object, content io.Reader, info *natsjs.ObjectInfo) error {
	// A byte more than the size shows content that is too long.
	buffer := make([]byte, min(object.Size+1, ChunkBytes))
	content = io.LimitReader(content, object.Size+1)
	hash := sha256.New()
	for {
		n, err := fill(content, buffer)
		if err != nil {
			return err
		}
		if n == 0 {
			break
		}
		chunk := &nats.Msg{Subject: chunkSubject + info.NUID, Data: buffer[:n]}
		if _, err := o.store.publish(ctx, objectStream, chunk); err != nil {
			return storeError("store an object", err)
		}
		hash.Write(buffer[:n])
		info.Size += uint64(n)
		info.Chunks++
	}
	info.Digest = natsjs.GetObjectDigestValue(hash)
	return checkContent(object, hash.Sum(nil), int64(info.Size))
}

func checkContent(object protocol.Object, sum []byte, size int64) error {
	if size != object.Size || hex.EncodeToString(sum) != object.SHA256 {
		return Errorf(ErrDamaged, "expected %d bytes with SHA-256 %s, and got %d with %x", object.Size, object.SHA256, size, sum)
	}
	return nil
}

// PutBytes stores data.
func (o *Objects) PutBytes(ctx context.Context, data []byte) (protocol.Object, error) {
	sum := sha256.Sum256(data)
	return o.Put(ctx, hex.EncodeToString(sum[:]), int64(len(data)), bytes.NewReader(data))
}

// PutJSON stores a document.
func (o *Objects) PutJSON(ctx context.Context, value any) (protocol.Object, error) {
	data, err := json.Marshal(value)
	if err != nil {
		return protocol.Object{}, err
	}
	return o.PutBytes(ctx, data)
}

// Read answers one protocol.Read.
func (o *Objects) Read(ctx context.Context, read protocol.Read) (protocol.Chunk, error) {
	info, err := o.info(ctx, read.Name)
	if err != nil {
		return protocol.Chunk{}, err
	}
	chunk, err := o.chunk(ctx, info, read.Cursor)
	if errors.Is(err, ErrDamaged) {
		// The cursor is the caller's word, so only a whole read can tell that the object is at fault.
		_, _ = o.Whole(ctx, objectOf(strings.TrimPrefix(info.Name, "sha256-"), int64(info.Size)))
	}
	return chunk, err
}

func (o *Objects) chunk(ctx context.Context, info natsjs.ObjectInfo, cursor uint64) (protocol.Chunk, error) {
	subject := chunkSubject + info.NUID
	quick, cancel := context.WithTimeout(ctx, firstAnswerWait)
	defer cancel()
	if m, err := nextMessage(quick, o.stream, subject, cursor); err == nil {
		return protocol.Chunk{Data: m.Data, Cursor: m.Sequence}, nil
	}
	// The replica that was asked may be behind, damaged or gone.
	m, err := o.conn.leadersMessage(ctx, objectStream, map[string]any{"seq": cursor + 1, "next_by_subj": subject})
	if errors.Is(err, ErrNotFound) {
		return protocol.Chunk{}, Errorf(ErrDamaged, "object %s lacks a chunk: see `portyard fsck`", info.Name)
	}
	return protocol.Chunk{Data: m.Data, Cursor: m.Sequence}, err
}

// Open streams an object, as Conn.Open does for others.
func (o *Objects) Open(ctx context.Context, object protocol.Object) io.Reader {
	return verifiedReader(object, func(read protocol.Read) (protocol.Chunk, error) { return o.Read(ctx, read) })
}

// Open streams an object through the coordinator, and ends in ErrDamaged unless it matches its hash.
// Patience is as for Persist.
func (c *Conn) Open(ctx context.Context, object protocol.Object, patience time.Duration) io.Reader {
	return verifiedReader(object, func(read protocol.Read) (chunk protocol.Chunk, err error) {
		err = Persist(ctx, patience, func() error { return c.Call(ctx, protocol.OpRead, read, &chunk) })
		return chunk, err
	})
}

func verifiedReader(object protocol.Object, fetch func(protocol.Read) (protocol.Chunk, error)) io.Reader {
	hash := sha256.New()
	var size int64
	var cursor uint64
	return &chunkReader{next: func() ([]byte, error) {
		if size >= object.Size {
			return nil, io.EOF
		}
		chunk, err := fetch(protocol.Read{Name: object.Name, Cursor: cursor})
		if err != nil {
			return nil, err
		}
		hash.Write(chunk.Data)
		size, cursor = size+int64(len(chunk.Data)), chunk.Cursor
		// The last chunk is held back on a mismatch, so that no reader takes the content for whole.
		if size >= object.Size {
			if err := checkContent(object, hash.Sum(nil), size); err != nil {
				return nil, err
			}
		}
		return chunk.Data, nil
	}}
}

// ReadJSON decodes a stored document, unless a later release wrote it.
func ReadJSON(content io.Reader, value any) error {
	data, err := io.ReadAll(content)
	if err != nil {
		return err
	}
	return Record{Key: "in the object store", data: data}.Decode(value)
}
