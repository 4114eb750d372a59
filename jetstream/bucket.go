package jetstream

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go"
	natsjs "github.com/nats-io/nats.go/jetstream"

	"github.com/portyard/portyard/protocol"
)

// Bucket is a key-value bucket of JSON records. Keys are tokens of letters, digits, '-', '_' and
// '=', joined by dots; a pattern may use '*' for one token and '>' for the rest.
type Bucket struct {
	store *Store
	// stream is the stream's name, and subjects the start of each key's subject.
	stream   string
	subjects string
	handle   natsjs.Stream
}

var keyForm = regexp.MustCompile(`^[-/_=a-zA-Z0-9]+(\.[-/_=a-zA-Z0-9]+)*$`)

// Record is a stored value.
type Record struct {
	Key      string
	Revision uint64
	data     []byte
}

// currentVersion is how this release's records start, which spares parsing them twice.
var currentVersion = fmt.Appendf(nil, `{"version":%d,`, protocol.Version)

// Decode reads the record, unless a later release wrote it.
func (r Record) Decode(value any) error {
	var head struct{ Version int }
	if !bytes.HasPrefix(r.data, currentVersion) {
		_ = json.Unmarshal(r.data, &head) // A value that is no object has no version.
	}
	if err := protocol.CheckVersion("record "+r.Key, head.Version); err != nil {
		return err
	}
	if err := json.Unmarshal(r.data, value); err != nil {
		return fmt.Errorf("record %s: %w", r.Key, err)
	}
	return nil
}

// Bucket opens the bucket portyard-<name>, creating it if need be.
func (s *Store) Bucket(ctx context.Context, name string) (*Bucket, error) {
	b := &Bucket{store: s, stream: bucketStreamPrefix + name, subjects: "$KV.portyard-" + name + "."}
	var err error
	if b.handle, err = s.stream(ctx, b.stream, 0); err != nil {
		return nil, err
	}
	if lease := s.lease.Load(); lease != nil {
		err = lease.fence(ctx, b.stream)
	}
	return b, err
}

func (b *Bucket) subject(key string) string { return b.subjects + key }

func (b *Bucket) write(ctx context.Context, key string, data []byte, header nats.Header) (uint64, error) {
	if !keyForm.MatchString(key) {
		return 0, natsjs.ErrInvalidKey
	}
	return b.store.publish(ctx, b.stream, &nats.Msg{Subject: b.subject(key), Header: header, Data: data})
}

// Get reads the newest value of key into value, and returns its revision, or ErrNotFound.
func (b *Bucket) Get(ctx context.Context, key string, value any) (uint64, error) {
	m, err := b.store.conn.lastMessage(ctx, b.stream, b.subject(key))
	if err != nil {
		return 0, err
	}
	return m.Sequence, Record{Key: key, data: m.Data}.Decode(value)
}

// Put writes value whatever the key held.
func (b *Bucket) Put(ctx context.Context, key string, value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	_, err = b.write(ctx, key, data, nil)
	return storeError("write "+key, err)
}

// Swap writes value if the key is at revision, zero meaning absent, and else fails with ErrConflict.
func (b *Bucket) Swap(ctx context.Context, key string, value any, revision uint64) (uint64, error) {
	data, err := json.Marshal(value)
	if err != nil {
		return 0, err
	}
	expected := nats.Header{natsjs.ExpectedLastSubjSeqHeader: {strconv.FormatUint(revision, 10)}}
	written, err := b.write(ctx, key, data, expected)
	if err == nil {
		return written, nil
	}
	// The write may have landed, with only its acknowledgement lost.
	if m, readErr := b.store.conn.lastMessage(ctx, b.stream, b.subject(key)); readErr == nil && bytes.Equal(m.Data, data) {
		return m.Sequence, nil
	}
	if api, ok := errors.AsType[*natsjs.APIError](err); ok && strings.HasPrefix(api.Description, "wrong last sequence") {
		return 0, fmt.Errorf("write %s: %w", key, ErrConflict)
	}
	return 0, storeError("write "+key, err)
}

// Each visits the records whose keys match pattern, in the order they were last written. It misses none that
// is there throughout, whatever is written meanwhile. One that is damaged is passed over, and joins Store.Damage.
func (b *Bucket) Each(ctx context.Context, pattern string, visit func(Record) error) error {
	_, err := b.each(ctx, pattern, visit)
	return err
}

func (b *Bucket) each(ctx context.Context, pattern string, visit func(Record) error) (unreadable []string, err error) {
	filter := b.subject(pattern)
	if pattern == ">" {
		filter = pattern // The server then matches no subjects, which is much quicker.
	}
	return b.store.each(ctx, b.stream, filter, func(m storedMessage) error {
		return visit(Record{Key: m.Subject[len(b.subjects):], Revision: m.Sequence, data: m.Data})
	})
}

// Delete removes the records whose keys match pattern, and leaves no marker.
func (b *Bucket) Delete(ctx context.Context, pattern string) error {
	return storeError("delete "+pattern, b.store.purge(ctx, b.handle, b.subject(pattern)))
}
