package worker_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/portyard/portyard/coordinator"
	"github.com/portyard/portyard/internal/port"
	"github.com/portyard/portyard/internal/testing/fleettest"
	"github.com/portyard/portyard/internal/worker"
	"github.com/portyard/portyard/protocol"
)

func startFleet(t *testing.T) *fleettest.Fleet {
	t.Parallel()
	return fleettest.Start(t, coordinator.Config{})
}

func allPass(t *testing.T, jobs []protocol.JobRecord) {
	t.Helper()
	for _, job := range jobs {
		if job.Status != protocol.StatusPass {
			t.Errorf("%s: %s %s", job.Name, job.Status, job.Message)
		}
	}
}

func TestAnUploadOverlapsTheNextBuild(t *testing.T) {
	f := startFleet(t)
	// The first job's outputs are a pipe, which only the second build fills.
	pipe := filepath.Join(t.TempDir(), "pipe")
	f.Must(syscall.Mkfifo(pipe, 0o600))
	stuck := time.AfterFunc(time.Minute, func() {
		t.Error("the second build did not start while the first job's upload was waiting")
		_ = os.WriteFile(pipe, nil, 0o600) // This frees the upload, so that the test can end.
	})
	defer stuck.Stop()
	var started atomic.Int32
	f.Node(protocol.NodeInfo{Slots: 1}, func(ctx context.Context, job protocol.Job, session port.Session) port.Outcome {
		outcome := fleettest.Pass(ctx, job, session)
		if started.Add(1) == 1 {
			outcome.Outputs = pipe
		} else if stuck.Stop() {
			if err := os.WriteFile(pipe, []byte("outputs"), 0o600); err != nil {
				t.Error(err)
			}
		}
		return outcome
	})
	allPass(t, f.Port(protocol.RunSettings{}, f.Packages("a", "b")...))
}

func TestAMeasurementHasTheNodeToItself(t *testing.T) {
	f := startFleet(t)
	var node *fleettest.Node
	var active, measured atomic.Int32
	ready := make(chan struct{})
	node = f.Node(protocol.NodeInfo{Slots: 3}, func(ctx context.Context, job protocol.Job, session port.Session) port.Outcome {
		<-ready
		if strings.HasPrefix(job.Package.Name, "timed") {
			release, err := node.Slots.Exclusive(ctx)
			if err != nil {
				return fleettest.Failure(protocol.CauseTimeout)
			}
			defer release()
			measured.Add(1)
			defer measured.Add(-1)
		}
		active.Add(1)
		defer active.Add(-1)
		// These round trips give other jobs time to intrude.
		for range 20 {
			_, _ = session.Fixes(ctx, "fixer")
			if measured.Load() > 0 && active.Load() > 1 {
				t.Error("a job ran beside a measurement")
			}
		}
		return fleettest.Pass(ctx, job, session)
	})
	close(ready)
	allPass(t, f.Port(protocol.RunSettings{}, f.Packages("a", "timed1", "timed2", "b", "c", "timed3", "d", "e")...))
}

func TestAStoppedNodeHandsItsJobBackWithItsLog(t *testing.T) {
	f := startFleet(t)
	run := f.Submit(protocol.RunSettings{}, f.Packages("a")...)
	started := make(chan string, 1)
	node := f.Node(protocol.NodeInfo{}, func(ctx context.Context, job protocol.Job, session port.Session) port.Outcome {
		started <- session.Dir()
		fleettest.Hang(ctx, job, session)
		// The signal killed the compiler, too.
		return fleettest.Failure(protocol.CauseCompile)
	})
	scratch := <-started
	f.Must(node.Stop())
	job, err := f.Client.Job(f.Ctx, protocol.JobID(run.ID, 0))
	f.Must(err)
	result, err := f.Client.Result(f.Ctx, job)
	f.Must(err)
	if job.State != protocol.JobQueued || result.Cause != protocol.CauseCancelled || result.Objects[protocol.ObjectLog].Size == 0 {
		t.Errorf("job %+v\nresult %+v", job, result)
	}
	if _, err := os.Stat(scratch); err == nil {
		t.Error("the scratch folder was left behind")
	}
}

func TestOutputsThatCannotBeReadAreTheNodesFault(t *testing.T) {
	f := startFleet(t)
	f.Node(protocol.NodeInfo{}, func(ctx context.Context, job protocol.Job, session port.Session) port.Outcome {
		outcome := fleettest.Pass(ctx, job, session)
		outcome.Outputs += ".missing"
		return outcome
	})
	job := f.Port(protocol.RunSettings{}, f.Packages("a")...)[0]
	if job.Cause != protocol.CauseInternal || !strings.Contains(job.Message, "upload the outputs") {
		t.Errorf("got %s: %s", job.Cause, job.Message)
	}
}

func TestImagesPassFromNodeToNode(t *testing.T) {
	f := startFleet(t)
	builder, other := worker.Images{Conn: f.Dial("builder")}, worker.Images{Conn: f.Dial("other")}
	built, fetched := filepath.Join(t.TempDir(), "built"), filepath.Join(t.TempDir(), "fetched")
	content := strings.Repeat("layer", 400_000)
	f.Must(os.WriteFile(built, []byte(content), 0o600))
	if found, err := other.Fetch(f.Ctx, "debian:base", fetched); found || err != nil {
		t.Fatalf("before it was built: %v, %v", found, err)
	}
	f.Must(builder.Publish(f.Ctx, "debian:base", built))
	found, err := other.Fetch(f.Ctx, "debian:base", fetched)
	f.Must(err)
	if got, _ := os.ReadFile(fetched); !found || string(got) != content {
		t.Errorf("found %v, with %d bytes", found, len(got))
	}
}
