package jetstream

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"strings"
	"time"

	natsjs "github.com/nats-io/nats.go/jetstream"

	"github.com/portyard/portyard/protocol"
)

// maxDeleteGrace is how long the use of an object is remembered.
const maxDeleteGrace = time.Hour

// StoredObject is an object and the time it was stored.
type StoredObject struct {
	protocol.Object
	StoredAt time.Time
}

func (o *Objects) touch(name string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if _, known := o.used[name]; !known && len(o.used)%4096 == 4095 {
		maps.DeleteFunc(o.used, func(_ string, at time.Time) bool { return time.Since(at) > maxDeleteGrace })
	}
	o.used[name] = time.Now()
}

func (o *Objects) setWriting(subject string, writing bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if writing {
		o.writing[subject] = true
	} else {
		delete(o.writing, subject)
	}
}

func (o *Objects) eachInfo(ctx context.Context, visit func(natsjs.ObjectInfo)) (unreadable []string, err error) {
	return o.store.each(ctx, objectStream, metaSubject+">", func(m storedMessage) error {
		var info natsjs.ObjectInfo
		if err := json.Unmarshal(m.Data, &info); err != nil {
			return err
		}
		if !info.Deleted {
			visit(info)
		}
		return nil
	})
}

// List returns every object, oldest first.
func (o *Objects) List(ctx context.Context) ([]StoredObject, error) {
	objects, _, err := o.list(ctx)
	return objects, err
}

func (o *Objects) list(ctx context.Context) (objects []StoredObject, unreadable []string, err error) {
	unreadable, err = o.eachInfo(ctx, func(info natsjs.ObjectInfo) {
		objects = append(objects, StoredObject{objectOf(strings.TrimPrefix(info.Name, "sha256-"), int64(info.Size)), info.ModTime})
	})
	return objects, unreadable, err
}

// Delete removes an object, unless Put or Has met it within grace, which is at most an hour.
// Such an object may be named by a record that the caller has not seen.
func (o *Objects) Delete(ctx context.Context, name string, grace time.Duration) (deleted bool, err error) {
	defer o.lock(name)()
	o.mu.Lock()
	used, known := o.used[name]
	o.mu.Unlock()
	if known && time.Since(used) < grace {
		return false, nil
	}
	return o.deleteLocked(ctx, name)
}

func (o *Objects) deleteLocked(ctx context.Context, name string) (deleted bool, err error) {
	info, err := o.info(ctx, name)
	if errors.Is(err, ErrNotFound) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	// The name goes first, so that a crash leaks chunks and leaves no broken object.
	for _, subject := range []string{metaSubjectOf(name), chunkSubject + info.NUID} {
		if err := o.store.purge(ctx, o.stream, subject); err != nil {
			return false, storeError("delete an object", err)
		}
	}
	return true, nil
}

// SweepChunks removes the chunks of writes that never finished, and returns how many writes.
func (o *Objects) SweepChunks(ctx context.Context) (int, error) {
	// In this order, a write that is under way shows in one of the last two lists.
	state, err := o.freshInfo(ctx, natsjs.WithSubjectFilter(chunkSubject+">"))
	if err != nil {
		return 0, err
	}
	leaked := state.Subjects
	o.mu.Lock()
	maps.DeleteFunc(leaked, func(subject string, _ uint64) bool { return o.writing[subject] })
	o.mu.Unlock()
	unreadable, err := o.eachInfo(ctx, func(info natsjs.ObjectInfo) { delete(leaked, chunkSubject+info.NUID) })
	// A name that cannot be read may yet be mended, and needs its chunks then.
	if err != nil || len(unreadable) > 0 {
		return 0, err
	}
	swept := 0
	for subject := range leaked {
		if err := o.store.purge(ctx, o.stream, subject); err != nil {
			return swept, storeError("sweep chunks", err)
		}
		swept++
	}
	return swept, nil
}

// Bytes is the room that all objects take.
func (o *Objects) Bytes(ctx context.Context) (int64, error) {
	state, err := o.freshInfo(ctx)
	return int64(state.Bytes), err
}

// freshInfo uses a handle of its own, since Stream.Info writes to the handle without a lock.
func (o *Objects) freshInfo(ctx context.Context, options ...natsjs.StreamInfoOpt) (natsjs.StreamState, error) {
	stream, err := o.conn.js.Stream(ctx, objectStream)
	if err != nil {
		return natsjs.StreamState{}, storeError("inspect the object store", err)
	}
	info, err := stream.Info(ctx, options...)
	if err != nil {
		return natsjs.StreamState{}, storeError("inspect the object store", err)
	}
	return info.State, nil
}
