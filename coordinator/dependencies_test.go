package coordinator_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/portyard/portyard/coordinator"
	"github.com/portyard/portyard/internal/port"
	"github.com/portyard/portyard/internal/testing/fleettest"
	"github.com/portyard/portyard/protocol"
)

// entries makes packages of words such as "app:lib,tool", where app depends on lib and tool.
func entries(f *fleettest.Fleet, words ...string) (packages []protocol.Package) {
	for _, word := range words {
		name, depends, _ := strings.Cut(word, ":")
		pkg := f.Packages(name)[0]
		pkg.Depends = strings.FieldsFunc(depends, func(r rune) bool { return r == ',' })
		packages = append(packages, pkg)
	}
	return packages
}

// installer is a port that reads its supplies, and installs what the test has set for its name, or else its revision.
type installer struct{ outcomes sync.Map }

func (i *installer) port(ctx context.Context, job protocol.Job, session port.Session) port.Outcome {
	for _, supply := range job.Supplies {
		for _, object := range supply.Objects() {
			if err := session.Download(ctx, *object, filepath.Join(session.Dir(), "supply")); err != nil {
				return fleettest.Failure(protocol.CauseOf(err, protocol.CauseBadRequest))
			}
		}
	}
	outcome := fleettest.Pass(ctx, job, session)
	outcome.Result.Contents = &protocol.Contents{Files: 1, Digest: job.Source.Revision[:20]}
	switch set, _ := i.outcomes.Load(job.Package.Name); set := set.(type) {
	case protocol.Contents:
		outcome.Result.Contents = &set
	case port.Outcome:
		return set
	case fleettest.Script:
		return set(ctx, job, session)
	}
	return outcome
}

func suppliesOf(job protocol.Job) (names []string) {
	for _, supply := range job.Supplies {
		names = append(names, supply.Name)
	}
	return names
}

func TestDependenciesGoFirstAndOnlyChangedOutputsRebuild(t *testing.T) {
	f, builds := startFleet(t), &installer{}
	list := entries(f, "app:mid", "mid:base", "base")
	run := f.Submit(settings{}, list...)
	held := f.AwaitJob(run, func(job protocol.JobRecord) bool { return job.Name == "app" && job.WaitsFor != nil })
	same(t, "app waits for", held.WaitsFor, []string{"mid"})
	node := f.Node(nodeInfo{}, builds.port)
	same(t, "first night", verdicts(f.Finish(run)), "app PASS, mid PASS, base PASS")
	same(t, "order", node.Built(), []string{"base", "mid", "app"})
	same(t, "app's supplies", suppliesOf(lastJob(node)), []string{"base", "mid"})
	same(t, "no change", verdicts(f.Port(settings{}, list...)), "app PASS cached, mid PASS cached, base PASS cached")

	builds.outcomes.Store("base", protocol.Contents{Files: 1, Digest: lastJob(node).Supplies[0].Digest})
	f.Edit("base", "another comment")
	same(t, "the same outputs", verdicts(f.Port(settings{}, list...)), "app PASS cached, mid PASS cached, base PASS")
	builds.outcomes.Delete("base")
	f.Edit("base", "another function")
	same(t, "other outputs", verdicts(f.Port(settings{}, list...)), "app PASS, mid PASS, base PASS")
}

func TestAFailureBlocksItsDependantsUntilItIsRetried(t *testing.T) {
	f, builds := startFleet(t), &installer{}
	builds.outcomes.Store("base", fleettest.Failure(protocol.CauseCompile))
	builds.outcomes.Store("loose", protocol.Contents{Problem: "its install step failed"})
	f.Node(nodeInfo{}, builds.port)
	run := f.Submit(settings{}, entries(f, "app:mid", "mid:base", "base", "loose", "both:app,loose")...)
	jobs := f.Finish(run)
	const blocked = "SKIPPED dependency-failed"
	same(t, "verdicts", verdicts(jobs), fmt.Sprintf("app %s, mid %[1]s, base FAIL compile-error, loose PASS, both %[1]s", blocked))
	same(t, "mid", jobs[1].Message, "it depends on base, which ended as FAIL compile-error")
	same(t, "app", jobs[0].Message, "it depends on mid, which is blocked by base")
	contains(t, "both", jobs[4].Message, "loose, which passed, but cannot be installed, since its install step failed")
	run, err := f.Client.Run(f.Ctx, run.ID)
	f.Must(err)
	same(t, "blockers", run.Blockers, []protocol.Blocker{{Name: "base", Packages: 3}, {Name: "loose", Packages: 1}})

	builds.outcomes.Delete("base")
	_, _, err = f.Client.Retry(f.Ctx, protocol.Retry{Names: []string{"base"}})
	f.Must(err)
	same(t, "after a retry", verdicts(f.Finish(run)), "app PASS, mid PASS, base PASS, loose PASS, both "+blocked)
	run, err = f.Client.Run(f.Ctx, run.ID)
	f.Must(err)
	same(t, "blockers after it", run.Blockers, []protocol.Blocker{{Name: "loose", Packages: 1}})
}

