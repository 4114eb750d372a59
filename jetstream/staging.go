package jetstream

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	natsjs "github.com/nats-io/nats.go/jetstream"

	"github.com/portyard/portyard/internal/testing/faultpoint"
	"github.com/portyard/portyard/protocol"
)

const (
	// ChunkBytes is the most that one message of an upload or an object holds.
	ChunkBytes = 512 << 10
	// headerOffset places a staged chunk, so that one sent twice is read once.
	headerOffset = "Portyard-Offset"
)

var chunkBuffers = sync.Pool{New: func() any { return new([ChunkBytes]byte) }}

// Upload names a part of a batch in a staging area. A batch is dropped as a whole.
func Upload(batch, part string) string { return batch + "." + part }

func stagingSubject(sender, upload string) (string, error) {
	batch, part, _ := strings.Cut(upload, ".")
	if err := errors.Join(protocol.CheckName("batch", batch), protocol.CheckName("part", part)); err != nil {
		return "", fmt.Errorf("upload %q: %w", upload, err)
	}
	return protocol.SubjectStage + "." + sender + "." + upload, nil
}

// Stage copies content to the connection's own staging area, one acknowledged chunk at a time.
// Patience is as for Persist, and applies to each chunk, so that an outage does not restart it.
func (c *Conn) Stage(ctx context.Context, upload string, content io.Reader, patience time.Duration) (protocol.Staged, error) {
	buffer := chunkBuffers.Get().(*[ChunkBytes]byte)
	defer chunkBuffers.Put(buffer)
	hash := sha256.New()
	staged := protocol.Staged{Upload: upload}
	for {
		n, err := fill(content, buffer[:])
		if err != nil {
			return protocol.Staged{}, err
		}
		if n == 0 {
			staged.SHA256 = hex.EncodeToString(hash.Sum(nil))
			return staged, nil
		}
		if err := Persist(ctx, patience, func() error { return c.StageChunk(ctx, upload, staged.Size, buffer[:n]) }); err != nil {
			return protocol.Staged{}, err
		}
		hash.Write(buffer[:n])
		staged.Size += int64(n)
		if n == ChunkBytes {
			faultpoint.Reach("upload")
		}
	}
}

// fill reads until buffer is full or content ends.
func fill(content io.Reader, buffer []byte) (int, error) {
	filled := 0
	for filled < len(buffer) {
		n, err := content.Read(buffer[filled:])
		filled += n
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return 0, err
		}
	}
	return filled, nil
}

// StageChunk adds at most ChunkBytes to an upload. Repeating it is harmless.
func (c *Conn) StageChunk(ctx context.Context, upload string, offset int64, data []byte) error {
	subject, err := stagingSubject(c.sender, upload)
	if err != nil {
		return err
	}
	publish, cancel := context.WithTimeout(ctx, 4*storeTimeout)
	defer cancel()
	defer context.AfterFunc(c.currentLink(), cancel)()
	header := nats.Header{headerOffset: {strconv.FormatInt(offset, 10)}}
	_, err = c.js.PublishMsg(publish, &nats.Msg{Subject: subject, Header: header, Data: data})
	if errors.Is(err, context.Canceled) && ctx.Err() == nil {
		err = nats.ErrDisconnected
	}
	return storeError("upload", err)
}

// Staging is the coordinator's view of every sender's staging area.
type Staging struct {
	store  *Store
	conn   *Conn
	stream natsjs.Stream
}

// Position is a place in an upload; the zero value is its start.
type Position struct {
	Offset int64  `json:"offset"`
	Cursor uint64 `json:"cursor"`
}

// Next returns the bytes that follow a position, or ErrNotFound when there are none yet.
func (s *Staging) Next(ctx context.Context, sender, upload string, at Position) ([]byte, Position, error) {
	return s.next(ctx, sender, upload, at, nextMessage)
}

type messageGetter func(context.Context, natsjs.Stream, string, uint64) (*natsjs.RawStreamMsg, error)

func (s *Staging) next(ctx context.Context, sender, upload string, at Position, get messageGetter) ([]byte, Position, error) {
	subject, err := stagingSubject(sender, upload)
	if err != nil {
		return nil, at, err
	}
	for {
		m, err := get(ctx, s.stream, subject, at.Cursor)
		if err != nil {
			return nil, at, err
		}
		offset, err := strconv.ParseInt(m.Header.Get(headerOffset), 10, 64)
		if err != nil || offset < 0 || offset > at.Offset {
			return nil, at, Errorf(ErrDamaged, "upload %s has a gap at byte %d", upload, at.Offset)
		}
		at.Cursor = m.Sequence
		if seen := at.Offset - offset; seen < int64(len(m.Data)) {
			at.Offset += int64(len(m.Data)) - seen
			return m.Data[seen:], at, nil
		}
	}
}

// Open reads an upload up to its claimed size, or with a negative size as far as it goes.
func (s *Staging) Open(ctx context.Context, sender, upload string, size int64) io.Reader {
	var at Position
	return &chunkReader{next: func() (data []byte, err error) {
		if size >= 0 && at.Offset >= size {
			return nil, io.EOF
		}
		data, at, err = s.next(ctx, sender, upload, at, expectedMessage)
		if errors.Is(err, ErrNotFound) {
			return nil, io.EOF
		}
		return data, err
	}}
}

// Drop removes a sender's batch of uploads.
func (s *Staging) Drop(ctx context.Context, sender, batch string) error {
	if err := protocol.CheckName("batch", batch); err != nil {
		return err
	}
	subject := protocol.SubjectStage + "." + sender + "." + batch + ".*"
	return storeError("drop an upload", s.store.purge(ctx, s.stream, subject))
}

// chunkReader turns a sequence of chunks into a stream.
type chunkReader struct {
	next func() ([]byte, error)
	rest []byte
	err  error
}

func (r *chunkReader) Read(buffer []byte) (int, error) {
	for len(r.rest) == 0 {
		if r.err != nil {
			return 0, r.err
		}
		r.rest, r.err = r.next()
	}
	n := copy(buffer, r.rest)
	r.rest = r.rest[n:]
	return n, nil
}
