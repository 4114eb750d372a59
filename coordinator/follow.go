package coordinator

import (
	"context"
	"errors"
	"time"

	"github.com/portyard/portyard/jetstream"
	"github.com/portyard/portyard/protocol"
)

// maxWatchWait is also how often a watcher sees new reasons for waiting.
const maxWatchWait = time.Second

// watchPoint is how much of a run a watcher has seen. The zero value asks for all of it, at once.
type watchPoint struct {
	Run   string `json:"run"`
	Epoch string `json:"epoch,omitempty"`
	Clock uint64 `json:"clock,omitempty"`
	// From and Limit choose a page of the run's jobs, by their places. A Limit of zero takes all, and noJobs none.
	From  int `json:"from,omitempty"`
	Limit int `json:"limit,omitempty"`
}

const noJobs = -1

// pageOf returns the items that a watcher asks for, and the place of the next, or zero if none is wanted.
func pageOf[T any](items []T, wanted watchPoint) (page []T, more int) {
	from := min(max(wanted.From, 0), len(items))
	switch page = items[from:]; {
	case wanted.Limit < 0:
		return nil, 0
	case wanted.Limit == 0 || wanted.Limit >= len(page):
		return page, 0
	}
	return page[:wanted.Limit], from + wanted.Limit
}

type runChanges struct {
	Run  protocol.Run         `json:"run"`
	Jobs []protocol.JobRecord `json:"jobs"`
	Next watchPoint           `json:"next"`
	// More is the From of the next page, if there is one.
	More int `json:"more,omitempty"`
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
	if changed := withLock(c, func() chan struct{} { return r.nextChangeLocked(seen.Clock) }); changed != nil && seen.From == 0 {
		select {
		case <-changed:
		case <-time.After(maxWatchWait):
		case <-ctx.Done():
			return reply, ctx.Err()
		}
	}
	c.mu.Lock()
	active := r.jobs != nil
	page, more := pageOf(r.jobs, seen)
	reply.Jobs, reply.More, reply.Run = c.jobViewsLocked(r, page, seen.Clock), more, c.runViewLocked(r)
	reply.Next = watchPoint{Run: r.record.ID, Epoch: c.epoch, Clock: r.clock}
	c.mu.Unlock()
	if active {
		return reply, nil
	}
	// A command that hears of the end may take its coordinator with it.
	if r.awaitSummary(); seen.Limit == noJobs {
		return reply, nil
	}
	all, err := c.jobsOf(ctx, r)
	reply.Jobs, reply.More = pageOf(all, seen)
	c.locked(func() { r.pagedUntil = time.Now().Add(time.Duration(count(reply.More > 0)) * pagePatience) })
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

func (s digestFilter) appendKept(kept, jobs []protocol.JobRecord) []protocol.JobRecord {
	for at := range jobs {
		if !s.drops(&jobs[at], jobs[at].Waiting) {
			kept = append(kept, jobs[at])
		}
	}
	return kept
}

func (s digestFilter) moreWaiting() map[string]int {
	more := map[string]int{}
	for reason, jobs := range s {
		more[reason] = max(0, jobs-digestWaiting)
	}
	return more
}

func (c *Coordinator) digestRun(ctx context.Context, id string) (Digest, error) {
	r, err := c.findRun(id)
	if err != nil {
		return Digest{}, err
	}
	digest, seen := Digest{}, digestFilter{}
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
		var all []protocol.JobRecord
		all, err = c.jobsOf(ctx, r)
		digest.Jobs = seen.appendKept(nil, all)
	}
	digest.MoreWaiting = seen.moreWaiting()
	return digest, err
}
