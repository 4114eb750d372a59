package coordinator

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/portyard/portyard/coordinator/internal/depends"
	"github.com/portyard/portyard/coordinator/internal/kv"
	"github.com/portyard/portyard/internal/base/wait"
	"github.com/portyard/portyard/internal/sandbox/platform"
	"github.com/portyard/portyard/internal/source"
	"github.com/portyard/portyard/internal/testing/faultpoint"
	"github.com/portyard/portyard/protocol"
)

const (
	planningSource = "resolving its source"
	planningCache  = "checking the cache"

	// The resolver limits its own rate for each host.
	concurrentResolves = 32
	resolveTries       = 3
	// orderPatience is how long a job lets a slower source that ranks before it catch up.
	orderPatience = 2 * time.Second
)

// sourceKey is shared by the jobs that must build the same revision.
type sourceKey struct {
	url, ref, sha256 string
	round            int
}

func sourceKeyOf(spec protocol.JobSpec) sourceKey {
	return sourceKey{spec.Package.URL, spec.Package.Ref, spec.Package.SHA256, spec.Round}
}

// planned is a pending job as the planner took it.
type planned struct {
	job    *job
	spec   protocol.JobSpec
	record protocol.JobRecord
	need   need
	// proofs could replace a build, if the environment is as it was.
	proofs []protocol.Proof
}

// sourceGroup is the jobs that share one resolution.
type sourceGroup struct {
	pin  *protocol.Pin
	jobs []*job
	// round is the jobs' when the planner took them.
	round int
}

// plannedLocked returns the group's jobs, but for those that a retry has given to another planner.
// They are copied only now, since a copy of every job would double a large run's memory.
func (group *sourceGroup) plannedLocked() (jobs []planned) {
	for _, j := range group.jobs {
		if j.spec.Round == group.round {
			jobs = append(jobs, planned{job: j, spec: j.spec, record: j.record, need: needOf(j)})
		}
	}
	return jobs
}

// startPlanningLocked hands the run's pending jobs to a planner.
func (c *Coordinator) startPlanningLocked(r *run) {
	var pending []*job
	for _, j := range r.jobs {
		if j.record.State == protocol.JobPending && j.planning == "" && r.record.Stop == "" {
			j.planning = planningSource
			pending = append(pending, j)
		}
	}
	if len(pending) == 0 {
		return
	}
	// After a restart, some jobs of a source may be pinned already.
	pinned := map[sourceKey]*protocol.Pin{}
	for _, j := range r.jobs {
		if j.spec.Pin == nil && j.record.Source.Revision != "" {
			pinned[sourceKeyOf(j.spec)] = &protocol.Pin{Source: j.record.Source}
		}
	}
	slices.SortFunc(pending, rank)
	var groups []*sourceGroup
	shared := map[sourceKey]*sourceGroup{}
	for _, j := range pending {
		key, alone := sourceKeyOf(j.spec), j.spec.Pin != nil || j.spec.Package.Skip != ""
		group := shared[key]
		if alone {
			group = &sourceGroup{pin: j.spec.Pin}
			groups = append(groups, group)
		} else if group == nil {
			group = &sourceGroup{pin: pinned[key]}
			groups, shared[key] = append(groups, group), group
		}
		group.jobs, group.round = append(group.jobs, j), j.spec.Round
	}
	ctx, record := r.ctx, r.record
	c.tasks.Go(func() { c.warn(c.plan(ctx, record, groups), "cannot plan a run", "run", record.ID) })
}

// release hands a job that could not be planned to the next planner. This one may go on for long,
// as it waits for a node to answer for other jobs.
func (c *Coordinator) release(p planned) {
	c.locked(func() {
		if p.job.spec.Round == p.spec.Round {
			p.job.planning = ""
		}
	})
}

