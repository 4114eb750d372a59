package coordinator_test

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/portyard/portyard/coordinator"
	"github.com/portyard/portyard/internal/port"
	"github.com/portyard/portyard/internal/testing/fleettest"
	"github.com/portyard/portyard/protocol"
)

func writeListOf(f *fleettest.Fleet, path string, names ...string) {
	var entries []map[string]string
	for _, pkg := range f.Packages(names...) {
		entries = append(entries, map[string]string{"name": pkg.Name, "url": pkg.URL})
	}
	text, err := json.Marshal(map[string]any{"$schema_version": 1, "packages": entries})
	f.Must(errors.Join(err, os.WriteFile(path, text, 0o644)))
}

func TestScheduleSurvivesARestartAndReadsItsListAfresh(t *testing.T) {
	t.Parallel()
	f, list, now := fleettest.Start(t, coordinator.Config{}), filepath.Join(t.TempDir(), "list.json"), time.Now()
	writeListOf(f, list, "a")
	schedule := protocol.Schedule{Name: "nightly", Cron: "0 2 * * *", TimeZone: "Asia/Shanghai", List: list, Deadline: "6h"}
	_, err := f.Client.AddSchedule(f.Ctx, schedule, false)
	f.Must(err)
	_, err = f.Client.AddSchedule(f.Ctx, schedule, false)
	contains(t, "a second schedule of the name", err, "already a schedule named nightly")
	f.Down()
	f.Up()
	runsAfter := func(days int) ([]protocol.Run, []protocol.Schedule) {
		failed, err := f.Coordinator.FireAt(f.Ctx, now.AddDate(0, 0, days))
		f.Must(err)
		runs, err := f.Client.Runs(f.Ctx)
		f.Must(err)
		return runs, failed
	}
	runs, _ := runsAfter(5)
	if len(runs) != 1 || !strings.Contains(runs[0].ID, "-020000+0800-nightly-") ||
		runs[0].Priority != protocol.PriorityNightly || runs[0].Deadline.IsZero() {
		t.Fatalf("five missed nights gave %+v", runs)
	}
	if runs, _ := runsAfter(6); len(runs) != 1 {
		t.Fatalf("a run overlapped the one before: %+v", runs)
	}
	f.Node(protocol.NodeInfo{}, fleettest.Pass)
	f.Finish(runs[0])

	f.Must(os.WriteFile(list, []byte("{"), 0o644))
	if runs, failed := runsAfter(6); len(runs) != 1 || len(failed) != 1 || !strings.Contains(failed[0].Problem, "list.json") {
		t.Fatalf("a broken list gave %d runs and %+v", len(runs), failed)
	}
	writeListOf(f, list, "a", "b")
	runs, _ = runsAfter(7)
	if jobs := f.Finish(runs[0]); len(jobs) != 2 || !jobs[0].Cached || jobs[1].Cached {
		t.Errorf("the mended list gave %+v", jobs)
	}
	f.Must(f.Client.RemoveSchedule(f.Ctx, "nightly"))
	if runs, _ := runsAfter(9); len(runs) != 2 {
		t.Errorf("a removed schedule fired: %+v", runs)
	}
}

func TestDiffLooksPastANightThatWasCutShort(t *testing.T) {
	t.Parallel()
	f, settings := fleettest.Start(t, coordinator.Config{}), protocol.RunSettings{Name: "list"}
	node := f.Node(protocol.NodeInfo{}, fleettest.Pass)
	first := f.Port(settings, f.Packages("a")...)
	f.Must(node.Stop())
	cut := f.Submit(settings, f.Packages("a")...)
	_, err := f.Client.Cancel(f.Ctx, cut.ID)
	f.Must(err)
	f.Finish(cut)
	f.Port(protocol.RunSettings{Name: "another"}, protocol.Package{Name: "a", URL: "x", Skip: "parked"})
	f.Node(protocol.NodeInfo{}, func(context.Context, protocol.Job, port.Session) port.Outcome {
		outcome := fleettest.Failure(protocol.CauseCompile)
		outcome.Result.Environment.Layers = map[string]string{"base": "second"}
		return outcome
	})
	settings.Options.Force = true
	f.Port(settings, f.Packages("a")...)
	c, err := f.Client.Diff(f.Ctx, "", "")
	f.Must(err)
	if c.Previous != cut.ID || len(c.NewlyFailing) != 1 || c.NewlyFailing[0].Before.Job != first[0].ID ||
		fmt.Sprint(c.NewlyFailing[0].Changes) != "[{image base first second}]" {
		t.Errorf("%+v", c)
	}
}

