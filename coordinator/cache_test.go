package coordinator_test

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/portyard/portyard/internal/port"
	"github.com/portyard/portyard/internal/testing/fleettest"
	"github.com/portyard/portyard/protocol"
)

func lastJob(node *fleettest.Node) protocol.Job {
	jobs := node.Jobs()
	return jobs[len(jobs)-1]
}

func TestWhatMakesACacheHit(t *testing.T) {
	f := startFleet(t)
	node := f.Node(nodeInfo{}, fleettest.Pass)
	unchanged := func(*protocol.Package, *protocol.Options) {}
	for _, test := range []struct {
		name   string
		first  protocol.Options
		change func(*protocol.Package, *protocol.Options)
		hit    bool
	}{
		{name: "nothing", change: unchanged, hit: true},
		{name: "budget", change: func(_ *protocol.Package, o *protocol.Options) { o.MaxAttempts, o.NoLLM = 9, true }, hit: true},
		{name: "default-isa", change: func(_ *protocol.Package, o *protocol.Options) { o.ISA = "rv64gc" }, hit: true},
		{name: "tests-off", change: func(_ *protocol.Package, o *protocol.Options) { o.NoTests = true }, hit: true},
		{name: "package", change: func(_ *protocol.Package, o *protocol.Options) { o.Package = true }, hit: true},
		{name: "tests-on", first: protocol.Options{NoTests: true}, change: unchanged},
		{name: "source", change: func(p *protocol.Package, _ *protocol.Options) { f.Edit(p.Name, "new") }},
		{name: "expect", change: func(p *protocol.Package, _ *protocol.Options) { p.Expect = []string{"x"} }},
		{name: "patch", change: func(p *protocol.Package, _ *protocol.Options) { p.Patches = []protocol.Patch{{Diff: "x"}} }},
		{name: "recipe", change: func(p *protocol.Package, _ *protocol.Options) { p.Recipe = &protocol.Recipe{} }},
		{name: "optimize", change: func(p *protocol.Package, _ *protocol.Options) { p.Optimize = true }},
		{name: "isa", change: func(_ *protocol.Package, o *protocol.Options) { o.ISA = "rv64gcv" }},
		{name: "own-image", change: func(_ *protocol.Package, o *protocol.Options) { o.Image = "mine" }},
		{name: "require-tests", change: func(_ *protocol.Package, o *protocol.Options) { o.RequireTests = true }},
		{name: "compare-auto", change: func(_ *protocol.Package, o *protocol.Options) { o.Compare = protocol.CompareAuto }, hit: true},
		{name: "compare", change: func(_ *protocol.Package, o *protocol.Options) { o.Compare = protocol.CompareAlways }},
		{name: "compared", first: protocol.Options{Compare: protocol.CompareNever}, change: unchanged},
		{name: "test", change: func(p *protocol.Package, _ *protocol.Options) { p.Test = "make check" }},
		{name: "known-failures", change: func(p *protocol.Package, _ *protocol.Options) { p.KnownFailures = []string{"a"} }},
		{name: "workload", change: func(p *protocol.Package, _ *protocol.Options) { p.Workload = "./a" }},
		{name: "image-update", change: func(*protocol.Package, *protocol.Options) { node.UpdateImage("second") }},
	} {
		t.Run(test.name, func(t *testing.T) {
			pkg := f.Packages(test.name)[0]
			first := f.Port(settings{Options: test.first}, pkg)[0]
			built := len(node.Jobs())
			var options protocol.Options
			test.change(&pkg, &options)
			second := f.Port(settings{Options: options}, pkg)[0]
			got := fmt.Sprintf("%s, builds: %d", verdicts([]protocol.JobRecord{second}), len(node.Jobs())-built)
			if test.hit {
				same(t, "the second run", got, test.name+" PASS cached, builds: 0")
				same(t, "the reused job and objects", []any{second.From, second.Objects}, []any{first.ID, first.Objects})
			} else {
				same(t, "the second run", got, test.name+" PASS, builds: 1")
				same(t, "first plan", lastJob(node).Known.Steps[0].Command, "make "+test.name)
			}
		})
	}
}

func TestAPlainPassWithAWorkloadDoesNotAnswerOptimize(t *testing.T) {
	f := startFleet(t)
	f.Node(nodeInfo{}, fleettest.Pass)
	pkg := f.Packages("a")[0]
	pkg.Workload = "./a"
	f.Port(settings{}, pkg)
	same(t, "verdicts", verdicts(f.Port(settings{Options: protocol.Options{Optimize: true}}, pkg)), "a PASS")
}

