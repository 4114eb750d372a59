package coordinator

import (
	"context"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"time"

	"github.com/portyard/portyard/internal/wait"
	"github.com/portyard/portyard/jetstream"
	"github.com/portyard/portyard/protocol"
)

const (
	// Each look at a run costs the coordinator a pass over its jobs, so a large run gets fewer.
	minWatchPace    = 50 * time.Millisecond
	watchPacePerJob = 50 * time.Microsecond
	logPace         = 300 * time.Millisecond
	// followPatience outlasts a coordinator's restart, since the builds do.
	followPatience = 15 * time.Minute
)

// Watch follows a run until it ends. Changed, which may be nil, first gets every job, and then
// those that changed, about once a second even if there are none.
func (client *Client) Watch(ctx context.Context, run string, changed func(protocol.Run, []protocol.JobRecord)) (protocol.Run, error) {
	seen := watchPoint{Run: run}
	shown := map[int]protocol.JobRecord{}
	var last protocol.Run
	for patience := clientPatience; ; patience = followPatience {
		changes, err := callWithin[runChanges](ctx, client, patience, opChanges, seen)
		if err != nil {
			return last, err
		}
		seen, last = changes.Next, changes.Run
		if changed != nil {
			// After a restart, and at the end, the coordinator sends every job again.
			update := slices.DeleteFunc(changes.Jobs, func(job protocol.JobRecord) bool { return reflect.DeepEqual(job, shown[job.Index]) })
			for _, job := range update {
				shown[job.Index] = job
			}
			changed(last, update)
		}
		if last.Ended() {
			return last, nil
		}
		if !wait.For(ctx, max(minWatchPace, time.Duration(last.Tally.Total)*watchPacePerJob)) {
			return last, ctx.Err()
		}
	}
}

// FollowLog writes a job's log from its start, as it grows, until the job ends. If the job is tried
// again, a line says so and the new log follows.
func (client *Client) FollowLog(ctx context.Context, job string, output io.Writer) error {
	seen := logPoint{Job: job}
	for patience := clientPatience; ; patience = followPatience {
		update, err := callWithin[logUpdate](ctx, client, patience, opLog, seen)
		if err != nil {
			return err
		}
		if update.Next.Fence != seen.Fence && seen.Offset > 0 {
			update.Text = append(fmt.Appendf(nil, "\n--- started again on %s ---\n", update.Job.Node), update.Text...)
		}
		if _, err := output.Write(update.Text); err != nil {
			return err
		}
		seen = update.Next
		if update.Job.State == protocol.JobDone {
			return client.copyLog(ctx, update.Job, seen.Offset, output)
		}
		if len(update.Text) == 0 && !wait.For(ctx, logPace) {
			return ctx.Err()
		}
	}
}

// copyLog writes a stored log from an offset.
func (client *Client) copyLog(ctx context.Context, job protocol.JobRecord, offset int64, output io.Writer) error {
	object, logged := job.Objects[protocol.ObjectLog]
	if !logged {
		return nil
	}
	log := client.conn.Open(ctx, object, clientPatience)
	if _, err := io.CopyN(io.Discard, log, offset); errors.Is(err, io.EOF) {
		return nil
	} else if err != nil {
		return err
	}
	_, err := io.Copy(output, log)
	return err
}

// maxWatchWait is also how often a watcher sees new reasons for waiting.
const maxWatchWait = time.Second

// watchPoint is how much of a run a watcher has seen. The zero value asks for all of it, at once.
type watchPoint struct {
	Run   string `json:"run"`
	Epoch string `json:"epoch,omitempty"`
	Clock uint64 `json:"clock,omitempty"`
}

type runChanges struct {
	Run  protocol.Run         `json:"run"`
	Jobs []protocol.JobRecord `json:"jobs"`
	Next watchPoint           `json:"next"`
}