// plan resolves sources, and queues each job as soon as it is clear that the cache cannot answer it.
func (c *Coordinator) plan(ctx context.Context, run protocol.Run, groups []*sourceGroup) error {
	if run.Health {
		c.conn.Wake(run.Options.Node)
	}
	var mu sync.Mutex
	var cacheCandidates []planned
	var resolves errgroup.Group
	resolves.SetLimit(concurrentResolves)
	var previous chan struct{}
	for i, group := range groups {
		ahead, queued := previous, make(chan struct{})
		previous = queued
		resolves.Go(func() error {
			defer close(queued)
			jobs := withLock(c, group.plannedLocked)
			if len(jobs) == 0 {
				return nil
			}
			pkg := jobs[0].spec.Package
			if pkg.Skip != "" {
				return c.decide(ctx, jobs[0], skipped(protocol.CauseParked, pkg.Skip))
			}
			pin := group.pin
			if pin == nil {
				pin = c.resolve(ctx, pkg, run.Attached)
			}
			// Idle nodes take whatever is queued first, so the opening jobs keep their order.
			if ahead != nil && i < concurrentResolves {
				select {
				case <-ahead:
				case <-time.After(orderPatience):
				}
			}
			var errs []error
			for _, p := range jobs {
				p.record.Source = pin.Source
				if failure := cmp.Or(pin.Failure, c.unknownToolchain(p.spec)); failure != nil {
					errs = append(errs, c.decide(ctx, p, protocol.Attempt{
						Status: protocol.StatusFail, Cause: failure.Cause, Message: kv.Shorten(failure.Message, kv.MaxText),
					}))
				} else if depends.Waits(p.spec) {
					c.hold(p)
				} else if p.proofs = c.cache.Candidates(run, p.spec, p.record, c.now()); len(p.proofs) == 0 {
					errs = append(errs, c.enqueue(ctx, p))
				} else {
					mu.Lock()
					cacheCandidates = append(cacheCandidates, p)
					mu.Unlock()
				}
			}
			return errors.Join(errs...)
		})
	}
	err := resolves.Wait()
	return errors.Join(err, c.checkCache(ctx, cacheCandidates))
}

// unknownToolchain refuses a supplied recipe's toolchain that neither this release nor any listed node has.
// The job would wait for ever.
func (c *Coordinator) unknownToolchain(spec protocol.JobSpec) *protocol.Failure {
	if spec.Package.Recipe == nil {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	names := spec.Package.Recipe.Toolchains
	for i, feature := range protocol.ToolchainFeatures(names) {
		hasIt := func(n *node) bool { return n.record.Has(feature) }
		if err := platform.CheckToolchain(names[i]); err != nil && !slices.ContainsFunc(slices.Collect(maps.Values(c.nodes)), hasIt) {
			return &protocol.Failure{Cause: protocol.CauseBadRequest, Message: "its recipe has an " + err.Error()}
		}
	}
	return nil
}

func (c *Coordinator) resolve(ctx context.Context, pkg protocol.Package, attached bool) *protocol.Pin {
	if source.IsLocal(pkg.URL) {
		return failedPin(protocol.Errorf(protocol.CauseBadSource, "%s is a local source that its submitter did not upload", pkg.URL))
	}
	for try := 1; ; try++ {
		resolved, err := c.resolver.Resolve(ctx, pkg)
		if err == nil {
			return &protocol.Pin{Source: resolved.Source}
		}
		pin := failedPin(err)
		if pin.Failure.Cause.Blame() != protocol.BlameInfrastructure || try == resolveTries || attached ||
			!wait.For(ctx, c.config.backoff(try, false)) {
			return pin
		}
	}
}

func failedPin(err error) *protocol.Pin {
	return &protocol.Pin{Failure: &protocol.Failure{Cause: protocol.CauseOf(err, protocol.CauseBadSource), Message: err.Error()}}
}

func (c *Coordinator) enqueue(ctx context.Context, p planned) error {
	return c.advance(ctx, p, func(record protocol.JobRecord) (protocol.JobRecord, error) {
		return queued(record, p.record.Source)
	})
}

func (c *Coordinator) decide(ctx context.Context, p planned, verdict protocol.Attempt) error {
	return c.advance(ctx, p, func(record protocol.JobRecord) (protocol.JobRecord, error) {
		return decided(record, verdict, c.now().UTC())
	})
}

// advance applies the planner's finding, unless the job was cancelled or retried meanwhile.
func (c *Coordinator) advance(ctx context.Context, p planned, transition func(protocol.JobRecord) (protocol.JobRecord, error)) error {
	err := c.change(ctx, p.job, func(record protocol.JobRecord) (protocol.JobRecord, error) {
		if ctx.Err() != nil || record.State != protocol.JobPending || record.Round != p.spec.Round {
			return record, errMoved
		}
		return transition(record)
	})
	if err == nil {
		faultpoint.Reach("planned")
	} else {
		c.release(p)
	}
	if errors.Is(err, errMoved) {
		return nil
	}
	return err
}
