package port

import (
	"context"

	"github.com/portyard/portyard/internal/port/journal"
	"github.com/portyard/portyard/internal/sandbox"
)

// untimedIndex stops the job's clock, as the first lookup on a node downloads the distribution's index.
type untimedIndex struct {
	index sandbox.Index
	clock *journal.Clock
}

func (p *porting) index(ctx context.Context) (sandbox.Index, error) {
	index, err := p.cfg.Sandboxes.Index(ctx, p.job.Platform)
	if err != nil {
		return nil, err
	}
	return untimedIndex{index, p.journal.Clock}, nil
}

func (x untimedIndex) Search(ctx context.Context, patterns ...string) ([]sandbox.PackagedFile, error) {
	defer x.clock.Pause()()
	return x.index.Search(ctx, patterns...)
}

func (x untimedIndex) Has(ctx context.Context, name string) (bool, error) {
	defer x.clock.Pause()()
	return x.index.Has(ctx, name)
}

func (x untimedIndex) Closure(ctx context.Context, names ...string) (map[string]int64, error) {
	defer x.clock.Pause()()
	return x.index.Closure(ctx, names...)
}
