package daemon

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/portyard/portyard/coordinator"
	"github.com/portyard/portyard/internal/base/wait"
	"github.com/portyard/portyard/internal/local"
	"github.com/portyard/portyard/jetstream"
)

const (
	// A coordinator service takes a few seconds to reopen a store whose files need mending.
	reopenWait  = 3 * time.Second
	reopenTries = 5
)

// Fsck describes a check of a whole store.
type Fsck struct {
	// Dir is the store's folder, if it is on this machine.
	Dir    string
	Repair bool
	// Open reaches the coordinator, and opens the store if nobody has.
	Open func() (*local.Fleet, error)
}

// Run checks the store. Opening one mends its files, so without Repair it stops at files that are damaged.
func (f Fsck) Run(ctx context.Context) (coordinator.StoreReport, error) {
	if f.Dir != "" {
		files, err := jetstream.InspectFiles(f.Dir)
		if err != nil && !errors.Is(err, jetstream.ErrBusy) {
			return coordinator.StoreReport{}, err
		}
		if len(files) > 0 && !f.Repair {
			logged, err := jetstream.LoggedDamage(f.Dir)
			return coordinator.StoreReport{Damage: slices.Concat(logged, files), Reopen: true}, err
		}
	}
	fleet, err := f.Open()
	if err != nil {
		return coordinator.StoreReport{}, err
	}
	defer fleet.Close()
	for try := 1; ; try++ {
		report, err := fleet.Client.CheckStore(ctx, coordinator.StoreCheck{Deep: true, Repair: f.Repair})
		if err != nil || !report.Reopen || !f.Repair || try == reopenTries || !wait.For(ctx, reopenWait) {
			return report, err
		}
	}
}
