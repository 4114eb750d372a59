package coordinator_test

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"testing"
	"time"

	"github.com/portyard/portyard/coordinator"
	"github.com/portyard/portyard/coordinator/internal/retention"
	"github.com/portyard/portyard/internal/testing/fleettest"
	"github.com/portyard/portyard/protocol"
)

func TestAnInterruptedRunIsKeptUntilItEnds(t *testing.T) {
	f, clock := startFleetWithClock(t, coordinator.Config{})
	run := f.Submit(settings{Attached: true}, f.Packages("a")...)
	prune := func() int {
		clock.advance(48 * time.Hour)
		pruned, err := f.Client.Prune(f.Ctx, coordinator.Retention{MaxAge: time.Hour, MaxBytes: 1})
		f.Must(err)
		return pruned.Runs
	}
	same(t, "runs removed while it can be resumed", prune(), 0)
	_, err := f.Client.Resume(f.Ctx, "")
	f.Must(err)
	f.Node(nodeInfo{Run: run.ID}, fleettest.Pass)
	same(t, "the resumed run", verdicts(f.Finish(run)), "a PASS")
	same(t, "runs removed after its end", prune(), 1)
}

// stubbornFleet cannot delete one run.
type stubbornFleet struct {
	retention.Fleet
	run string
}

func (f stubbornFleet) DeleteRun(ctx context.Context, id string) error {
	if id == f.run {
		return errors.New("permission denied")
	}
	return f.Fleet.DeleteRun(ctx, id)
}

func TestARunThatCannotBeDeletedIsReported(t *testing.T) {
	f := startFleet(t)
	f.Node(nodeInfo{}, fleettest.Pass)
	stubborn := f.Port(settings{}, f.Packages("a")...)[0].Run
	f.Port(settings{}, f.Packages("b")...)
	pruner := f.Coordinator.Pruner()
	pruner.Fleet = stubbornFleet{pruner.Fleet, stubborn}
	pruned, err := f.Coordinator.PruneAt(f.Ctx, coordinator.Retention{MaxAge: time.Hour}, time.Now().Add(48*time.Hour))
	contains(t, "the error", err, "delete run "+stubborn+": permission denied")
	same(t, "runs removed all the same", pruned.Runs, 1)
}

func TestAShortDiskSparesTheNewestRunUnlessItsOutputsMakeTheRoom(t *testing.T) {
	f := startFleet(t)
	f.Node(nodeInfo{}, passWithOutputsOf(2<<20))
	old := f.Port(settings{}, f.Packages("old")...)[0].Objects[protocol.ObjectOutputs]
	newest := f.Port(settings{}, f.Packages("newest")...)[0].Objects[protocol.ObjectOutputs]
	var log bytes.Buffer
	pruner := f.Coordinator.Pruner()
	pruner.Log = slog.New(slog.NewTextHandler(&log, nil))
	storedAfter := func(short int64) [2]bool {
		_, err := pruner.Prune(f.Ctx, coordinator.Retention{}, short, time.Now().Add(time.Hour))
		f.Must(err)
		_, oldErr := f.Client.Open(f.Ctx, old)
		_, newestErr := f.Client.Open(f.Ctx, newest)
		return [2]bool{oldErr == nil, newestErr == nil}
	}
	same(t, "outputs kept when another program has filled the disk", storedAfter(1<<30), [2]bool{false, true})
	contains(t, "the log", log.String(), "evicted to make room")
	contains(t, "the log", log.String(), old.Name)
	same(t, "outputs kept when the last ones make the room", storedAfter(1<<20), [2]bool{false, false})
}
