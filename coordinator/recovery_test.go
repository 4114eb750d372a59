package coordinator_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/portyard/portyard/coordinator"
	"github.com/portyard/portyard/internal/port"
	"github.com/portyard/portyard/internal/testing/fleettest"
	"github.com/portyard/portyard/jetstream"
	"github.com/portyard/portyard/protocol"
)

var debianOnQEMU = protocol.Lane{Platform: "debian", Target: protocol.TargetQEMU}

// handNode speaks the protocol one request at a time, and renews nothing.
type handNode struct {
	f    *fleettest.Fleet
	conn *jetstream.Conn
	boot string
}

func (n handNode) heartbeat() {
	info := nodeInfo{Target: protocol.TargetQEMU, Platforms: []protocol.Platform{"debian"}, Slots: 1}
	n.f.Must(n.conn.Call(n.f.Ctx, protocol.OpHeartbeat, protocol.Heartbeat{Boot: n.boot, Info: info}, nil))
}

// claim asks until it is granted a job, and ends the test if none comes.
func (n handNode) claim(id string) protocol.Grant {
	for start := time.Now(); ; time.Sleep(10 * time.Millisecond) {
		n.heartbeat()
		var grant protocol.Grant
		err := n.conn.Call(n.f.Ctx, protocol.OpClaim, protocol.Claim{ID: id, Boot: n.boot, Lane: debianOnQEMU}, &grant)
		if err == nil && grant.Job != nil {
			return grant
		}
		if time.Since(start) > time.Minute {
			n.f.Must(errors.Join(fmt.Errorf("claim %s got no job in a minute, only %+v", id, grant), err))
		}
	}
}

func (n handNode) commit(grant protocol.Grant, objects map[string]protocol.Staged) error {
	return n.fail(grant, protocol.CauseLink, objects)
}

func (n handNode) fail(grant protocol.Grant, cause protocol.Cause, objects map[string]protocol.Staged) error {
	lease := protocol.Lease{Job: grant.Job.ID, Fence: grant.Fence}
	return n.conn.Call(n.f.Ctx, protocol.OpCommit, protocol.Commit{Lease: lease, Result: fleettest.Failure(cause).Result, Objects: objects}, nil)
}

func TestRepeatedRequestsChangeNothing(t *testing.T) {
	f := startFleet(t)
	run := f.Submit(settings{}, f.Packages("a", "b")...)
	node := handNode{f, f.Dial("node"), "boot"}
	grant := node.claim("claim")
	same(t, "repeated claim", node.claim("claim"), grant)
	wantError(t, "another node's commit is stale", handNode{f, f.Dial("other"), "boot"}.commit(grant, nil), jetstream.ErrStale)
	f.Must(node.commit(grant, nil))
	wantError(t, "repeated commit is stale", node.commit(grant, nil), jetstream.ErrStale)
	run, err := f.Client.Run(f.Ctx, run.ID)
	f.Must(err)
	same(t, "tally", run.Tally, protocol.Tally{Total: 2, Failed: 1, Waiting: 1})
}

func TestAnUploadThatDoesNotMatchItsHashIsNotCommitted(t *testing.T) {
	f := startFleet(t)
	run := f.Submit(settings{}, f.Packages("a")...)
	node := handNode{f, f.Dial("node"), "boot"}
	grant := node.claim("claim")
	stage := func(text string) protocol.Staged {
		staged, err := node.conn.Stage(f.Ctx, jetstream.Upload("claim", protocol.ObjectLog), strings.NewReader(text), 0)
		f.Must(err)
		return staged
	}
	wrong := stage("what was sent")
	wrong.SHA256 = strings.Repeat("0", 64)
	wantError(t, "commit is refused", node.commit(grant, map[string]protocol.Staged{protocol.ObjectLog: wrong}), jetstream.ErrDamaged)
	f.Must(node.commit(grant, map[string]protocol.Staged{protocol.ObjectLog: stage("sent again")}))
	same(t, "log", contentOf(f, f.Finish(run)[0].Objects[protocol.ObjectLog]), "sent again")
}

