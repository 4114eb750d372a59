package coordinator_test

import (
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/portyard/portyard/coordinator"
	"github.com/portyard/portyard/internal/testing/fleettest"
	"github.com/portyard/portyard/jetstream"
	"github.com/portyard/portyard/protocol"
)

// manualClock stands still until it is advanced.
type manualClock struct{ nanoseconds atomic.Int64 }

func (c *manualClock) now() time.Time { return time.Unix(0, c.nanoseconds.Load()) }

func (c *manualClock) advance(by time.Duration) { c.nanoseconds.Add(int64(by)) }

func startFleetWithClock(t *testing.T, config coordinator.Config) (*fleettest.Fleet, *manualClock) {
	t.Parallel()
	clock := &manualClock{}
	clock.nanoseconds.Store(time.Now().UnixNano())
	config.Now = clock.now
	return fleettest.Start(t, config), clock
}

func TestASilentNodeLosesItsJobAndItsLateResult(t *testing.T) {
	f, clock := startFleetWithClock(t, coordinator.Config{Lease: time.Hour})
	run := f.Submit(settings{}, f.Packages("a")...)
	silent := handNode{f, f.Dial("silent"), "boot"}
	grant := silent.claim("claim")
	f.Must(silent.conn.StageChunk(f.Ctx, jetstream.Upload("claim", protocol.LiveLog), 0, []byte("last words\n")))

	clock.advance(time.Hour)
	tended, err := f.Client.Resume(f.Ctx, run.ID) // It checks the leases before it answers.
	f.Must(err)
	same(t, "the tally at the lease's last instant", tended.Tally, protocol.Tally{Total: 1, Running: 1})

	clock.advance(time.Second)
	f.Node(nodeInfo{}, fleettest.Pass)
	job := f.Finish(run)[0]
	wantError(t, "the late commit", silent.commit(grant, nil), jetstream.ErrStale)
	same(t, "status", job.Status, protocol.StatusPass)
	same(t, "node", job.Node, "node")
	same(t, "the lost attempt's cause", job.Earlier[0].Cause, protocol.CauseNodeLost)
	same(t, "the lost attempt's log", contentOf(f, job.Earlier[0].Objects[protocol.ObjectLog]), "last words\n")
}

func TestAQuarantineEndsAndTheNextIsTwiceAsLong(t *testing.T) {
	f, clock := startFleetWithClock(t, coordinator.Config{QuarantineAfter: 1, MaxFaults: 1})
	f.Submit(settings{}, f.Packages("a", "b")...)
	node := handNode{f, f.Dial("node"), "boot"}
	stateAfter := func(wait time.Duration) protocol.NodeState {
		clock.advance(wait)
		node.heartbeat()
		nodes, err := f.Client.Nodes(f.Ctx)
		f.Must(err)
		return nodes[0].State
	}
	for _, length := range []time.Duration{15 * time.Minute, 30 * time.Minute} {
		f.Must(node.fail(node.claim(length.String()), protocol.CauseSandbox, nil))
		same(t, fmt.Sprint("the state a second before ", length), stateAfter(length-time.Second), protocol.NodeQuarantined)
		same(t, fmt.Sprint("the state a second after ", length), stateAfter(2*time.Second), protocol.NodeReady)
	}
}

func TestAFailureIsCarriedOnlyUntilItsMaxAge(t *testing.T) {
	f, clock := startFleetWithClock(t, coordinator.Config{Lease: 24 * time.Hour})
	f.Node(nodeInfo{}, fleettest.Fail(protocol.CauseCompile))
	night := func() string { return verdicts(f.Port(settings{MaxAgeSeconds: 3600}, f.Packages("a")...)) }
	same(t, "at first", night(), "a FAIL compile-error")
	clock.advance(59 * time.Minute)
	same(t, "within the age", night(), "a FAIL compile-error carried")
	clock.advance(time.Minute)
	same(t, "at the age", night(), "a FAIL compile-error")
}