func TestWebhookGetsEachSummaryOnceThroughOutages(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t, coordinator.Config{})
	f.Node(protocol.NodeInfo{}, fleettest.Fail(protocol.CauseCompile))
	jobs := f.Port(protocol.RunSettings{}, f.Packages("<!channel>")...)
	answers, bodies := make(chan int, 10), make(chan []byte, 10)
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if len(answers) > 0 {
			w.WriteHeader(<-answers)
			return
		}
		body, _ := io.ReadAll(r.Body)
		mac := hmac.New(sha256.New, []byte("secret"))
		mac.Write(body)
		if r.Header.Get("Portyard-Signature") != fmt.Sprintf("sha256=%x", mac.Sum(nil)) {
			t.Error("the signature does not match")
		}
		bodies <- body
	}))
	defer receiver.Close()
	hook := coordinator.Webhook{URL: receiver.URL + "/token", Secret: "secret"}

	gone := httptest.NewServer(nil)
	gone.Close()
	if err := f.Coordinator.PostOnce(f.Ctx, coordinator.Webhook{URL: gone.URL + "/token"}); err == nil || strings.Contains(err.Error(), "token") {
		t.Errorf("a receiver that is down gave %v", err)
	}
	answers <- http.StatusBadGateway
	answers <- http.StatusTooManyRequests
	for range 2 {
		f.Down()
		f.Up()
		f.Must(f.Coordinator.PostOnce(f.Ctx, hook))
	}
	if len(bodies) != 1 {
		t.Fatalf("%d summaries arrived", len(bodies))
	}
	var summary struct {
		Text string
		Diff coordinator.Comparison
	}
	f.Must(json.Unmarshal(<-bodies, &summary))
	if summary.Diff.Run != jobs[0].Run || len(summary.Diff.NewlyFailing) != 1 || !strings.Contains(summary.Text, "&lt;!channel&gt;") {
		t.Errorf("%+v", summary)
	}

	// A retry ends the run again. A summary that is rejected is not sent for ever.
	run, _, err := f.Client.Retry(f.Ctx, protocol.Retry{})
	f.Must(err)
	f.Finish(run)
	answers <- http.StatusNotFound
	f.Must(errors.Join(f.Coordinator.PostOnce(f.Ctx, hook), f.Coordinator.PostOnce(f.Ctx, hook)))
	if len(answers)+len(bodies) != 0 {
		t.Errorf("%d answers are left, and %d summaries arrived", len(answers), len(bodies))
	}
}

func passWithOutputsOf(size int) fleettest.Script {
	return func(ctx context.Context, job protocol.Job, session port.Session) port.Outcome {
		outcome := fleettest.Pass(ctx, job, session)
		// Large enough to be an object of its own.
		outcome.Result.Recipe.Patches = []protocol.Patch{{Diff: strings.Repeat("+", 130<<10)}}
		if os.Truncate(outcome.Outputs, int64(size)) != nil {
			return fleettest.Failure(protocol.CauseInternal)
		}
		return outcome
	}
}

