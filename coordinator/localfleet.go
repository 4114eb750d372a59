package coordinator

import (
	"cmp"
	"context"
	"time"

	"github.com/portyard/portyard/coordinator/internal/kv"
	"github.com/portyard/portyard/coordinator/internal/retention"
	"github.com/portyard/portyard/jetstream"
	"github.com/portyard/portyard/protocol"
)

// localFleet is the coordinator as the packages under internal see it. Each names the few methods
// that it needs in an interface of its own, where they are documented.
type localFleet struct{ c *Coordinator }

func (f localFleet) Run(ctx context.Context, id string) (protocol.Run, error) {
	return f.c.showRun(ctx, id)
}

func (f localFleet) Runs(context.Context) ([]protocol.Run, error) { return f.c.allRuns(), nil }

func (f localFleet) Schedules(ctx context.Context) ([]protocol.Schedule, error) {
	return f.c.schedules.List(ctx)
}

func (f localFleet) Jobs(ctx context.Context, id string) ([]protocol.JobRecord, error) {
	r, err := f.c.findRun(id)
	if err != nil {
		return nil, err
	}
	return f.c.jobsOf(ctx, r)
}

func (f localFleet) ReadResult(ctx context.Context, object protocol.Object) (result protocol.Result, err error) {
	err = jetstream.ReadJSON(f.c.store.Objects.Open(ctx, object), &result)
	return result, err
}

func (f localFleet) EndedSince(since time.Time) (runs []protocol.Run) {
	f.c.mu.Lock()
	defer f.c.mu.Unlock()
	for _, r := range f.c.runs {
		if r.record.Ended() && r.record.FinishedAt.After(since) {
			runs = append(runs, r.record)
		}
	}
	return runs
}

func (f localFleet) UnfinishedRun(schedule string) string {
	f.c.mu.Lock()
	defer f.c.mu.Unlock()
	for _, r := range f.c.active {
		// An interrupted retry may never be resumed, so it must not hold up the schedule.
		if r.record.Schedule == schedule && !f.c.interruptedLocked(r) {
			return r.record.ID
		}
	}
	return ""
}

func (f localFleet) CheckSubmission(submission protocol.Submission) error {
	_, err := expand(submitRequest{Submission: submission}, nil, f.c.now())
	return cmp.Or(checkSubmission(submission), err)
}

func (f localFleet) Submit(ctx context.Context, submission protocol.Submission) error {
	return jetstream.Persist(ctx, clientPatience, func() error {
		pins, err := uploader{f.c.conn, f.c.resolver, f.c.findSources, f.c.putSource}.pinLocalSources(ctx, submission.Packages)
		if err == nil {
			_, err = f.c.submit(ctx, submitRequest{submission, pins})
		}
		return err
	})
}

func (f localFleet) AddUses(uses retention.Uses) map[string]bool {
	f.c.mu.Lock()
	defer f.c.mu.Unlock()
	unfinished := map[string]bool{}
	for id, r := range f.c.runs {
		uses.Add(&r.record.Manifest, "manifest", true, r.record.CreatedAt)
		uses.Add(r.record.Summary, "summary", false, r.record.FinishedAt)
		unfinished[id] = !r.record.Ended()
		for _, j := range r.jobs {
			for _, supply := range j.spec.Supplies {
				uses.AddSupply(supply, j.spec.AskedAt)
			}
			if j.spec.Pin != nil {
				uses.Add(j.spec.Pin.Source.Object, kv.NamedSource, true, j.spec.AskedAt)
			}
		}
	}
	return unfinished
}

// DeleteRun removes the records of a run that has ended. Its objects stay until
// they are found to have no use.
func (f localFleet) DeleteRun(ctx context.Context, id string) error {
	c := f.c
	r := withLock(c, func() *run { return c.runs[id] })
	if r == nil {
		return jetstream.Errorf(ErrNotFound, "there is no run %q", id)
	}
	// Nobody resumes a probe whose command was killed.
	if withLock(c, func() bool { return r.record.Kind == protocol.KindProbe && c.interruptedLocked(r) }) {
		if _, err := c.cancelRun(ctx, id); err != nil {
			return err
		}
	}
	r.write.Lock()
	defer r.write.Unlock()
	if !r.record.Ended() {
		return retention.ErrReopened
	}
	c.locked(func() { r.deleting = true })
	// The run's own record goes last, so that a crash leaves something to delete again.
	err := c.jobRecords.Delete(ctx, runKey(id)+".>")
	if err == nil {
		err = c.runRecords.Delete(ctx, runKey(id))
	}
	c.locked(func() {
		if r.deleting = err == nil; r.deleting {
			delete(c.runs, id)
		}
	})
	return err
}
