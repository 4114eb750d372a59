// Package cron keeps schedules, and turns each of their slots into one run.
package cron

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/portyard/portyard/coordinator/internal/kv"
	"github.com/portyard/portyard/jetstream"
	"github.com/portyard/portyard/packagelists"
	"github.com/portyard/portyard/protocol"
)

const (
	maxSchedules = 1000
	// refireWait is the rest after a firing that failed, as on a list that cannot be read.
	refireWait = time.Minute
)

// Fleet is where a schedule's runs go.
type Fleet interface {
	// UnfinishedRun returns a run of the schedule that has not ended, or "".
	UnfinishedRun(schedule string) string
	// CheckSubmission refuses what Submit would refuse.
	CheckSubmission(submission protocol.Submission) error
	// Submit starts a run, unless one with its id exists.
	Submit(ctx context.Context, submission protocol.Submission) error
}

// Scheduler keeps the schedules, and fires them when Tick is called.
type Scheduler struct {
	bucket *jetstream.Bucket
	fleet  Fleet
	now    func() time.Time
	// write is held from reading a schedule to storing it.
	write    sync.Mutex
	failedAt map[string]time.Time
}

// Open returns the scheduler of a store.
func Open(ctx context.Context, store *jetstream.Store, fleet Fleet, now func() time.Time) (*Scheduler, error) {
	bucket, err := store.Bucket(ctx, "schedules")
	return &Scheduler{bucket: bucket, fleet: fleet, now: now, failedAt: map[string]time.Time{}}, err
}

// PutRequest asks to store a schedule.
type PutRequest struct {
	Schedule protocol.Schedule `json:"schedule"`
	Replace  bool              `json:"replace,omitempty"`
}

// CheckSchedule refuses a schedule whose name, times or deadline cannot work.
func CheckSchedule(schedule protocol.Schedule) error {
	times, err := parseTimetable(schedule.Cron, schedule.TimeZone)
	if err == nil {
		_, err = times.deadlineAfter(time.Now(), schedule.Deadline)
	}
	return errors.Join(protocol.CheckName("schedule", schedule.Name), err)
}

// Put stores a schedule whose list can be run. A repeated request changes nothing.
func (s *Scheduler) Put(ctx context.Context, request PutRequest) (protocol.Schedule, error) {
	schedule, now := request.Schedule, s.now()
	if err := CheckSchedule(schedule); err != nil {
		return schedule, err
	}
	submission, err := submissionOf(schedule, now)
	if err == nil {
		err = s.fleet.CheckSubmission(submission)
	}
	if err != nil {
		return schedule, err
	}
	s.write.Lock()
	defer s.write.Unlock()
	all, err := s.List(ctx)
	if err != nil {
		return schedule, err
	}
	times, _ := parseTimetable(schedule.Cron, schedule.TimeZone) // It was checked above.
	schedule.Version, schedule.CreatedAt, schedule.Done = protocol.Version, now.UTC(), times.wall(now)
	schedule.LastRun, schedule.Problem, schedule.Next = "", "", time.Time{}
	switch at := slices.IndexFunc(all, func(old protocol.Schedule) bool { return old.Name == schedule.Name }); {
	case at < 0 && len(all) >= maxSchedules:
		return schedule, fmt.Errorf("the fleet has its limit of %d schedules: remove one", maxSchedules)
	case at < 0:
	case all[at].ID == schedule.ID:
		return all[at], nil
	case !request.Replace:
		return schedule, fmt.Errorf("there is already a schedule named %s: pass --replace to change it", schedule.Name)
	default:
		schedule.LastRun = all[at].LastRun
	}
	delete(s.failedAt, schedule.Name)
	err = s.bucket.Put(ctx, schedule.Name, schedule)
	schedule.Next = nextFiring(schedule, now)
	return schedule, err
}

// List returns every schedule, by name.
func (s *Scheduler) List(ctx context.Context) ([]protocol.Schedule, error) {
	all := []protocol.Schedule{}
	err := kv.Each(ctx, s.bucket, ">", func(schedule protocol.Schedule, _ jetstream.Record) {
		schedule.Next = nextFiring(schedule, s.now())
		all = append(all, schedule)
	})
	slices.SortFunc(all, func(a, b protocol.Schedule) int { return strings.Compare(a.Name, b.Name) })
	return all, err
}

