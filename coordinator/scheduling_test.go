package coordinator_test

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/portyard/portyard/internal/port"
	"github.com/portyard/portyard/internal/testing/fleettest"
	"github.com/portyard/portyard/protocol"
)

var (
	onBoards = []protocol.Target{protocol.TargetNative}
	onBoth   = []protocol.Target{protocol.TargetQEMU, protocol.TargetNative}
)

func boardNamed(name, core string, memoryMB int, extensions ...string) nodeInfo {
	return nodeInfo{Name: name, Target: protocol.TargetNative, Core: core, MemoryMB: memoryMB, Extensions: extensions}
}

func awaitQueued(f *fleettest.Fleet, run protocol.Run) {
	for index := range run.Tally.Total {
		f.AwaitJob(run, func(job protocol.JobRecord) bool { return job.Index == index && job.State == protocol.JobQueued })
	}
}

func TestQueueOrder(t *testing.T) {
	f := startFleet(t)
	seconds := map[string]float64{"short": 1, "long": 100}
	node := f.Node(nodeInfo{}, func(ctx context.Context, job protocol.Job, session port.Session) port.Outcome {
		outcome := fleettest.Pass(ctx, job, session)
		outcome.Result.DurationSeconds = seconds[job.Package.Name]
		return outcome
	})
	night := settings{Schedule: "night", Priority: protocol.PriorityNightly, Options: protocol.Options{Force: true}}
	packages := f.Packages("short", "long")
	f.Port(night, packages...)
	f.Coordinator.Pause("a test says so")
	second, person := f.Submit(night, packages...), f.Submit(settings{}, f.Packages("person")...)
	awaitQueued(f, second)
	awaitQueued(f, person)
	f.AwaitJob(person, waitsFor("paused: a test says so"))
	f.Coordinator.Pause("")
	f.Finish(second)
	same(t, "order", node.Built()[2:], []string{"person", "long", "short"})
}

func TestJobsCutOffByTheDeadlineGoFirstNextTime(t *testing.T) {
	f := startFleet(t)
	night := settings{Schedule: "night", Deadline: time.Now().Add(time.Second)}
	packages := f.Packages("rested", "cut")
	packages[0].Skip = "not tonight"
	hanging := f.Node(nodeInfo{}, fleettest.Hang)
	same(t, "first night", verdicts(f.Port(night, packages...)), "rested SKIPPED parked, cut SKIPPED deadline")
	f.Must(hanging.Stop())

	night.Deadline = time.Time{}
	run := f.Submit(night, f.Packages("rested", "cut")...)
	awaitQueued(f, run)
	node := f.Node(nodeInfo{}, fleettest.Pass)
	f.Finish(run)
	same(t, "order", node.Built(), []string{"cut", "rested"})
}

func TestBoardsGetOnlyWhatPassedOnQEMU(t *testing.T) {
	f := startFleet(t)
	board := f.Node(boardNamed("board", "", 0), fleettest.Pass)
	night := settings{Targets: onBoth, BoardsAfterQEMU: true, TargetTimeouts: map[protocol.Target]int{protocol.TargetNative: 900},
		Options: protocol.Options{TimeoutSeconds: 60}}
	run := f.Submit(night, f.Packages("good", "bad")...)
	f.AwaitJob(run, waitsFor("its pass on QEMU"))
	f.AwaitJob(run, waitsFor("no node for debian/qemu"))
	qemu := f.Node(nodeInfo{}, func(ctx context.Context, job protocol.Job, session port.Session) port.Outcome {
		if job.Package.Name == "bad" && !job.Options.NoAccel {
			return fleettest.Failure(protocol.CauseLink)
		}
		return fleettest.Pass(ctx, job, session)
	})
	same(t, "verdicts", verdicts(f.Finish(run)), "good PASS, good PASS, bad FAIL link-error, bad SKIPPED not-passed-on-qemu")
	same(t, "timeouts", []int{lastJob(qemu).Package.TimeoutSeconds, lastJob(board).Package.TimeoutSeconds}, []int{60, 900})

	_, _, err := f.Client.Retry(f.Ctx, protocol.Retry{Causes: []protocol.Cause{protocol.CauseLink}, Options: protocol.Options{NoAccel: true}})
	f.Must(err)
	same(t, "after a retry", verdicts(f.Finish(run)[2:]), "bad PASS, bad PASS")
}

func TestJobsGoToNodesThatSuitThem(t *testing.T) {
	f := startFleet(t)
	f.Node(boardNamed("small", "sifive-u74", 2048), fleettest.Pass)
	f.Node(boardNamed("large", "sifive-p550", 16384), fleettest.Pass)
	f.Node(boardNamed("vector", "spacemit-x60", 4096, "v", "zba"), fleettest.Pass)
	packages := f.Packages("hungry", "wide", "named", "cored", "impossible")
	packages[0].Requires.MemoryMB = 8000
	packages[1].Requires.Extensions = []string{"V"}
	packages[4].Requires = protocol.Requirements{MemoryMB: 8000, Extensions: []string{"v"}}
	jobs := slices.Concat(
		f.Port(settings{Targets: onBoards}, packages[:2]...),
		f.Port(settings{Targets: onBoards, Options: protocol.Options{Node: "small"}}, packages[2]),
		f.Port(settings{Targets: onBoards, Options: protocol.Options{Core: "sifive-p550"}}, packages[3]),
	)
	same(t, "nodes", []string{jobs[0].Node, jobs[1].Node, jobs[2].Node, jobs[3].Node}, []string{"large", "vector", "small", "large"})
	f.AwaitJob(f.Submit(settings{Targets: onBoards}, packages[4]), waitsFor("no node for debian/native with 8000 MB of memory and extensions v"))
}

