package sandbox

import (
	"context"

	"github.com/portyard/portyard/protocol"
)

// Packaged implements Provider.
func (p *Pool) Packaged(ctx context.Context, platform protocol.Platform, names ...string) (bool, error) {
	index, err := p.catalogs.Index(platform)
	if err != nil {
		return false, err
	}
	return index.HasAny(ctx, names...)
}