func TestRetentionRemovesOldThingsButNoRecipe(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t, coordinator.Config{})
	node := f.Node(protocol.NodeInfo{}, passWithOutputsOf(2<<20))
	var jobs []protocol.JobRecord
	for _, name := range []string{"oldest", "middle", "newest"} {
		jobs = append(jobs, f.Port(protocol.RunSettings{Name: name}, f.Packages(name)...)...)
	}
	f.Must(node.Stop())
	waiting := f.Submit(protocol.RunSettings{}, f.Packages("waiting")...)
	stored := func(job protocol.JobRecord, kind string) bool {
		_, err := f.Client.Open(f.Ctx, job.Objects[kind])
		return err == nil
	}
	prune := func(retention coordinator.Retention, after time.Duration) coordinator.Pruned {
		pruned, err := f.Coordinator.PruneAt(f.Ctx, retention, time.Now().Add(after))
		f.Must(err)
		return pruned
	}
	if pruned := prune(coordinator.Retention{MaxAge: 48 * time.Hour, MaxBytes: 1 << 30}, time.Hour); pruned != (coordinator.Pruned{}) {
		t.Errorf("within the limits, it removed %+v", pruned)
	}

	small := coordinator.Retention{MaxBytes: 6<<20 + 512<<10}
	space := f.Coordinator.SpaceKeeper(small)
	f.Must(space.Guard(f.Ctx))
	if err := f.Coordinator.Trouble(f.Ctx); err == nil || !strings.Contains(err.Error(), "--store-size") {
		t.Errorf("a full store says %v", err)
	}
	if pruned := prune(small, time.Hour); pruned.Runs != 0 || stored(jobs[0], protocol.ObjectOutputs) ||
		!stored(jobs[0], protocol.ObjectLog) || !stored(jobs[1], protocol.ObjectOutputs) {
		t.Errorf("by size, only the oldest outputs should go: %+v", pruned)
	}
	f.Must(space.Guard(f.Ctx))
	f.Must(f.Coordinator.Trouble(f.Ctx))

	if pruned := prune(coordinator.Retention{MaxAge: 48 * time.Hour}, 72*time.Hour); pruned.Runs != 3 || stored(jobs[2], protocol.ObjectLog) {
		t.Errorf("by age, it removed %+v", pruned)
	}
	entries, err := f.Client.CacheEntries(f.Ctx)
	if f.Must(err); len(entries) != 3 || len(entries[0].Recipe.Patches) != 1 {
		t.Fatalf("%d recipes are left", len(entries))
	}
	node = f.Node(protocol.NodeInfo{}, func(ctx context.Context, job protocol.Job, session port.Session) port.Outcome {
		if session.Download(ctx, *job.Source.Object, filepath.Join(session.Dir(), "source")) != nil {
			return fleettest.Failure(protocol.CauseBadSource)
		}
		return fleettest.Pass(ctx, job, session)
	})
	if job := f.Finish(waiting)[0]; job.Status != protocol.StatusPass {
		t.Errorf("a run that had not ended lost its source: %s", job.Cause)
	}
	if job := f.Port(protocol.RunSettings{}, f.Packages("oldest")...)[0]; job.Status != protocol.StatusPass || node.Jobs()[1].Known == nil {
		t.Errorf("a pruned package should be built again from its recipe: %+v", job)
	}
}

func TestRetentionBySizeGivesUpOldRunsLast(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t, coordinator.Config{})
	f.Node(protocol.NodeInfo{}, func(ctx context.Context, job protocol.Job, session port.Session) port.Outcome {
		outcome := fleettest.Pass(ctx, job, session)
		outcome.Result.Warnings = []string{strings.Repeat("w", 1<<20)}
		return outcome
	})
	for _, name := range []string{"oldest", "middle", "newest"} {
		f.Port(protocol.RunSettings{Name: name}, f.Packages(name)...)
	}
	_, err := f.Coordinator.PruneAt(f.Ctx, coordinator.Retention{MaxBytes: 3 << 20}, time.Now().Add(time.Hour))
	f.Must(err)
	if runs, err := f.Client.Runs(f.Ctx); err != nil || len(runs) != 2 || runs[1].Name != "middle" {
		t.Errorf("%d runs are left: %v", len(runs), err)
	}
}
