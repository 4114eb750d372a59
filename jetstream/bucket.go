package jetstream

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	natsjs "github.com/nats-io/nats.go/jetstream"

	"github.com/portyard/portyard/protocol"
)

// Bucket is a key-value bucket of JSON records. Keys are tokens of letters, digits, '-', '_' and
// '=', joined by dots; a pattern may use '*' for one token and '>' for the rest.
type Bucket struct {
	conn   *Conn
	name   string
	stream natsjs.Stream
	kv     natsjs.KeyValue
}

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
	b := &Bucket{conn: s.conn, name: "portyard-" + name}
	var err error
	b.stream, err = s.stream(ctx, natsjs.StreamConfig{
		Name:              "KV_" + b.name,
		Subjects:          []string{b.subject(">")},
		MaxMsgsPerSubject: 1,
		AllowRollup:       true,
		AllowDirect:       true,
		DenyDelete:        true,
	})
	if err != nil {
		return nil, err
	}
	b.kv, err = s.conn.js.KeyValue(ctx, b.name)
	return b, storeError("open bucket "+b.name, err)
}

func (b *Bucket) subject(key string) string { return "$KV." + b.name + "." + key }

// Get reads the newest value of key into value, and returns its revision, or ErrNotFound.
func (b *Bucket) Get(ctx context.Context, key string, value any) (uint64, error) {
	m, err := b.conn.lastMessage(ctx, "KV_"+b.name, b.subject(key))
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
	_, err = b.kv.Put(ctx, key, data)
	return storeError("write "+key, err)
}

// Swap writes value if the key is at revision, zero meaning absent, and else fails with ErrConflict.
func (b *Bucket) Swap(ctx context.Context, key string, value any, revision uint64) (uint64, error) {
	data, err := json.Marshal(value)
	if err != nil {
		return 0, err
	}
	written, err := b.kv.Update(ctx, key, data, revision)
	if err == nil {
		return written, nil
	}
	// The write may have landed, with only its acknowledgement lost.
	if m, readErr := b.conn.lastMessage(ctx, "KV_"+b.name, b.subject(key)); readErr == nil && bytes.Equal(m.Data, data) {
		return m.Sequence, nil
	}
	if errors.Is(err, natsjs.ErrKeyRevisionMismatch) || errors.Is(err, natsjs.ErrKeyExists) {
		return 0, fmt.Errorf("write %s: %w", key, ErrConflict)
	}
	return 0, storeError("write "+key, err)
}

// Each visits the records whose keys match pattern, in the order they were last written.
func (b *Bucket) Each(ctx context.Context, pattern string, visit func(Record) error) error {
	return each(ctx, b.stream, b.subject(pattern), func(subject string, sequence uint64, data []byte) error {
		return visit(Record{Key: subject[len(b.subject("")):], Revision: sequence, data: data})
	})
}

// Delete removes the records whose keys match pattern, and leaves no marker.
func (b *Bucket) Delete(ctx context.Context, pattern string) error {
	return storeError("delete "+pattern, b.stream.Purge(ctx, natsjs.WithPurgeSubject(b.subject(pattern))))
}

// each visits a stream's messages on the subjects that match filter.
func each(ctx context.Context, stream natsjs.Stream, filter string, visit func(subject string, sequence uint64, data []byte) error) error {
	consumer, err := stream.CreateConsumer(ctx, natsjs.ConsumerConfig{
		FilterSubject:     filter,
		AckPolicy:         natsjs.AckNonePolicy,
		MemoryStorage:     true,
		Replicas:          1,
		InactiveThreshold: 4 * storeTimeout,
	})
	if err != nil {
		return storeError("list "+filter, err)
	}
	// Should this fail, the consumer expires.
	defer func() { _ = stream.DeleteConsumer(ctx, consumer.CachedInfo().Name) }()
	if consumer.CachedInfo().NumPending == 0 {
		return nil
	}
	messages, err := consumer.Messages(natsjs.PullMaxBytes(8 << 20))
	if err != nil {
		return storeError("list "+filter, err)
	}
	defer messages.Stop()
	defer context.AfterFunc(ctx, messages.Stop)()
	for delivered := uint64(1); ; delivered++ {
		m, err := messages.Next(natsjs.NextMaxWait(storeTimeout))
		if err != nil {
			return storeError("list "+filter, errors.Join(err, ctx.Err()))
		}
		meta, err := m.Metadata()
		if err != nil || meta.Sequence.Consumer != delivered {
			return Errorf(ErrUnavailable, "list %s: a message was lost on the way", filter)
		}
		if err := visit(m.Subject(), meta.Sequence.Stream, m.Data()); err != nil || meta.NumPending == 0 {
			return err
		}
	}
}