func TestAnAttachedRunDoesNotWaitForANodeItCannotHave(t *testing.T) {
	f := startFleet(t)
	run := f.Submit(settings{Attached: true, Options: protocol.Options{Node: "elsewhere"}}, f.Packages("a")...)
	f.Node(nodeInfo{Run: run.ID}, fleettest.Pass)
	same(t, "verdicts", verdicts(f.Finish(run)), "a SKIPPED no-suitable-node")
}

func TestOutOfMemoryMovesToALargerBoard(t *testing.T) {
	f := startFleet(t)
	proceed := make(chan struct{})
	f.Node(boardNamed("small", "", 2048), func(context.Context, protocol.Job, port.Session) port.Outcome {
		<-proceed
		return fleettest.Failure(protocol.CauseOutOfMemory)
	})
	run := f.Submit(settings{Targets: onBoards}, f.Packages("a")...)
	f.AwaitJob(run, isRunning)
	f.Node(boardNamed("large", "", 8192), fleettest.Fail(protocol.CauseOutOfMemory))
	f.AwaitNode("large", protocol.NodeReady)
	close(proceed)
	job := f.Finish(run)[0]
	same(t, "tries", []any{len(job.Earlier), job.Node, job.Cause}, []any{1, "large", protocol.CauseOutOfMemory})
}

func TestAnEmulatorsFailureMovesToABoardIfThereIsOne(t *testing.T) {
	f := startFleet(t)
	f.Node(nodeInfo{}, fleettest.Fail(protocol.CauseEmulator))
	same(t, "without a board", verdicts(f.Port(settings{}, f.Packages("a")...)), "a FAIL emulator")
	f.Node(boardNamed("board", "", 0), fleettest.Pass)
	f.AwaitNode("board", protocol.NodeReady)
	job := f.Port(settings{}, f.Packages("a")...)[0]
	same(t, "with one", []any{job.Status, job.Target, job.Earlier[0].Target}, []any{protocol.StatusPass, protocol.TargetNative, protocol.TargetQEMU})
	same(t, "with a native twin", verdicts(f.Port(settings{Targets: onBoth}, f.Packages("b")...)), "b FAIL emulator, b PASS")
}

func TestABoardGetsWorkOnlyAfterItsHealthJob(t *testing.T) {
	f := startFleet(t)
	f.Must(f.Client.Enrol(f.Ctx, "board"))
	board := f.Node(boardNamed("board", "", 0), fleettest.Pass)
	run := f.Submit(settings{Targets: onBoards}, f.Packages("work")...)
	f.AwaitJob(run, waitsFor("board is waiting for its health job"))
	f.Port(settings{Targets: onBoards, Health: true, Options: protocol.Options{Node: "board"}}, f.Packages("health")...)
	f.Finish(run)
	same(t, "order", board.Built(), []string{"health", "work"})
}

func TestDrainedAndAbsentNodesStayListed(t *testing.T) {
	f := startFleet(t)
	board := f.Node(boardNamed("board", "thead-c910", 4096), fleettest.Pass)
	f.AwaitNode("board", protocol.NodeReady)
	f.Must(f.Client.Drain(f.Ctx, "board", true))
	run := f.Submit(settings{Targets: onBoards}, f.Packages("a")...)
	f.AwaitJob(run, waitsFor("board is draining"))
	f.Must(board.Stop())
	f.Down()
	f.Up()
	listed := f.AwaitNode("board", protocol.NodeAbsent)
	same(t, "listed", []any{listed.Core, listed.Drained, listed.LastContact.IsZero()}, []any{"thead-c910", true, false})
	f.Node(boardNamed("board", "thead-c910", 4096), fleettest.Pass)
	f.Must(f.Client.Drain(f.Ctx, "board", false))
	same(t, "verdicts", verdicts(f.Finish(run)), "a PASS")
}

func TestEveryKindOfCoreKeepsItsOwnTunes(t *testing.T) {
	f := startFleet(t)
	script := func(ctx context.Context, job protocol.Job, session port.Session) port.Outcome {
		if tune := job.PreviousTune; tune != nil {
			if err := session.Download(ctx, *tune.Outputs, session.Dir()+"/old"); err != nil {
				t.Error(err)
			}
		}
		outcome := fleettest.Pass(ctx, job, session)
		outcome.Result.Optimization = &protocol.Optimization{Status: "accepted"}
		return outcome
	}
	lone := f.Node(boardNamed("c", "spacemit-x60", 0), script)
	f.Node(boardNamed("a", "sifive-u74", 0), script)
	f.Node(boardNamed("b", "sifive-u74", 0), script)
	for _, name := range []string{"a", "b", "c"} {
		f.AwaitNode(name, protocol.NodeReady)
	}
	tuned := settings{Targets: onBoards, EveryCore: true, Options: protocol.Options{Optimize: true}}
	first := f.Port(tuned, f.Packages("p")...)
	same(t, "cores", []string{first[0].Core, first[1].Core}, []string{"sifive-u74", "spacemit-x60"})
	same(t, "unchanged", verdicts(f.Port(tuned, f.Packages("p")...)), "p PASS cached, p PASS cached")
	f.Edit("p", "faster")
	f.Port(tuned, f.Packages("p")...)
	same(t, "previous tune", lastJob(lone).PreviousTune.Job, first[1].ID)
	entries, err := f.Client.CacheEntries(f.Ctx)
	f.Must(err)
	same(t, "tunes", len(entries[0].Tunes), 4)
	history, err := f.Client.History(f.Ctx, "p")
	f.Must(err)
	same(t, "history", strings.Count(verdicts(history), "PASS"), 6)
}