func TestANodeReadsOnlyWhatItsJobsNeed(t *testing.T) {
	f := startFleet(t)
	run := f.Submit(settings{}, f.Packages("a")...)
	node := handNode{f, f.Dial("node"), "boot"}
	grant := node.claim("claim")
	read := func(object protocol.Object) error {
		_, err := io.ReadAll(node.conn.Open(f.Ctx, object, time.Second))
		return err
	}
	const refusal = "no job of node node needs object"
	f.Must(read(*grant.Job.Source.Object))
	contains(t, "reading the manifest", read(run.Manifest), refusal)
	f.Must(node.commit(grant, nil))
	contains(t, "reading the source after the commit", read(*grant.Job.Source.Object), refusal)
	contains(t, "a client's request", node.conn.Call(f.Ctx, "cancel", run.ID, nil), `has no "cancel" request for node`)
}

func TestAJobThatKeepsKillingNodesIsSetAside(t *testing.T) {
	f := startFleet(t)
	run := f.Submit(settings{}, f.Packages("poison")...)
	conn := f.Dial("node")
	for _, boot := range []string{"first", "second", "third"} {
		handNode{f, conn, boot}.claim(boot)
	}
	f.Node(nodeInfo{}, fleettest.Pass)
	same(t, "verdicts", verdicts(f.Finish(run)), "poison FAIL kills-nodes")
}

func TestABuildGoesOnThroughARestart(t *testing.T) {
	f := startFleet(t)
	proceed := make(chan struct{})
	node := f.Node(nodeInfo{}, func(ctx context.Context, job protocol.Job, session port.Session) port.Outcome {
		select {
		case <-proceed:
		case <-ctx.Done():
		}
		return fleettest.Pass(ctx, job, session)
	})
	run := f.Submit(settings{}, f.Packages("a", "b", "c")...)
	f.AwaitJob(run, isRunning)
	f.Down()
	close(proceed)
	f.Up()
	same(t, "verdicts", verdicts(f.Finish(run)), "a PASS, b PASS, c PASS")
	same(t, "builds", len(node.Built()), 3)
}

func TestAnInterruptedRunWaitsAndResumesFromItsCheckpoint(t *testing.T) {
	for _, how := range []string{"interrupt", "kill"} {
		t.Run(how, func(t *testing.T) {
			t.Parallel()
			f := fleettest.Start(t, coordinator.Config{Embedded: true})
			run := f.Submit(settings{Attached: true}, f.Packages("done", "midway")...)
			f.AwaitJob(run, func(job protocol.JobRecord) bool { return job.Name == "done" && job.State == protocol.JobQueued })
			saved := make(chan struct{})
			first := f.Node(nodeInfo{Run: run.ID}, func(ctx context.Context, job protocol.Job, session port.Session) port.Outcome {
				if job.Package.Name == "done" {
					return fleettest.Pass(ctx, job, session)
				}
				if err := session.Checkpoint(ctx, protocol.Checkpoint{Attempts: 2}); err != nil {
					t.Error(err)
				}
				close(saved)
				return fleettest.Hang(ctx, job, session)
			})
			<-saved
			f.AwaitJob(run, func(job protocol.JobRecord) bool { return job.Status == protocol.StatusPass })
			if how == "kill" {
				first.Kill()
			} else {
				f.Must(first.Stop())
			}
			f.Down()
			f.Up()

			other := f.Submit(settings{Attached: true}, f.Packages("other")...)
			stranger := f.Node(nodeInfo{Name: "stranger", Run: other.ID}, fleettest.Pass)
			f.Finish(other)
			f.AwaitJob(run, waitsFor("--resume"))
			same(t, "the new run built", stranger.Built(), []string{"other"})

			resumed, err := f.Client.Resume(f.Ctx, "")
			f.Must(err)
			second := f.Node(nodeInfo{Name: "second", Run: resumed.ID}, fleettest.Pass)
			jobs := f.Finish(run)
			same(t, "verdicts", verdicts(jobs), "done PASS, midway PASS")
			same(t, "resumed", []any{second.Built(), lastJob(second).Checkpoint.Attempts, jobs[1].Losses}, []any{[]string{"midway"}, 2, 0})
		})
	}
}

