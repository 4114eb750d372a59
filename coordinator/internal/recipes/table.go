package recipes

import (
	"context"
	"hash/maphash"
	"maps"
	"slices"
	"sync"

	"github.com/portyard/portyard/coordinator/internal/kv"
	"github.com/portyard/portyard/jetstream"
)

// table is a bucket that is held whole in memory. Its values are replaced, never changed in place.
type table[T any] struct {
	bucket *jetstream.Bucket
	seed   maphash.Seed
	// writes let changes to different keys overlap.
	writes [64]sync.Mutex

	mu     sync.RWMutex
	values map[string]T
}

func openTable[T any](ctx context.Context, store *jetstream.Store, name string) (*table[T], error) {
	bucket, err := store.Bucket(ctx, name)
	if err != nil {
		return nil, err
	}
	t := &table[T]{bucket: bucket, seed: maphash.MakeSeed(), values: map[string]T{}}
	return t, kv.Each(ctx, bucket, ">", func(value T, stored jetstream.Record) { t.values[stored.Key] = value })
}

func (t *table[T]) get(key string) T {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.values[key]
}

func (t *table[T]) all() []T {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return slices.Collect(maps.Values(t.values))
}

// change stores what edit makes of a value, which is zero if absent, unless edit returns false.
func (t *table[T]) change(ctx context.Context, key string, edit func(*T) bool) error {
	write := &t.writes[maphash.String(t.seed, key)%uint64(len(t.writes))]
	write.Lock()
	defer write.Unlock()
	value := t.get(key)
	if !edit(&value) {
		return nil
	}
	if err := t.bucket.Put(ctx, key, value); err != nil {
		return err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.values[key] = value
	return nil
}