func TestARetriedLibraryTakesBackADependantThatIsBeingBuilt(t *testing.T) {
	f, builds := startFleet(t), &installer{}
	started := make(chan struct{})
	builds.outcomes.Store("app", fleettest.Script(func(ctx context.Context, job protocol.Job, session port.Session) port.Outcome {
		builds.outcomes.Delete("app")
		close(started)
		return fleettest.Hang(ctx, job, session)
	}))
	node := f.Node(nodeInfo{Slots: 2}, builds.port)
	run := f.Submit(settings{}, entries(f, "app:lib", "lib")...)
	<-started
	f.Edit("lib", "mended")
	_, _, err := f.Client.Retry(f.Ctx, protocol.Retry{Names: []string{"lib"}, Options: protocol.Options{Force: true}})
	f.Must(err)
	jobs := f.Finish(run)
	same(t, "verdicts", verdicts(jobs), "app PASS, lib PASS")
	same(t, "app was built against", lastJob(node).Supplies[0].Digest, jobs[1].Installs)
	same(t, "order", node.Built(), []string{"lib", "app", "lib", "app"})
}

func TestACancelledRunSkipsWhatWaits(t *testing.T) {
	f := startFleet(t)
	f.Node(nodeInfo{}, fleettest.Hang)
	run := f.Submit(settings{}, entries(f, "app:lib", "lib")...)
	f.AwaitJob(run, isRunning)
	_, err := f.Client.Cancel(f.Ctx, run.ID)
	f.Must(err)
	same(t, "verdicts", verdicts(f.Finish(run)), "app SKIPPED cancelled, lib SKIPPED cancelled")
}

func TestEachPlatformAndTargetHasItsOwnSupplies(t *testing.T) {
	f, builds := startFleet(t), &installer{}
	f.Node(nodeInfo{Platforms: []protocol.Platform{"debian", "alpine"}}, builds.port)
	board := f.Node(boardNamed("board", "", 0), builds.port)
	list := entries(f, "lib", "on-board:lib", "on-alpine:lib")
	list[1].Targets, list[2].Platforms = onBoards, []protocol.Platform{"alpine"}
	jobs := f.Port(settings{}, list...)
	same(t, "verdicts", verdicts(jobs), "lib PASS, on-board PASS, on-alpine SKIPPED dependency-failed")
	same(t, "the board's supplies", suppliesOf(lastJob(board)), []string{"lib"})
	contains(t, "the message", jobs[2].Message, "lib, which is not ported for this platform")
}

func TestOnePackageIsBuiltAgainstAnotherRun(t *testing.T) {
	f, builds := startFleet(t), &installer{}
	node := f.Node(nodeInfo{}, builds.port)
	list := entries(f, "app:mid", "mid:base", "base")
	jobs := f.Port(settings{}, list...)
	supplies, err := f.Client.Supplies(f.Ctx, jobs[0])
	f.Must(err)
	same(t, "the job's supplies", supplies, lastJob(node).Supplies)

	_, err = f.Client.Submit(f.Ctx, protocol.Submission{Packages: list[:1]})
	contains(t, "without the other run", err, "app -> mid: no entry has that name")
	// The second of these takes them from the first, as a replay of a saved shell does.
	for range 2 {
		jobs = f.Port(settings{DependsFrom: jobs[0].Run, Options: protocol.Options{Force: true}}, list[0])
		same(t, "verdict", verdicts(jobs), "app PASS")
		same(t, "its supplies", lastJob(node).Supplies, supplies)
	}
}

