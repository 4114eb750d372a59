package coordinator

import (
	"context"

	"github.com/portyard/portyard/coordinator/internal/kv"
	"github.com/portyard/portyard/jetstream"
	"github.com/portyard/portyard/protocol"
)

const opKeepPublished = "keep-published"

type publishedObjects struct {
	Repository string            `json:"repository"`
	Objects    []protocol.Object `json:"objects"`
}

// KeepPublished keeps the objects that a repository was made from, in place of those that it named before.
// Pruning never takes them.
func (client *Client) KeepPublished(ctx context.Context, repository string, objects []protocol.Object) error {
	return client.do(ctx, opKeepPublished, publishedObjects{repository, objects})
}

// keepPublished gives each object a name of its own, and writes only those that have changed.
func (c *Coordinator) keepPublished(ctx context.Context, published publishedObjects) error {
	prefix, stale := nameKey(kv.NamedPublished, published.Repository), map[string]bool{}
	if err := c.names.Each(ctx, prefix+".*", func(stored jetstream.Record) error { stale[stored.Key] = true; return nil }); err != nil {
		return err
	}
	for _, object := range published.Objects {
		key := nameKey(prefix, object.Name)
		if _, stored := stale[key]; !stored {
			named := kv.NamedObject{Version: protocol.Version, Object: object, By: protocol.ClientSender, At: c.now().UTC()}
			if err := c.names.Put(ctx, key, named); err != nil {
				return err
			}
		}
		stale[key] = false
	}
	for key, isStale := range stale {
		if isStale {
			if err := c.names.Delete(ctx, key); err != nil {
				return err
			}
		}
	}
	return nil
}
