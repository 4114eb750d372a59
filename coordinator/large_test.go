package coordinator_test

import (
	"fmt"
	"testing"

	"github.com/portyard/portyard/protocol"
)

func TestALargeRunIsPagedAndCancelled(t *testing.T) {
	const total = 2100
	f := startFleet(t)
	var packages []protocol.Package
	for i := range total {
		// An archive with a checksum is resolved without being fetched.
		packages = append(packages, protocol.Package{Name: fmt.Sprint("p", i), URL: "https://127.0.0.1:1/p.tar.gz", SHA256: fmt.Sprintf("%064x", 1)})
	}
	run := f.Submit(settings{}, packages...)
	states, ends, cancelled := map[int]protocol.JobState{}, 0, false
	ended, err := f.Client.Watch(f.Ctx, run.ID, func(_ protocol.Run, changed []protocol.JobRecord) {
		if len(changed) > 2000 {
			t.Errorf("a page has %d jobs", len(changed))
		}
		for _, job := range changed {
			if states[job.Index] = job.State; job.State == protocol.JobDone {
				ends++
			}
		}
		if states[total-1] == protocol.JobQueued && !cancelled {
			_, err := f.Client.Cancel(f.Ctx, run.ID)
			f.Must(err)
			cancelled = true
		}
	})
	f.Must(err)
	same(t, "ends seen", ends, total)
	same(t, "tally", ended.Tally, protocol.Tally{Total: total, Skipped: total})

	f.Down()
	f.Up()
	jobs, err := f.Client.Jobs(f.Ctx, run.ID)
	f.Must(err)
	same(t, "jobs", len(jobs), total)
	for i, job := range jobs {
		if job.Index != i || job.Cause != protocol.CauseCancelled {
			t.Fatalf("job %d is %+v", i, job)
		}
	}
	history, err := f.Client.History(f.Ctx, "p7")
	f.Must(err)
	same(t, "history", history, jobs[7:8])

	// The first release asks for no page, and gets every job.
	var unpaged struct{ Jobs []protocol.JobRecord }
	f.Must(f.Dial("").Call(f.Ctx, "changes", map[string]string{"run": run.ID}, &unpaged))
	same(t, "jobs in one reply", len(unpaged.Jobs), total)
}