func TestANewerSystemPackageEndsAHit(t *testing.T) {
	f := startFleet(t)
	f.Node(nodeInfo{}, func(ctx context.Context, job protocol.Job, session port.Session) port.Outcome {
		outcome := fleettest.Pass(ctx, job, session)
		outcome.Result.Environment = protocol.Environment{Layers: map[string]string{"base": "first"},
			Packages: map[string]string{"libz-dev": job.Package.Name}}
		return outcome
	})
	f.Port(settings{}, f.Packages("1.2", "1.3")...)
	same(t, "verdicts", verdicts(f.Port(settings{}, f.Packages("1.2", "1.3")...)), "1.2 PASS, 1.3 PASS cached")
}

func TestTheCacheSurvivesARestartAndForceIgnoresIt(t *testing.T) {
	f := startFleet(t)
	node := f.Node(nodeInfo{}, fleettest.Pass)
	f.Port(settings{}, f.Packages("a")...)
	f.Down()
	f.Up()
	same(t, "after a restart", verdicts(f.Port(settings{}, f.Packages("a")...)), "a PASS cached")
	same(t, "forced", verdicts(f.Port(settings{Options: protocol.Options{Force: true}}, f.Packages("a")...)), "a PASS")
	same(t, "known recipe", lastJob(node).Known, nil)
}

func TestAHitThatNeedsEvictedOutputsRebuilds(t *testing.T) {
	f := startFleet(t)
	f.Node(nodeInfo{}, fleettest.Pass)
	job := f.Port(settings{}, f.Packages("a")...)[0]
	_, err := f.Store.Objects.Delete(f.Ctx, job.Objects[protocol.ObjectOutputs].Name, 0)
	f.Must(err)
	same(t, "without a zip", verdicts(f.Port(settings{}, f.Packages("a")...)), "a PASS cached")
	same(t, "with a zip", verdicts(f.Port(settings{Options: protocol.Options{Package: true}}, f.Packages("a")...)), "a PASS")
}

func TestALargeRecipeIsAnotherLanesFirstPlan(t *testing.T) {
	f := startFleet(t)
	diff := strings.Repeat("+line\n", 300_000)
	f.Node(nodeInfo{}, func(ctx context.Context, job protocol.Job, session port.Session) port.Outcome {
		outcome := fleettest.Pass(ctx, job, session)
		outcome.Result.Recipe.Patches = []protocol.Patch{{Diff: diff}}
		return outcome
	})
	board := f.Node(nodeInfo{Name: "board", Target: protocol.TargetNative, Platforms: []protocol.Platform{"alpine"}}, fleettest.Pass)
	f.Port(settings{}, f.Packages("a")...)
	jobs := f.Port(settings{Platforms: []protocol.Platform{"alpine"}, Targets: []protocol.Target{protocol.TargetNative}}, f.Packages("a")...)
	same(t, "verdicts", verdicts(jobs), "a PASS")
	known := lastJob(board).Known
	same(t, "known recipe", []any{known.Platform, known.Patches[0].Diff}, []any{protocol.Platform("debian"), diff})
}

func TestProjectsOfOneNameDoNotCollide(t *testing.T) {
	f := startFleet(t)
	node := f.Node(nodeInfo{}, fleettest.Pass)
	for _, pkg := range f.Packages("one", "other") {
		pkg.Name = "core"
		f.Port(settings{}, pkg)
		same(t, "known recipe", lastJob(node).Known, nil)
	}
}

func TestAnOlderRunNeverReplacesANewerEntry(t *testing.T) {
	f := startFleet(t)
	older := f.Submit(settings{Options: protocol.Options{Node: "late"}}, f.Packages("a")...)
	f.Edit("a", "second revision")
	f.Node(nodeInfo{}, fleettest.Pass)
	newer := f.Port(settings{}, f.Packages("a")...)[0]
	f.Node(nodeInfo{Name: "late"}, fleettest.Pass)
	same(t, "older run", verdicts(f.Finish(older)), "a PASS")
	entries, err := f.Client.CacheEntries(f.Ctx)
	f.Must(err)
	same(t, "proofs", []any{len(entries[0].Proofs), entries[0].Proofs[0].Job}, []any{1, newer.ID})
}