func TestAStoppingNodeFinishesItsJobWithinTheGrace(t *testing.T) {
	f := startFleet(t)
	proceed := make(chan struct{})
	node := f.NodeWithGrace(nodeInfo{}, time.Hour, func(ctx context.Context, job protocol.Job, session port.Session) port.Outcome {
		session.Event(protocol.Event{Kind: protocol.EventPhase, Name: "build"})
		<-proceed
		return fleettest.Pass(ctx, job, session)
	})
	run := f.Submit(settings{}, f.Packages("a", "b")...)
	f.AwaitJob(run, func(job protocol.JobRecord) bool { return job.Phase == "build" })
	stopped := make(chan error)
	go func() { stopped <- node.Stop() }()
	f.AwaitNode("node", protocol.NodeDraining)
	close(proceed)
	f.Must(<-stopped)
	run, err := f.Client.Run(f.Ctx, run.ID)
	f.Must(err)
	same(t, "tally", run.Tally, protocol.Tally{Total: 2, Passed: 1, Waiting: 1})
}

func TestASecondProcessTakesOverANodesName(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t, coordinator.Config{Lease: 2 * time.Second})
	first := f.Node(nodeInfo{}, fleettest.Pass)
	f.AwaitNode("node", protocol.NodeReady)
	f.Node(nodeInfo{}, fleettest.Pass)
	wantError(t, "the first is told", first.Wait(), jetstream.ErrStale)
}

func TestInfrastructureFaultsAreRetriedABoundedNumberOfTimes(t *testing.T) {
	f := startFleet(t)
	var flaky atomic.Int32
	f.Node(nodeInfo{}, func(ctx context.Context, job protocol.Job, session port.Session) port.Outcome {
		if job.Package.Name == "flaky" && flaky.Add(1) > 2 {
			return fleettest.Pass(ctx, job, session)
		}
		return fleettest.Failure(protocol.CauseNetwork)
	})
	jobs := f.Port(settings{}, f.Packages("flaky", "hopeless")...)
	same(t, "verdicts", verdicts(jobs), "flaky PASS, hopeless FAIL network")
	same(t, "earlier tries", []int{len(jobs[0].Earlier), len(jobs[1].Earlier)}, []int{2, 3})
}

func TestANodeThatFailsEverythingIsQuarantined(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t, coordinator.Config{QuarantineAfter: 2, Backoff: 500 * time.Millisecond})
	broken := f.Node(nodeInfo{Name: "broken"}, fleettest.Fail(protocol.CauseSandbox))
	run := f.Submit(settings{}, f.Packages(strings.Split("abcdefghijkl", "")...)...)
	contains(t, "the reason names the fault", f.AwaitNode("broken", protocol.NodeQuarantined).Reason, "scripted sandbox")
	f.AwaitJob(run, waitsFor("broken is quarantined"))
	f.Node(nodeInfo{}, fleettest.Pass)
	same(t, "passes", strings.Count(verdicts(f.Finish(run)), "PASS"), 12)
	if eaten := len(broken.Built()); eaten > 6 {
		t.Errorf("the broken node took %d jobs", eaten)
	}
	f.Must(f.Client.Drain(f.Ctx, "broken", false))
	f.AwaitNode("broken", protocol.NodeReady)
}

