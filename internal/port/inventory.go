package port

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"time"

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
	found, inventory, err := contents.Read(ctx, contents.Build{
		Package: p.job.Package, Result: *result, Roots: roots, Pristine: p.bench.Pristine,
		InstallError: built.InstallError, Run: built.Runner().Run, Sandboxes: p.cfg.Sandboxes,
	})
	if err != nil {
		return nil, err
	}
	result.Contents = &found
	if err := ship.Check(p.job.Package.Shipping, *result); err != nil {
		p.journal.Printf("==> it cannot be packaged, since %v", err)
	} else if found.Picked {
		p.journal.Printf("==> it installs no program or library, so its packages hold the main ones that it built")
	}
	encoded, err := json.Marshal(inventory)
	if err != nil {
		return nil, err
	}
	file := filepath.Join(p.session.Dir(), protocol.OutputsInventory)
	if err := os.WriteFile(file, encoded, 0o644); err != nil {
		return nil, err
	}
	return append([]archive.Root{{Dir: file, Prefix: protocol.OutputsInventory}}, roots...), archive.SetModTime(file, time.Unix(p.bench.Epoch, 0))
}
