package coordinator_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/portyard/portyard/coordinator"
	"github.com/portyard/portyard/internal/port"
	"github.com/portyard/portyard/internal/testing/fleettest"
	"github.com/portyard/portyard/protocol"
)

type (
	settings = protocol.RunSettings
	nodeInfo = protocol.NodeInfo
)

func startFleet(t *testing.T) *fleettest.Fleet {
	t.Parallel()
	return fleettest.Start(t, coordinator.Config{})
}

func same[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("%s differs (-want +got):\n%s", what, diff)
	}
}

func wantError(t *testing.T, what string, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("%s: got the error %v, want %v", what, got, want)
	}
}

func contains(t *testing.T, what string, got any, part string) {
	t.Helper()
	if text := fmt.Sprint(got); !strings.Contains(text, part) {
		t.Fatalf("%s: got %q, want it to contain %q", what, text, part)
	}
}

// verdicts puts jobs in words, such as "a PASS cached, b FAIL compile-error".
func verdicts(jobs []protocol.JobRecord) string {
	var all []string
	for _, job := range jobs {
		text := strings.TrimSpace(fmt.Sprint(job.Name, " ", job.Status, " ", job.Cause))
		if job.Cached {
			text += " cached"
		}
		if job.Carried {
			text += " carried"
		}
		all = append(all, text)
	}
	return strings.Join(all, ", ")
}

func contentOf(f *fleettest.Fleet, object protocol.Object) string {
	reader, err := f.Client.Open(f.Ctx, object)
	f.Must(err)
	defer reader.Close()
	content, err := io.ReadAll(reader)
	f.Must(err)
	return string(content)
}

func isRunning(job protocol.JobRecord) bool { return job.State == protocol.JobRunning }

func waitsFor(reason string) func(protocol.JobRecord) bool {
	return func(job protocol.JobRecord) bool { return strings.Contains(job.Waiting, reason) }
}

func TestJobsGetTheirSourceAndStoreTheirResults(t *testing.T) {
	f := startFleet(t)
	large := make([]byte, 3<<20)
	_, _ = rand.Read(large)
	f.Node(nodeInfo{Slots: 2}, func(ctx context.Context, job protocol.Job, session port.Session) port.Outcome {
		if err := session.Download(ctx, *job.Source.Object, filepath.Join(session.Dir(), "source")); err != nil {
			t.Error(err)
		}
		session.Event(protocol.Event{Kind: protocol.EventPhase, Name: "build"})
		outcome := fleettest.Pass(ctx, job, session)
		outcome.Result.Warnings = []string{fmt.Sprintf("%x", large)}
		if err := os.WriteFile(outcome.Outputs, large, 0o644); err != nil {
			t.Error(err)
		}
		return outcome
	})
	jobs := f.Port(settings{Name: "two"}, f.Packages("a", "g++ 1:2")...)
	same(t, "verdicts", verdicts(jobs), "a PASS, g++ 1:2 PASS")

	result, err := f.Client.Result(f.Ctx, jobs[1])
	f.Must(err)
	same(t, "result", []any{result.Name, result.Node, len(result.Warnings[0])}, []any{"g++ 1:2", "node", 2 * len(large)})
	same(t, "log", contentOf(f, result.Objects[protocol.ObjectLog]), "built g++ 1:2\n")
	contains(t, "trace has the phase", contentOf(f, result.Objects[protocol.ObjectTrace]), `"name":"build"`)
	same(t, "hash of the outputs", sha256.Sum256([]byte(contentOf(f, result.Objects[protocol.ObjectOutputs]))), sha256.Sum256(large))
	run, err := f.Client.Run(f.Ctx, "")
	f.Must(err)
	same(t, "run", []any{run.State, run.Tally}, []any{protocol.RunFinished, protocol.Tally{Total: 2, Passed: 2}})
}

func TestBadAndParkedEntriesConcernOnlyThemselves(t *testing.T) {
	f := startFleet(t)
	node := f.Node(nodeInfo{}, fleettest.Pass)
	packages := f.Packages("good", "parked", "musl-only")
	packages[1].Skip = "upstream is gone"
	packages[2].Platforms = []protocol.Platform{"alpine"}
	packages = append(packages, protocol.Package{Name: "missing", URL: filepath.Join(t.TempDir(), "missing")},
		protocol.Package{Name: "odd", URL: "gopher://127.0.0.1/x"})
	jobs := f.Port(settings{Platforms: []protocol.Platform{"ubuntu", "debian"}}, packages...)
	same(t, "verdicts", verdicts(jobs), "good PASS, parked SKIPPED parked, musl-only SKIPPED parked, missing FAIL bad-source, odd FAIL bad-source")
	same(t, "built", node.Built(), []string{"good"})
	result, err := f.Client.Result(f.Ctx, jobs[3])
	f.Must(err)
	contains(t, "the failure names the path", result.Failure.Message, "missing")
}

