package coordinator

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/portyard/portyard/coordinator/internal/kv"
	"github.com/portyard/portyard/jetstream"
	"github.com/portyard/portyard/protocol"
)

func nameKey(kind, name string) string { return kind + "." + kv.Token(name) }

// findNamed returns nil when the name is unknown, or its object has been evicted or is damaged.
func (c *Coordinator) findNamed(ctx context.Context, kind, name string) (*protocol.Object, error) {
	var named kv.NamedObject
	if _, err := c.names.Get(ctx, nameKey(kind, name), &named); errors.Is(err, ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	if stored, err := c.store.Objects.Whole(ctx, named.Object); !stored {
		return nil, err
	}
	return &named.Object, nil
}

func (c *Coordinator) putNamed(ctx context.Context, sender, kind, name string, staged protocol.Staged) (protocol.Object, error) {
	object, err := c.promote(ctx, sender, staged)
	if err == nil {
		err = c.names.Put(ctx, nameKey(kind, name), kv.NamedObject{Version: protocol.Version, Object: object, By: sender, At: c.now().UTC()})
	}
	if !errors.Is(err, jetstream.ErrUnavailable) {
		c.dropBatch(ctx, sender, staged.Upload)
	}
	return object, err
}

func sourceName(source protocol.Source) string { return string(source.Kind) + " " + source.Revision }

// findSources returns the uploads that the store has, by sourceName.
func (c *Coordinator) findSources(ctx context.Context, names []string) (map[string]protocol.Object, error) {
	found := map[string]protocol.Object{}
	for _, name := range names {
		object, err := c.findNamed(ctx, kv.NamedSource, name)
		if err != nil {
			return nil, err
		}
		if object != nil {
			found[name] = *object
		}
	}
	return found, nil
}

type sourceUpload struct {
	Name   string          `json:"name"`
	Staged protocol.Staged `json:"staged"`
}

func (c *Coordinator) putSource(ctx context.Context, upload sourceUpload) (protocol.Object, error) {
	return c.putNamed(ctx, protocol.ClientSender, kv.NamedSource, upload.Name, upload.Staged)
}

func (c *Coordinator) findImage(ctx context.Context, name, key string) (*protocol.Object, error) {
	object, err := c.findNamed(ctx, kv.NamedImage, key)
	if object != nil {
		c.locked(func() { c.images[object.Name] = true })
		c.log.Debug("image handed over", "node", name, "key", key)
	}
	return object, err
}

func (c *Coordinator) shareImage(ctx context.Context, name string, image protocol.SharedImage) (nothing, error) {
	_, err := c.putNamed(ctx, name, kv.NamedImage, image.Key, image.Staged)
	if err == nil {
		c.log.Info("image shared", "node", name, "key", kv.Shorten(image.Key, kv.MaxText), "bytes", image.Staged.Size)
	}
	return nothing{}, err
}

// readForNode lets a node read shared images and what the jobs that it holds need, and nothing else.
func (c *Coordinator) readForNode(ctx context.Context, name string, read protocol.Read) (protocol.Chunk, error) {
	allowed := withLock(c, func() bool {
		var needed []*protocol.Object
		for j := range c.held[name] {
			needed = append(append(needed, j.record.Source.Object), builtObjects(j.record)...)
			spec, _ := j.suppliedSpecLocked() // A job that is blocked has no supplies.
			for _, supply := range spec.Supplies {
				needed = append(needed, supply.Objects()...)
			}
			if tune := c.cache.PreviousTune(j.record); tune != nil {
				needed = append(needed, &tune.Result, tune.Outputs, tune.Source.Object)
			}
		}
		return c.images[read.Name] || slices.ContainsFunc(needed, func(o *protocol.Object) bool { return o != nil && o.Name == read.Name })
	})
	if !allowed {
		return protocol.Chunk{}, fmt.Errorf("no job of node %s needs object %.80q", name, read.Name)
	}
	return c.store.Objects.Read(ctx, read)
}
