package coordinator_test

import (
	"context"
	"path/filepath"
	"slices"
	"testing"

	"github.com/portyard/portyard/coordinator"
	"github.com/portyard/portyard/internal/port"
	"github.com/portyard/portyard/internal/testing/fleettest"
	"github.com/portyard/portyard/protocol"
)

var testOnBoards = protocol.RunSettings{Name: "boards", Options: protocol.Options{TestOn: protocol.TargetNative}}

func TestTheBoardsVerdictIsTheJobs(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t, coordinator.Config{})
	builder := f.Node(protocol.NodeInfo{Name: "builder"}, func(ctx context.Context, job protocol.Job, s port.Session) port.Outcome {
		if !job.BuildsForBoard() || job.Package.Name == "unbuilt" {
			return fleettest.Failure(protocol.CauseBuild)
		}
		return fleettest.Pass(ctx, job, s)
	})
	board := f.Node(protocol.NodeInfo{Name: "board", Target: protocol.TargetNative}, func(ctx context.Context, job protocol.Job, s port.Session) port.Outcome {
		if s.Download(ctx, job.Built.Objects[protocol.ObjectOutputs], filepath.Join(s.Dir(), "built")) != nil || job.Package.Name == "wrong" {
			return fleettest.Failure(protocol.CauseTestsFailed)
		}
		return fleettest.Pass(ctx, job, s)
	})
	settings := testOnBoards
	settings.Options.Node = "board"
	jobs := f.Port(settings, f.Packages("good", "wrong", "unbuilt")...)
	for i, want := range []protocol.Cause{"", protocol.CauseTestsFailed, protocol.CauseBuild} {
		if job := jobs[i]; len(jobs) != 3 || job.Cause != want || job.Target != protocol.TargetNative || job.Built != nil {
			t.Errorf("got %+v, want the cause %q", job, want)
		}
	}
	if tested := board.Built(); len(tested) != 2 || slices.Contains(tested, "unbuilt") {
		t.Errorf("the board was given %v", tested)
	}
	if again := f.Port(settings, f.Packages("good")...)[0]; !again.Cached || len(builder.Jobs()) != 3 {
		t.Errorf("an unchanged package was built again: %+v", again)
	}
}

func TestABuildThatNoBoardHasTestedIsNoPass(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t, coordinator.Config{})
	f.Node(protocol.NodeInfo{Name: "builder"}, fleettest.Pass)
	run := f.Submit(testOnBoards, f.Packages("a")...)
	f.AwaitJob(run, func(job protocol.JobRecord) bool { return job.Built != nil })
	f.Down()
	f.Up()
	f.AwaitJob(run, func(job protocol.JobRecord) bool { return job.Built != nil && job.State == protocol.JobQueued })
	_, err := f.Client.Cancel(f.Ctx, run.ID)
	f.Must(err)
	entries, err := f.Client.CacheEntries(f.Ctx)
	if job := f.Finish(run)[0]; job.Status != protocol.StatusSkipped || err != nil || len(entries) > 0 {
		t.Errorf("got %+v, and the cache has %v (%v)", job, entries, err)
	}
}