func TestSubmissionsAreCheckedAndIdempotent(t *testing.T) {
	f := startFleet(t)
	good := f.Packages("a")
	for complaint, submission := range map[string]protocol.Submission{
		"no packages":        {},
		"two packages":       {Packages: f.Packages("a", "a")},
		"cannot name":        {Packages: []protocol.Package{{Name: "../x", URL: good[0].URL}}},
		"no target":          {Packages: good, RunSettings: settings{Targets: []protocol.Target{"fpga"}}},
		"plan9":              {Packages: good, RunSettings: settings{Platforms: []protocol.Platform{"plan9"}}},
		"is not a run id":    {Packages: good, ID: "a.b"},
		"must name its node": {Packages: good, RunSettings: settings{Health: true}},
	} {
		if _, err := f.Client.Submit(f.Ctx, submission); err == nil || !strings.Contains(err.Error(), complaint) {
			t.Errorf("got %v, want an error about %q", err, complaint)
		}
	}
	for range 2 {
		_, err := f.Client.Submit(f.Ctx, protocol.Submission{ID: "20260812-153045+0800-x-ab12", Packages: good})
		f.Must(err)
	}
	runs, err := f.Client.Runs(f.Ctx)
	f.Must(err)
	same(t, "runs", len(runs), 1)
	_, err = f.Client.Run(f.Ctx, "ab12")
	f.Must(err)
	_, err = f.Client.Run(f.Ctx, "other")
	wantError(t, "an unknown run is not found", err, coordinator.ErrNotFound)
}

func TestAPassMustBeBacked(t *testing.T) {
	f := startFleet(t)
	f.Node(nodeInfo{}, func(_ context.Context, job protocol.Job, _ port.Session) port.Outcome {
		if job.Package.Name == "crash" {
			panic("a bug")
		}
		return port.Outcome{Result: protocol.Result{Status: protocol.StatusPass}}
	})
	same(t, "verdicts", verdicts(f.Port(settings{}, f.Packages("bare", "crash")...)), "bare FAIL internal, crash FAIL internal")
	entries, err := f.Client.CacheEntries(f.Ctx)
	f.Must(err)
	same(t, "cache entries", len(entries), 0)
}

func TestCancelStopsRunningAndWaitingJobs(t *testing.T) {
	f := startFleet(t)
	f.Node(nodeInfo{}, fleettest.Hang)
	run := f.Submit(settings{}, f.Packages("a", "b")...)
	running := f.AwaitJob(run, isRunning)
	f.AwaitJob(run, waitsFor("a free slot on debian/qemu"))
	_, err := f.Client.Cancel(f.Ctx, run.ID)
	f.Must(err)
	jobs := f.Finish(run)
	same(t, "verdicts", verdicts(jobs), "a SKIPPED cancelled, b SKIPPED cancelled")
	same(t, "log", contentOf(f, jobs[running.Index].Objects[protocol.ObjectLog]), "building "+running.Name+"\n")
	run, err = f.Client.Run(f.Ctx, run.ID)
	f.Must(err)
	same(t, "state", run.State, protocol.RunCancelled)
}

// signalWriter tells of its first text.
type signalWriter struct {
	bytes.Buffer
	written chan struct{}
}

func (w *signalWriter) Write(text []byte) (int, error) {
	if w.Len() == 0 && len(text) > 0 {
		close(w.written)
	}
	return w.Buffer.Write(text)
}

func TestFollowLogShowsALiveBuildWhole(t *testing.T) {
	f := startFleet(t)
	output := &signalWriter{written: make(chan struct{})}
	f.Node(nodeInfo{}, func(ctx context.Context, job protocol.Job, session port.Session) port.Outcome {
		fmt.Fprintln(session.Log(), "configuring")
		select {
		case <-output.written:
		case <-ctx.Done():
		}
		return fleettest.Pass(ctx, job, session)
	})
	run := f.Submit(settings{}, f.Packages("a")...)
	f.Must(f.Client.FollowLog(f.Ctx, protocol.JobID(run.ID, 0), struct{ io.Writer }{output}))
	same(t, "log", output.String(), "configuring\nbuilt a\n")
}

func TestSpendingAddsUpOverTheRun(t *testing.T) {
	f := startFleet(t)
	totals := make(chan float64, 4)
	f.Node(nodeInfo{}, func(ctx context.Context, job protocol.Job, session port.Session) port.Outcome {
		for range 2 {
			total, err := session.Spend(ctx, protocol.Usage{Calls: 1, CostUSD: 0.25})
			if err != nil {
				t.Error(err)
			}
			totals <- total.CostUSD
		}
		return fleettest.Pass(ctx, job, session)
	})
	f.Port(settings{}, f.Packages("a", "b")...)
	same(t, "totals", []float64{<-totals, <-totals, <-totals, <-totals}, []float64{0.25, 0.5, 0.75, 1})
	run, err := f.Client.Run(f.Ctx, "")
	f.Must(err)
	same(t, "usage", run.Usage, protocol.Usage{Calls: 4, CostUSD: 1})
}

func TestDeletingARunFreesItsObjectsButNoRecipe(t *testing.T) {
	f := startFleet(t)
	f.Node(nodeInfo{}, fleettest.Pass)
	job := f.Port(settings{}, f.Packages("a")...)[0]
	uses, err := f.Coordinator.Pruner().FindUses(f.Ctx)
	f.Must(err)
	stored, err := f.Store.Objects.List(f.Ctx)
	f.Must(err)
	same(t, "objects with a use", len(uses), len(stored))
	essential := func() (kinds []string) {
		for _, use := range uses {
			if use.Essential {
				kinds = append(kinds, use.Kind)
			}
		}
		slices.Sort(kinds)
		return kinds
	}
	same(t, "essential objects", essential(), []string{"manifest", "result"})

	f.Must(f.Coordinator.Pruner().Fleet.DeleteRun(f.Ctx, job.Run))
	uses, err = f.Coordinator.Pruner().FindUses(f.Ctx)
	f.Must(err)
	same(t, "essential objects without the run", essential(), nil)
	history, err := f.Client.History(f.Ctx, "a")
	f.Must(err)
	entries, err := f.Client.CacheEntries(f.Ctx)
	f.Must(err)
	same(t, "jobs and recipes left", []int{len(history), len(entries)}, []int{0, 1})
}