func TestFailuresAreCarriedUntilSomethingChanges(t *testing.T) {
	f := startFleet(t)
	script := func(context.Context, protocol.Job, port.Session) port.Outcome {
		outcome := fleettest.Failure(protocol.CauseCompile)
		outcome.Result.Repairs = []protocol.Repair{{Digest: "vain", Failure: protocol.Failure{Signature: "s"}}, {Digest: "useful", Kept: true}}
		return outcome
	}
	node := f.Node(nodeInfo{}, script)
	night := settings{MaxAgeSeconds: 3600}
	expect := func(when string, run settings, want string) protocol.JobRecord {
		t.Helper()
		jobs := f.Port(run, f.Packages("a")...)
		same(t, when, verdicts(jobs), want)
		return jobs[0]
	}
	const built, carried = "a FAIL compile-error", "a FAIL compile-error carried"
	expect("first", night, built)
	job := expect("unchanged", night, carried)
	_, _, err := f.Client.Retry(f.Ctx, protocol.Retry{Run: job.Run})
	f.Must(err)
	same(t, "retried", verdicts(f.Finish(protocol.Run{ID: job.Run})), built)
	same(t, "failed repairs", lastJob(node).FailedRepairs, []protocol.FailedRepair{{Signature: "s", Digest: "vain"}})
	expect("without a max age", settings{}, built)
	f.Edit("a", "new")
	expect("new source", night, built)
	node.UpdateImage("second")
	expect("new image", night, built)
	f.Must(node.Stop())
	f.Node(nodeInfo{Model: "wiser"}, script).UpdateImage("second")
	expect("new model", night, built)
	expect("unchanged again", night, carried)
	night.Options.MaxAttempts = 9
	expect("more attempts", night, built)
}

func TestTheInfrastructuresFailuresAreNotRemembered(t *testing.T) {
	f := startFleet(t)
	f.Node(nodeInfo{}, fleettest.Fail(protocol.CauseNetwork))
	for range 2 {
		same(t, "verdicts", verdicts(f.Port(settings{MaxAgeSeconds: 3600}, f.Packages("a")...)), "a FAIL network")
	}
}

func TestARoleKeepsItsNewestHundredFixesAndAllImports(t *testing.T) {
	f := startFleet(t)
	f.Must(f.Client.PutFixes(f.Ctx, []protocol.Fix{{Role: "fixer", Imported: json.RawMessage(`{"id":1}`)}}))
	offered := make(chan []protocol.Fix, 2)
	f.Node(nodeInfo{}, func(ctx context.Context, job protocol.Job, session port.Session) port.Outcome {
		fixes, _ := session.Fixes(ctx, "fixer")
		offered <- fixes
		outcome := fleettest.Pass(ctx, job, session)
		for i := range 105 {
			outcome.Result.Learned = append(outcome.Result.Learned, protocol.Fix{Role: "fixer", Signature: fmt.Sprint(i)})
		}
		return outcome
	})
	f.Port(settings{}, f.Packages("a")...)
	f.Down()
	f.Up()
	all, err := f.Client.Fixes(f.Ctx, "")
	f.Must(err)
	same(t, "stored", len(all), 101)
	f.Port(settings{}, f.Packages("b")...)
	first, second := <-offered, <-offered
	same(t, "offered", []any{len(first), len(second), second[0].Signature, second[99].Signature}, []any{1, 100, "5", "104"})
}

func TestImportsArePlansNotProof(t *testing.T) {
	f := startFleet(t)
	node := f.Node(nodeInfo{}, fleettest.Pass)
	proven := f.Port(settings{}, f.Packages("proven")...)[0]
	plan := protocol.CacheEntry{Platform: "debian", Target: protocol.TargetQEMU, Imported: json.RawMessage(`{"x":1}`),
		Recipe: protocol.Recipe{Steps: []protocol.Step{{Command: "imported"}}}}
	over, byName, broken := plan, plan, plan
	over.Project, byName.Project, byName.Name = proven.Source.Project, "name:fresh", "fresh"
	contains(t, "an entry without a project", f.Client.PutCacheEntries(f.Ctx, []protocol.CacheEntry{byName, broken}), "it needs a project")
	entries, err := f.Client.CacheEntries(f.Ctx)
	f.Must(err)
	same(t, "entries after a refusal", len(entries), 1)

	f.Must(f.Client.PutCacheEntries(f.Ctx, []protocol.CacheEntry{over, byName}))
	entries, err = f.Client.CacheEntries(f.Ctx)
	f.Must(err)
	same(t, "the proven entry", []string{entries[1].Recipe.Steps[0].Command, string(entries[1].Imported)}, []string{"make proven", `{"x":1}`})
	same(t, "verdicts", verdicts(f.Port(settings{}, f.Packages("proven", "fresh")...)), "proven PASS cached, fresh PASS")
	same(t, "first plan", lastJob(node).Known.Steps[0].Command, "imported")
}
