package coordinator_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/portyard/portyard/coordinator"
	"github.com/portyard/portyard/internal/port"
	"github.com/portyard/portyard/internal/testing/fleettest"
	"github.com/portyard/portyard/protocol"
)

func diffOfLatest(f *fleettest.Fleet) coordinator.Comparison {
	comparison, err := f.Client.Diff(f.Ctx, "", "")
	f.Must(err)
	return comparison
}

func TestAStoppedRetryKeepsTheEarlierVerdicts(t *testing.T) {
	for name, stop := range map[string]func(*fleettest.Fleet, *manualClock){
		"cancelled": func(f *fleettest.Fleet, _ *manualClock) {
			_, err := f.Client.Cancel(f.Ctx, "")
			f.Must(err)
		},
		"past its deadline": func(_ *fleettest.Fleet, clock *manualClock) { clock.advance(2 * time.Hour) },
	} {
		t.Run(name, func(t *testing.T) {
			f, clock := startFleetWithClock(t, coordinator.Config{Lease: 24 * time.Hour})
			f.Node(nodeInfo{}, func(ctx context.Context, job protocol.Job, session port.Session) port.Outcome {
				switch {
				case job.Options.NoAccel:
					return fleettest.Hang(ctx, job, session)
				case job.Package.Name == "good":
					return fleettest.Pass(ctx, job, session)
				}
				return fleettest.Failure(protocol.CauseCompile)
			})
			first := f.Port(settings{}, f.Packages("a", "b", "good")...)
			for range 2 {
				run, _, err := f.Client.Retry(f.Ctx, protocol.Retry{
					Names: []string{"a", "b", "good"}, Options: protocol.Options{Force: true, NoAccel: true},
					Deadline: clock.now().Add(time.Hour),
				})
				f.Must(err)
				f.AwaitJob(run, isRunning)
				stop(f, clock)
				jobs := f.Finish(run)
				same(t, "verdicts", verdicts(jobs), "a FAIL compile-error, b FAIL compile-error, good PASS")
				same(t, "the pass's outputs", jobs[2].Objects, first[2].Objects)
				same(t, "the stopped try", jobs[0].Earlier[len(jobs[0].Earlier)-1].Status, protocol.StatusSkipped)
				same(t, "newly failing", len(diffOfLatest(f).NewlyFailing), 2)
			}
			entries, err := f.Client.CacheEntries(f.Ctx)
			f.Must(err)
			same(t, "proofs, to which the retry's options add none", len(entries[0].Proofs), 1)
			_, reopened, err := f.Client.Retry(f.Ctx, protocol.Retry{Causes: []protocol.Cause{protocol.CauseCompile}})
			f.Must(err)
			same(t, "jobs that a retry finds by their cause", len(reopened), 2)
		})
	}
}

func passWithTests(status string) fleettest.Script {
	return func(ctx context.Context, job protocol.Job, session port.Session) port.Outcome {
		outcome := fleettest.Pass(ctx, job, session)
		outcome.Result.Tests = &protocol.Tests{Status: status}
		return outcome
	}
}

func TestAnOutageHidesNoRegression(t *testing.T) {
	for name, c := range map[string]struct {
		outage, broken fleettest.Script
		want           string
	}{
		"of the build": {fleettest.Fail(protocol.CauseNetwork), fleettest.Fail(protocol.CauseCompile), "1 newly failing"},
		"by a typo":    {fleettest.Fail(protocol.CauseBadRequest), fleettest.Fail(protocol.CauseCompile), "1 newly failing"},
		"of the tests": {passWithTests(protocol.TestsError), passWithTests(protocol.TestsFailed), "1 with newly failing tests"},
	} {
		t.Run(name, func(t *testing.T) {
			f := startFleet(t)
			night := func(script fleettest.Script) coordinator.Comparison {
				node := f.Node(nodeInfo{}, script)
				f.Port(settings{Options: protocol.Options{Force: true}}, f.Packages("a")...)
				f.Must(node.Stop())
				return diffOfLatest(f)
			}
			night(passWithTests(protocol.TestsPassed))
			contains(t, "the night of the outage", night(c.outage).Headline(), "0 newly failing")
			contains(t, "the night after", night(c.broken).Headline(), c.want)
		})
	}
}

func TestAnOutageInARetryHidesNoRegression(t *testing.T) {
	f := startFleet(t)
	node := f.Node(nodeInfo{}, fleettest.Fail(protocol.CauseCompile))
	f.Port(settings{}, f.Packages("a")...)
	f.Must(node.Stop())
	f.Node(nodeInfo{}, fleettest.Fail(protocol.CauseNetwork))
	run, _, err := f.Client.Retry(f.Ctx, protocol.Retry{})
	f.Must(err)
	same(t, "the retry", verdicts(f.Finish(run)), "a FAIL network")
	contains(t, "the diff", diffOfLatest(f).Headline(), "1 newly failing")
}