// Get returns one schedule.
func (s *Scheduler) Get(ctx context.Context, name string) (schedule protocol.Schedule, err error) {
	if err := protocol.CheckName("schedule", name); err != nil {
		return schedule, err
	}
	if _, err = s.bucket.Get(ctx, name, &schedule); errors.Is(err, jetstream.ErrNotFound) {
		err = jetstream.Errorf(jetstream.ErrNotFound, "there is no schedule %q: 'portyard schedule list' shows them", name)
	}
	return schedule, err
}

// Remove ends a schedule.
func (s *Scheduler) Remove(ctx context.Context, name string) error {
	s.write.Lock()
	defer s.write.Unlock()
	if _, err := s.Get(ctx, name); err != nil {
		return err
	}
	return s.bucket.Delete(ctx, name)
}

// Fire starts an extra run of a schedule, under the given id.
func (s *Scheduler) Fire(ctx context.Context, name, run string) error {
	s.write.Lock()
	defer s.write.Unlock()
	schedule, err := s.Get(ctx, name)
	if err != nil {
		return err
	}
	if other := s.fleet.UnfinishedRun(name); other != "" && other != run {
		return fmt.Errorf("run %s of this schedule has not ended: wait for it, or cancel it", other)
	}
	if err := s.launch(ctx, schedule, run, s.now()); err != nil {
		return err
	}
	schedule.LastRun = run
	return s.bucket.Put(ctx, name, schedule)
}

// Tick advances every schedule, and returns those that have newly failed to fire.
func (s *Scheduler) Tick(ctx context.Context, now time.Time) (failed []protocol.Schedule, err error) {
	s.write.Lock()
	defer s.write.Unlock()
	all, err := s.List(ctx)
	if err != nil {
		return nil, err
	}
	for _, old := range all {
		if now.Sub(s.failedAt[old.Name]).Abs() < refireWait {
			continue
		}
		old.Next = time.Time{}
		schedule, problem := advance(ctx, old, now, s.fleet.UnfinishedRun(old.Name), s.launch)
		if ctx.Err() != nil || errors.Is(problem, jetstream.ErrUnavailable) {
			return failed, problem
		}
		if problem != nil {
			s.failedAt[old.Name], schedule.Problem = now, kv.Shorten(problem.Error(), 2*kv.MaxText)
		}
		if schedule.Done.Equal(old.Done) && schedule.Problem == old.Problem {
			continue
		}
		if err := s.bucket.Put(ctx, schedule.Name, schedule); err != nil {
			return failed, err
		}
		if problem != nil {
			failed = append(failed, schedule)
		}
	}
	return failed, nil
}

func (s *Scheduler) launch(ctx context.Context, schedule protocol.Schedule, id string, now time.Time) error {
	submission, err := submissionOf(schedule, now)
	if err != nil {
		return err
	}
	submission.ID = id
	return s.fleet.Submit(ctx, submission)
}

func submissionOf(schedule protocol.Schedule, now time.Time) (protocol.Submission, error) {
	submission := protocol.Submission{RunSettings: schedule.Settings}
	list, err := packagelists.Load(schedule.List)
	if err != nil {
		return submission, fmt.Errorf("the coordinator cannot read the list: %w", err)
	}
	filter := packagelists.Filter{Only: schedule.Only, Groups: schedule.Groups, Tags: schedule.Tags, Langs: schedule.Langs}
	if submission.Packages, err = filter.Apply(list.Packages); err != nil {
		return submission, err
	}
	times, err := parseTimetable(schedule.Cron, schedule.TimeZone)
	if err != nil {
		return submission, err
	}
	submission.Name, submission.Schedule, submission.List = schedule.Name, schedule.Name, list.Path
	submission.Priority, submission.Attached, submission.Health = protocol.PriorityNightly, false, false
	submission.Deadline, err = times.deadlineAfter(now, schedule.Deadline)
	return submission, err
}
