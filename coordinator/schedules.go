package coordinator

import (
	"context"
	"crypto/rand"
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
	opPutSchedule    = "put-schedule"
	opSchedules      = "schedules"
	opRemoveSchedule = "remove-schedule"
	opFireSchedule   = "fire-schedule"

	maxSchedules = 1000
	// refireWait is the rest after a firing that failed, as on a list that cannot be read.
	refireWait = time.Minute
)

// scheduler keeps the schedules, and fires them in a coordinator that is a service.
type scheduler struct {
	c      *Coordinator
	bucket *jetstream.Bucket
	// write is held from reading a schedule to storing it.
	write    sync.Mutex
	failedAt map[string]time.Time
}

type putScheduleRequest struct {
	Schedule protocol.Schedule `json:"schedule"`
	Replace  bool              `json:"replace,omitempty"`
}

type fireRequest struct {
	Name string `json:"name"`
	Run  string `json:"run"`
}

// AddSchedule stores a schedule, once the coordinator has read its list. It first fires at its next time.
func (client *Client) AddSchedule(ctx context.Context, schedule protocol.Schedule, replace bool) (protocol.Schedule, error) {
	schedule.ID = rand.Text()
	return call[protocol.Schedule](ctx, client, opPutSchedule, putScheduleRequest{schedule, replace})
}

// Schedules returns every schedule, by name.
func (client *Client) Schedules(ctx context.Context) ([]protocol.Schedule, error) {
	return call[[]protocol.Schedule](ctx, client, opSchedules, nothing{})
}

// RemoveSchedule ends a schedule. Its runs stay.
func (client *Client) RemoveSchedule(ctx context.Context, name string) error {
	return client.do(ctx, opRemoveSchedule, name)
}

// FireSchedule starts an extra run of a schedule now.
func (client *Client) FireSchedule(ctx context.Context, name string) (protocol.Run, error) {
	return call[protocol.Run](ctx, client, opFireSchedule, fireRequest{name, protocol.NewRunID(time.Now(), name)})
}

// CheckSchedule refuses a schedule whose name, times or deadline cannot work.
func CheckSchedule(schedule protocol.Schedule) error {
	times, err := parseTimetable(schedule.Cron, schedule.TimeZone)
	if err == nil {
		_, err = times.deadlineAfter(time.Now(), schedule.Deadline)
	}
	return errors.Join(protocol.CheckName("schedule", schedule.Name), err)
}

func (s *scheduler) put(ctx context.Context, request putScheduleRequest) (protocol.Schedule, error) {
	schedule, now := request.Schedule, time.Now()
	if err := CheckSchedule(schedule); err != nil {
		return schedule, err
	}
	submission, err := submissionOf(schedule, now)
	if err == nil {
		_, err = expand(submitRequest{Submission: submission}, nil, now)
	}
	if err != nil {
		return schedule, err
	}
	s.write.Lock()
	defer s.write.Unlock()
	all, err := s.list(ctx, nothing{})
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

func (s *scheduler) list(ctx context.Context, _ nothing) ([]protocol.Schedule, error) {
	all := []protocol.Schedule{}
	err := s.bucket.Each(ctx, ">", func(stored jetstream.Record) error {
		var schedule protocol.Schedule
		err := stored.Decode(&schedule)
		schedule.Next = nextFiring(schedule, time.Now())
		all = append(all, schedule)
		return err
	})
	slices.SortFunc(all, func(a, b protocol.Schedule) int { return strings.Compare(a.Name, b.Name) })
	return all, err
}

func (s *scheduler) get(ctx context.Context, name string) (schedule protocol.Schedule, err error) {
	if err := protocol.CheckName("schedule", name); err != nil {
		return schedule, err
	}
	if _, err = s.bucket.Get(ctx, name, &schedule); errors.Is(err, ErrNotFound) {
		err = jetstream.Errorf(ErrNotFound, "there is no schedule %q: 'portyard schedule list' shows them", name)
	}
	return schedule, err
}

func (s *scheduler) remove(ctx context.Context, name string) (nothing, error) {
	s.write.Lock()
	defer s.write.Unlock()
	if _, err := s.get(ctx, name); err != nil {
		return nothing{}, err
	}
	return nothing{}, s.bucket.Delete(ctx, name)
}

func (s *scheduler) fire(ctx context.Context, request fireRequest) (protocol.Run, error) {
	s.write.Lock()
	defer s.write.Unlock()
	schedule, err := s.get(ctx, request.Name)
	if err != nil {
		return protocol.Run{}, err
	}
	if s.c.config.Embedded {
		return protocol.Run{}, errors.New("schedules run on a fleet: start 'portyard coordinator' first")
	}
	if other := s.unfinishedRun(schedule.Name); other != "" && other != request.Run {
		return protocol.Run{}, fmt.Errorf("run %s of this schedule has not ended: wait for it, or cancel it", other)
	}
	if err := s.launch(ctx, schedule, request.Run, time.Now()); err != nil {
		return protocol.Run{}, err
	}
	schedule.LastRun = request.Run
	if err := s.bucket.Put(ctx, schedule.Name, schedule); err != nil {
		return protocol.Run{}, err
	}
	return s.c.showRun(ctx, request.Run)
}

// tick advances every schedule, and returns those that have newly failed to fire.
func (s *scheduler) tick(ctx context.Context, now time.Time) (failed []protocol.Schedule, err error) {
	s.write.Lock()
	defer s.write.Unlock()
	all, err := s.list(ctx, nothing{})
	if err != nil {
		return nil, err
	}
	for _, old := range all {
		if now.Sub(s.failedAt[old.Name]).Abs() < refireWait {
			continue
		}
		old.Next = time.Time{}
		schedule, problem := advance(ctx, old, now, s)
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

func (s *scheduler) unfinishedRun(schedule string) (id string) {
	s.c.locked(func() {
		for _, r := range s.c.active {
			// A person's retry that was interrupted waits to be resumed, perhaps for ever.
			if r.record.Schedule == schedule && !s.c.interruptedLocked(r) {
				id = r.record.ID
			}
		}
	})
	return id
}

func (s *scheduler) launch(ctx context.Context, schedule protocol.Schedule, id string, now time.Time) error {
	submission, err := submissionOf(schedule, now)
	if err != nil {
		return err
	}
	submission.ID = id
	_, err = s.c.Client().Submit(ctx, submission)
	return err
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
	return submission, errors.Join(err, checkSubmission(submission))
}
