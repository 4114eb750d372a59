package coordinator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/portyard/portyard/coordinator/internal/kv"
	"github.com/portyard/portyard/coordinator/internal/notify"
	"github.com/portyard/portyard/coordinator/internal/retention"
	"github.com/portyard/portyard/internal/wait"
	"github.com/portyard/portyard/jetstream"
	"github.com/portyard/portyard/protocol"
)

const (
	scheduleInterval = 5 * time.Second
	noticeInterval   = time.Second
	spaceInterval    = time.Second
)

// Duties is what a coordinator does by itself when it is a service.
type Duties struct {
	Retention Retention
	// Disk is the disk under the store; nil when the server is external.
	Disk    *Disk
	Webhook Webhook
}

// Attend fires schedules, posts summaries and keeps the store within its limits, until ctx ends.
func (c *Coordinator) Attend(ctx context.Context, duties Duties) {
	var tasks sync.WaitGroup
	defer tasks.Wait()
	repeat := func(interval time.Duration, failure string, once func(context.Context) error) {
		tasks.Go(func() {
			for last := ""; ; {
				// A fault that lasts is logged once.
				if err := once(ctx); err == nil {
					last = ""
				} else if ctx.Err() == nil && err.Error() != last {
					last = err.Error()
					c.warn(err, failure)
				}
				if !wait.For(ctx, interval) {
					return
				}
			}
		})
	}
	notices := c.newNotifier(duties.Webhook)
	repeat(scheduleInterval, "cannot fire schedules", func(ctx context.Context) error {
		failed, err := c.schedules.Tick(ctx, c.now())
		for _, schedule := range failed {
			c.log.Error("a schedule cannot fire", "schedule", schedule.Name, "error", schedule.Problem)
			tasks.Go(func() { c.warn(notices.ScheduleFailed(ctx, schedule), "cannot post to the webhook") })
		}
		return err
	})
	repeat(noticeInterval, "cannot post to the webhook", notices.PostFinishedRuns)
	space := c.newSpaceKeeper(duties)
	// Pruning can take minutes, and a disk can fill in seconds.
	repeat(spaceInterval, "cannot check the store's space", space.Guard)
	repeat(spaceInterval, "cannot prune the store", space.PruneIfDue)
}

func (c *Coordinator) newNotifier(hook Webhook) *notify.Notifier {
	return &notify.Notifier{Hook: hook, Fleet: localFleet{c}, Store: c.store, Log: c.log, Now: c.now, FirstWait: time.Second}
}

func (c *Coordinator) newSpaceKeeper(duties Duties) *retention.SpaceKeeper {
	return &retention.SpaceKeeper{
		Pruner: c.pruner, Staging: c.store.Staging, Retention: duties.Retention, Disk: duties.Disk, Pause: c.Pause, Log: c.log, Now: c.now,
	}
}

type fireRequest struct {
	Name string `json:"name"`
	Run  string `json:"run"`
}

func (c *Coordinator) fireSchedule(ctx context.Context, request fireRequest) (protocol.Run, error) {
	if c.config.Embedded {
		_, err := c.schedules.Get(ctx, request.Name)
		return protocol.Run{}, cmp.Or(err, errors.New("schedules run on a fleet: start 'portyard coordinator' first"))
	}
	if err := c.schedules.Fire(ctx, request.Name, request.Run); err != nil {
		return protocol.Run{}, err
	}
	return c.showRun(ctx, request.Run)
}

// localFleet is the coordinator as the packages under internal see it. Each names the few methods
// that it needs in an interface of its own, where they are documented.
type localFleet struct{ c *Coordinator }

func (f localFleet) Run(ctx context.Context, id string) (protocol.Run, error) {
	return f.c.showRun(ctx, id)
}

func (f localFleet) Runs(ctx context.Context) ([]protocol.Run, error) { return f.c.listRuns(ctx) }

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
		unfinished[id] = !r.record.Ended()
		for _, j := range r.jobs {
			if j.spec.Pin != nil {
				uses.Add(j.spec.Pin.Source.Object, kv.NamedSource, true, j.spec.AskedAt)
			}
		}
	}
	return unfinished
}

// DeleteRun removes the records of a run that has ended or was interrupted. Its objects stay until
// they are found to have no use.
func (f localFleet) DeleteRun(ctx context.Context, id string) error {
	c := f.c
	r := withLock(c, func() *run { return c.runs[id] })
	if r == nil {
		return jetstream.Errorf(ErrNotFound, "there is no run %q", id)
	}
	if withLock(c, func() bool { return c.interruptedLocked(r) }) {
		if _, err := c.cancelRun(ctx, id); err != nil {
			return err
		}
	}
	r.write.Lock()
	defer r.write.Unlock()
	if !r.record.Ended() {
		return fmt.Errorf("run %s has not ended: cancel it first", id)
	}
	// The run's own record goes last, so that a crash leaves something to delete again.
	if err := c.jobRecords.Delete(ctx, runKey(id)+".>"); err != nil {
		return err
	}
	if err := c.runRecords.Delete(ctx, runKey(id)); err != nil {
		return err
	}
	c.locked(func() { delete(c.runs, id) })
	return nil
}
