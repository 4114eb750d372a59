package coordinator

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/portyard/portyard/coordinator/internal/bisect"
	"github.com/portyard/portyard/coordinator/internal/compare"
	"github.com/portyard/portyard/protocol"
)

const (
	opPutBisection = "put-bisection"
	// maxBisections keeps a run's record small.
	maxBisections        = 50
	concurrentBisections = 4
)

// BisectRequest names the job of Client.Bisect and Client.Twin, and says where their builds run.
type BisectRequest = bisect.Request

// ErrNothingToBisect matches the error for a job that has not failed, or never passed.
var ErrNothingToBisect = bisect.ErrNothingToBisect

// Bisect searches for the commit that made a job fail, and keeps the answer with its run.
// The repository's history is read on this machine.
func (client *Client) Bisect(ctx context.Context, request BisectRequest) (protocol.Bisection, error) {
	found, err := bisect.Run(ctx, client, client.resolver, request)
	if err != nil {
		return found, err
	}
	return found, client.do(ctx, opPutBisection, found)
}

// Twin returns how a job's source fares on amd64, and builds it there if the job did not. It may return nil.
func (client *Client) Twin(ctx context.Context, request BisectRequest) (*protocol.Twin, error) {
	return bisect.Twin(ctx, client, request)
}

func (c *Coordinator) putBisection(ctx context.Context, found protocol.Bisection) error {
	job, err := c.showJob(ctx, found.Job)
	if err != nil {
		return err
	}
	return c.amendRun(ctx, job.Run, func(record *protocol.Run) {
		others := slices.DeleteFunc(slices.Clone(record.Bisections), func(b protocol.Bisection) bool { return b.Job == job.ID })
		record.Bisections = append(others[max(0, len(others)+1-maxBisections):], found)
	})
}

func (c *Coordinator) amendRun(ctx context.Context, id string, amend func(*protocol.Run)) error {
	r, err := c.findRun(id)
	if err != nil {
		return err
	}
	r.write.Lock()
	defer r.write.Unlock()
	if _, err := c.findRun(id); err != nil {
		return err // It was pruned meanwhile.
	}
	record := r.record
	amend(&record)
	return c.saveRunWriteLocked(ctx, r, record)
}

// bisector bisects the new failures of the runs that have a budget for it.
type bisector struct {
	c     *Coordinator
	tasks *sync.WaitGroup
	// busy holds the ids of the runs that it is working on.
	busy sync.Map
}

// startDue starts on each run that waits for it.
func (b *bisector) startDue(ctx context.Context) error {
	for _, run := range (localFleet{b.c}).EndedSince(time.Time{}) {
		if !run.AwaitsBisection() {
			continue
		}
		if _, busy := b.busy.LoadOrStore(run.ID, true); !busy {
			b.tasks.Go(func() {
				defer b.busy.Delete(run.ID)
				b.c.warn(b.c.bisectNewFailures(ctx, run), "cannot bisect a run's failures", "run", run.ID)
			})
		}
	}
	return nil
}

// bisectNewFailures may be repeated, as after a restart. It ends by marking the run, which lets its summary be posted.
func (c *Coordinator) bisectNewFailures(ctx context.Context, run protocol.Run) error {
	budget, cancel := context.WithTimeoutCause(ctx, run.BisectionDeadline().Sub(c.now()),
		errors.New("the schedule's --bisect-budget ran out"))
	defer cancel()
	comparison, err := compare.Diff(budget, localFleet{c}, "", run.ID)
	if err != nil && budget.Err() == nil {
		return err
	}
	var searches errgroup.Group
	searches.SetLimit(concurrentBisections)
	started := map[string]bool{}
	for _, d := range slices.Concat(comparison.NewlyFailing, comparison.NewlyFailingTests) {
		if d.Before == nil || d.Bisection != nil || started[d.After.Job] || len(started) == maxBisections {
			continue
		}
		started[d.After.Job] = true
		searches.Go(func() error {
			job, err := c.showJob(ctx, d.After.Job)
			if err != nil || job.Source.GitCommit() == "" || budget.Err() != nil {
				return err
			}
			found, err := bisect.Run(budget, c.Client(), c.resolver, bisect.Request{Job: job, Priority: run.Priority})
			if ctx.Err() != nil || errors.Is(err, ErrNothingToBisect) {
				return ctx.Err()
			}
			c.log.Info("failure bisected", "job", job.ID, "name", job.Name, "outcome", found.Outcome, "builds", found.Builds)
			return c.putBisection(ctx, found)
		})
	}
	if err := searches.Wait(); err != nil && budget.Err() == nil {
		return err
	}
	return c.amendRun(ctx, run.ID, func(record *protocol.Run) { record.Bisected = true })
}