func TestWhatIsDependedOnStaysAsLongAsItsRun(t *testing.T) {
	f, builds := startFleet(t), &installer{}
	f.Node(nodeInfo{}, builds.port)
	jobs := f.Port(settings{}, entries(f, "app:lib", "lib")...)
	uses, err := f.Coordinator.Pruner().FindUses(f.Ctx)
	f.Must(err)
	outputs := func(job int) protocol.Object { return jobs[job].Objects[protocol.ObjectOutputs] }
	same(t, "essential outputs", []bool{uses[outputs(0).Name].Essential, uses[outputs(1).Name].Essential}, []bool{false, true})
	_, err = f.Coordinator.PruneAt(f.Ctx, coordinator.Retention{MaxAge: time.Hour}, time.Now().Add(48*time.Hour))
	f.Must(err)
	if _, err := f.Client.Open(f.Ctx, outputs(1)); !errors.Is(err, coordinator.ErrNotFound) {
		t.Errorf("after its run has gone, opening the library's outputs gave %v", err)
	}
	same(t, "the next night", verdicts(f.Port(settings{}, entries(f, "app:lib", "lib")...)), "app PASS, lib PASS")
}

func TestAFailureNamesTheEntryThatHasWhatItLacks(t *testing.T) {
	f, builds := startFleet(t), &installer{}
	for name, missing := range map[string]string{"app": "vend.pc", "lost": "nowhere.h"} {
		outcome := fleettest.Failure(protocol.CauseMissingDep)
		outcome.Result.Missing = []string{missing}
		builds.outcomes.Store(name, outcome)
	}
	builds.outcomes.Store("libvend", protocol.Contents{Files: 1, Digest: "1", Provides: []string{"vend.pc"}})
	f.Node(nodeInfo{}, builds.port)
	for _, night := range []string{"built", "carried"} {
		jobs := f.Port(settings{MaxAgeSeconds: 3600}, f.Packages("app", "lost", "libvend")...)
		same(t, "carried", jobs[0].Carried, night == "carried")
		same(t, night, jobs[0].Message, "scripted missing-dependency (the entry libvend provides vend.pc: add it to `depends`)")
		same(t, night, jobs[1].Message, "scripted missing-dependency (no debian package and no entry that passed provides nowhere.h)")
	}
}

// Whatever the graph, and though the coordinator restarts, a job is built if and only if all below it passed.
func TestRandomGraphsAcrossARestart(t *testing.T) {
	t.Parallel()
	const size = 16
	for seed := range uint64(3) {
		random := rand.New(rand.NewPCG(seed, size))
		f, builds := fleettest.Start(t, coordinator.Config{}), &installer{}
		var words []string
		want := map[string]protocol.Cause{}
		for i := range size {
			name := fmt.Sprint("p", i)
			word := name + ":"
			if random.IntN(8) == 0 {
				want[name] = protocol.CauseCompile
				builds.outcomes.Store(name, fleettest.Failure(protocol.CauseCompile))
			}
			for _, other := range random.Perm(i)[:min(i, random.IntN(3))] {
				if word += fmt.Sprint("p", other, ","); want[fmt.Sprint("p", other)] != "" {
					want[name] = protocol.CauseDependencyFailed
				}
			}
			words = append(words, word)
		}
		random.Shuffle(size, func(a, b int) { words[a], words[b] = words[b], words[a] })
		list := entries(f, words...)
		node := f.Node(nodeInfo{Slots: 2}, builds.port)
		run := f.Submit(settings{}, list...)
		f.AwaitJob(run, func(job protocol.JobRecord) bool { return job.State == protocol.JobDone })
		f.Down()
		f.Up()
		for _, job := range f.Finish(run) {
			same(t, fmt.Sprint("seed ", seed, ": ", job.Name), job.Cause, want[job.Name])
		}
		for _, job := range node.Jobs() {
			for at, supply := range append(job.Supplies, protocol.Supply{Depends: job.Package.Depends}) {
				if slices.ContainsFunc(supply.Depends, func(name string) bool { return !slices.Contains(suppliesOf(job)[:at], name) }) {
					t.Errorf("seed %d: %s got %v, without all of %v in order", seed, job.Package.Name, suppliesOf(job), supply.Depends)
				}
			}
		}
	}
}
