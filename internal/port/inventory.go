package port

import (
	"context"

	"github.com/portyard/portyard/internal/base/archive"
	"github.com/portyard/portyard/internal/port/contents"
	"github.com/portyard/portyard/internal/port/workbench"
	"github.com/portyard/portyard/internal/ship"
	"github.com/portyard/portyard/protocol"
)

// takeInventory records what a PASS would install, and returns its outputs with the inventory before them.
func (p *porting) takeInventory(ctx context.Context, built *workbench.Build, roots []archive.Root) ([]archive.Root, error) {
	result := &p.outcome.Result
	if result.Status != protocol.StatusPass {
		return roots, nil
	}
	p.journal.Enter("pack")
	defer p.journal.Clock.Pause()() // a node's first look at the distribution's lists downloads them
	found, roots, err := contents.Record(ctx, contents.Build{
		Package: p.job.Package, Result: *result, Roots: roots, Pristine: p.bench.Pristine,
		InstallError: built.InstallError, Run: built.Runner().Run, Sandboxes: p.cfg.Sandboxes, Supplies: p.bench.Supplies,
	}, p.session.Dir())
	if err != nil {
		return nil, err
	}
	result.Contents = &found
	if err := ship.Check(p.job.Package.Shipping, *result); err != nil {
		p.journal.Printf("==> it cannot be packaged, since %v", err)
	} else if found.Picked {
		p.journal.Printf("==> it installs no program or library, so its packages hold the main ones that it built")
	}
	return roots, nil
}