func TestRetryKeepsEarlierTriesAndHonoursItsFilters(t *testing.T) {
	f := startFleet(t)
	node := f.Node(nodeInfo{}, func(ctx context.Context, job protocol.Job, session port.Session) port.Outcome {
		if job.Package.Name == "good" || job.Options.Model == "wiser" {
			return fleettest.Pass(ctx, job, session)
		}
		return fleettest.Failure(protocol.Cause(job.Package.Name))
	})
	f.Node(nodeInfo{Name: "board", Target: protocol.TargetNative}, fleettest.Pass)
	run := f.Submit(settings{Options: protocol.Options{NoLLM: true, ISA: "rv64gcv"}}, f.Packages("good", "assembly", "libc")...)
	before := f.Finish(run)
	f.Edit("assembly", "mended")
	f.Edit("libc", "mended")
	retry := func(retry protocol.Retry, chosen int) []protocol.JobRecord {
		t.Helper()
		_, jobs, err := f.Client.Retry(f.Ctx, retry)
		f.Must(err)
		same(t, "jobs chosen", len(jobs), chosen)
		return f.Finish(run)
	}

	jobs := retry(protocol.Retry{Causes: []protocol.Cause{protocol.CauseLibc}, SameRevision: true}, 1)
	same(t, "same revision", []any{jobs[2].Source, len(jobs[2].Earlier), len(jobs[1].Earlier)}, []any{before[2].Source, 1, 0})

	f.Down()
	f.Up()
	jobs = retry(protocol.Retry{Names: []string{"assembly"}, Options: protocol.Options{Model: "wiser", TimeoutSeconds: 7}}, 1)
	same(t, "verdicts", verdicts(jobs), "good PASS, assembly PASS, libc FAIL libc")
	same(t, "earlier try", jobs[1].Earlier, []protocol.Attempt{before[1].Attempt})
	if revision := jobs[1].Source.Revision; revision == before[1].Source.Revision {
		t.Errorf("the retry built the old revision %s", revision)
	}
	same(t, "options", lastJob(node).Options, protocol.Options{Model: "wiser", TimeoutSeconds: 7, ISA: "rv64gcv"})

	jobs = retry(protocol.Retry{Targets: []protocol.Target{protocol.TargetNative}}, 1)
	same(t, "on a board", []any{verdicts(jobs[2:]), jobs[3].Node}, []any{"libc FAIL libc, libc PASS", "board"})
	retry(protocol.Retry{Names: []string{"good"}}, 0)
	_, _, err := f.Client.Retry(f.Ctx, protocol.Retry{Names: []string{"typo"}})
	contains(t, "an unknown name", err, `has no package "typo"`)
	same(t, "builds on QEMU", len(node.Built()), 5)
}

func TestAnImageOutOfEveryonesReachQuarantinesNobody(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t, coordinator.Config{QuarantineAfter: 1, MaxFaults: 2})
	for _, name := range []string{"one", "two"} {
		f.Node(nodeInfo{Name: name, Platforms: []protocol.Platform{"debian", "alpine"}}, fleettest.Fail(protocol.CauseImage))
		f.AwaitNode(name, protocol.NodeReady)
	}
	jobs := f.Port(settings{Platforms: []protocol.Platform{"alpine"}}, f.Packages("a", "b")...)
	same(t, "verdicts", verdicts(jobs), "a FAIL image-unavailable, b FAIL image-unavailable")
	if node := jobs[0].Node; node == jobs[0].Earlier[0].Node {
		t.Errorf("both attempts were on node %s", node)
	}
	same(t, "nodes", f.Coordinator.Stats().Nodes, map[protocol.NodeState]int{protocol.NodeReady: 2})
}

func TestTheCacheCatchesUpWithACommitAfterACrash(t *testing.T) {
	f := startFleet(t)
	packages := f.Packages("built", "waiting")
	packages[1].Requires.MemoryMB = 1 << 20
	f.Node(nodeInfo{MemoryMB: 1024}, fleettest.Pass)
	run := f.Submit(settings{}, packages...)
	f.AwaitJob(run, func(job protocol.JobRecord) bool { return job.Status == protocol.StatusPass })
	// The store is left as if the coordinator had died between the commit and the cache's write.
	f.Coordinator.Close()
	cache, err := f.Store.Bucket(f.Ctx, "cache")
	f.Must(err)
	f.Must(cache.Delete(f.Ctx, ">"))
	f.Down()
	f.Up()
	_, err = f.Client.Cancel(f.Ctx, run.ID)
	f.Must(err)
	f.Finish(run)
	same(t, "verdicts", verdicts(f.Port(settings{}, packages[0])), "built PASS cached")
}