// changes waits a little for a run to change, and returns the jobs that did.
func (c *Coordinator) changes(ctx context.Context, seen watchPoint) (reply runChanges, err error) {
	r, err := c.findRun(seen.Run)
	if err != nil {
		return reply, err
	}
	if seen.Epoch != c.epoch {
		seen.Clock = 0
	}
	if changed := withLock(c, func() chan struct{} { return r.nextChangeLocked(seen.Clock) }); changed != nil {
		select {
		case <-changed:
		case <-time.After(maxWatchWait):
		case <-ctx.Done():
			return reply, ctx.Err()
		}
	}
	c.mu.Lock()
	active := r.jobs != nil
	reply.Jobs, reply.Run = c.jobViewsLocked(r, r.jobs, seen.Clock), c.runViewLocked(r)
	reply.Next = watchPoint{Run: r.record.ID, Epoch: c.epoch, Clock: r.clock}
	c.mu.Unlock()
	if !active {
		reply.Jobs, err = c.jobsOf(ctx, r)
	}
	return reply, err
}

// nextChangeLocked returns a channel that closes at the run's next change, or nil if there is no need to wait.
func (r *run) nextChangeLocked(seen uint64) chan struct{} {
	if seen != r.clock || r.jobs == nil {
		return nil
	}
	if r.changed == nil {
		r.changed = make(chan struct{})
	}
	return r.changed
}

// logPoint is how much of a job's live log a follower has seen.
type logPoint struct {
	Job   string `json:"job"`
	Fence int    `json:"fence"`
	jetstream.Position
}

type logUpdate struct {
	Job  protocol.JobRecord `json:"job"`
	Text []byte             `json:"text,omitempty"`
	Next logPoint           `json:"next"`
}

// liveLog returns the next piece of a running job's log, from the start if it has been claimed anew.
func (c *Coordinator) liveLog(ctx context.Context, seen logPoint) (logUpdate, error) {
	record, err := c.showJob(ctx, seen.Job)
	if err != nil {
		return logUpdate{}, err
	}
	if record.Fence != seen.Fence {
		seen = logPoint{Job: seen.Job, Fence: record.Fence}
	}
	update := logUpdate{Job: record, Next: seen}
	if record.State != protocol.JobRunning {
		return update, nil
	}
	update.Text, update.Next.Position, err = c.store.Staging.Next(ctx, record.Node, jetstream.Upload(record.ClaimID, protocol.LiveLog), seen.Position)
	// After a gap, the follower gets the rest from the stored log.
	if errors.Is(err, ErrNotFound) || errors.Is(err, jetstream.ErrDamaged) {
		err = nil
	}
	return update, err
}

// digestWaiting is how many jobs a digest names for each reason to wait.
const digestWaiting = 20

// Digest is the part of a run that a person should look at.
type Digest struct {
	// Jobs leaves out the passes that have no concession or failed test, and most jobs that wait.
	Jobs []protocol.JobRecord `json:"jobs"`
	// MoreWaiting counts the waiting jobs that were left out, by their reason.
	MoreWaiting map[string]int `json:"more_waiting,omitempty"`
}

// digestFilter counts the waiting jobs that it has seen, by their reason.
type digestFilter map[string]int

func (s digestFilter) drops(record *protocol.JobRecord, waiting string) bool {
	if waiting != "" {
		s[waiting]++
		return s[waiting] > digestWaiting
	}
	return record.State == protocol.JobDone && record.Status == protocol.StatusPass &&
		len(record.Concessions) == 0 && record.Tests != protocol.TestsFailed
}

func (c *Coordinator) digestRun(ctx context.Context, id string) (Digest, error) {
	r, err := c.findRun(id)
	if err != nil {
		return Digest{}, err
	}
	digest, seen := Digest{MoreWaiting: map[string]int{}}, digestFilter{}
	c.mu.Lock()
	active := r.jobs != nil
	c.explainWaitsLocked(r, r.jobs)
	interrupted := c.interruptedLocked(r)
	for _, j := range r.jobs {
		if !seen.drops(&j.record, j.waiting) {
			digest.Jobs = append(digest.Jobs, j.viewLocked(interrupted))
		}
	}
	c.mu.Unlock()
	if !active {
		digest.Jobs, err = c.jobsOf(ctx, r)
		digest.Jobs = slices.DeleteFunc(digest.Jobs, func(record protocol.JobRecord) bool { return seen.drops(&record, record.Waiting) })
	}
	for reason, jobs := range seen {
		digest.MoreWaiting[reason] = max(0, jobs-digestWaiting)
	}
	return digest, err
}
