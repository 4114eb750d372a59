package coordinator_test

import (
	"errors"
	"testing"
	"time"

	"github.com/portyard/portyard/coordinator"
	"github.com/portyard/portyard/internal/testing/fleettest"
	"github.com/portyard/portyard/protocol"
)

func TestPruningSparesWhatIsPublishedUntilItIsForgotten(t *testing.T) {
	f := fleettest.Start(t, coordinator.Config{})
	f.Node(protocol.NodeInfo{Name: "builder"}, fleettest.Pass)
	outputs := f.Port(protocol.RunSettings{}, f.Packages("shipped")...)[0].Objects[protocol.ObjectOutputs]
	openAfterPruning := func(published ...protocol.Object) error {
		f.Must(f.Client.KeepPublished(f.Ctx, "repository", published))
		_, err := f.Coordinator.PruneAt(f.Ctx, coordinator.Retention{MaxAge: time.Hour, MaxBytes: 1}, time.Now().Add(48*time.Hour))
		f.Must(err)
		_, err = f.Client.Open(f.Ctx, outputs)
		return err
	}
	if err := openAfterPruning(outputs); err != nil {
		t.Fatalf("the published outputs: %v", err)
	}
	if err := openAfterPruning(); !errors.Is(err, coordinator.ErrNotFound) {
		t.Errorf("opening the forgotten outputs gave %v, want them pruned", err)
	}
}