func TestTestsThatDidNotFinishAreRunAgain(t *testing.T) {
	for status, want := range map[string]string{
		protocol.TestsPassed: "a PASS cached", protocol.TestsFailed: "a PASS cached",
		protocol.TestsError: "a PASS", protocol.TestsTimeout: "a PASS",
	} {
		t.Run(status, func(t *testing.T) {
			f := startFleet(t)
			f.Node(nodeInfo{}, passWithTests(status))
			port := func(options protocol.Options) string {
				return verdicts(f.Port(settings{Options: options}, f.Packages("a")...))
			}
			port(protocol.Options{})
			same(t, "without tests", port(protocol.Options{NoTests: true}), "a PASS cached")
			same(t, "with the same limit", port(protocol.Options{}), want)
			same(t, "with a longer limit", port(protocol.Options{TestTimeoutSeconds: 7200}), want)
		})
	}
}

func wantNoFaults(t *testing.T, f *fleettest.Fleet) {
	t.Helper()
	nodes, err := f.Client.Nodes(f.Ctx)
	f.Must(err)
	same(t, "the node's state and faults", fmt.Sprint(nodes[0].State, " ", nodes[0].Streak), "ready 0")
}

func TestRealRegressionsQuarantineNobody(t *testing.T) {
	for name, image := range map[string]string{"after an update": "new compiler", "in a retry": "first"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := fleettest.Start(t, coordinator.Config{QuarantineAfter: 3})
			packages := f.Packages("a", "b")
			node := f.Node(nodeInfo{}, fleettest.Pass)
			f.Port(settings{}, packages...)
			f.Must(node.Stop())
			f.Node(nodeInfo{}, fleettest.Fail(protocol.CauseCompile)).UpdateImage(image)
			if image != "first" {
				f.Port(settings{}, packages...)
			}
			for range 2 {
				run, _, err := f.Client.Retry(f.Ctx, protocol.Retry{Names: []string{"a", "b"}, Options: protocol.Options{Force: true}})
				f.Must(err)
				same(t, "verdicts", verdicts(f.Finish(run)), "a FAIL compile-error, b FAIL compile-error")
				wantNoFaults(t, f)
			}
		})
	}
}

func TestABadRequestCountsAgainstNoNodeAndNoPackage(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t, coordinator.Config{QuarantineAfter: 1})
	node := f.Node(nodeInfo{}, fleettest.Fail(protocol.CauseBadRequest))
	for range 2 {
		jobs := f.Port(settings{MaxAgeSeconds: 3600}, f.Packages("a")...)
		same(t, "the verdict", verdicts(jobs), "a FAIL bad-request")
	}
	same(t, "builds", len(node.Jobs()), 2)
	wantNoFaults(t, f)
}

func TestAPackageThatCrashesAnAttachedRunsBoardIsSetAside(t *testing.T) {
	f := startFleet(t)
	run := f.Submit(settings{Attached: true}, f.Packages("a")...)
	node := f.Node(nodeInfo{Run: run.ID}, fleettest.Fail(protocol.CauseNodeLost))
	same(t, "the verdict", verdicts(f.Finish(run)), "a FAIL kills-nodes")
	same(t, "builds", len(node.Jobs()), 3)
}

func TestAnUnansweredCacheQuestionStrandsNoOtherJob(t *testing.T) {
	f := startFleet(t)
	packages := f.Packages("on-board", "on-qemu")
	packages[0].Targets = []protocol.Target{protocol.TargetNative}
	board := f.Node(nodeInfo{Name: "board", Target: protocol.TargetNative}, fleettest.Pass)
	f.Port(settings{}, packages[0])
	f.Must(board.Stop())

	// A record that the coordinator does not expect makes its first write of the QEMU job fail.
	f.Must(f.Coordinator.PutPendingJob(f.Ctx, "night", 1, packages[1]))
	f.Node(nodeInfo{}, fleettest.Pass)
	run, err := f.Client.Submit(f.Ctx, protocol.Submission{ID: "night", Packages: packages})
	f.Must(err)
	done := f.AwaitJob(run, func(job protocol.JobRecord) bool { return job.State == protocol.JobDone })
	same(t, "the job that ends", verdicts([]protocol.JobRecord{done}), "on-qemu PASS")
}
