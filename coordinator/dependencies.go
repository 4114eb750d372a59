package coordinator

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/portyard/portyard/coordinator/internal/depends"
	"github.com/portyard/portyard/internal/base/graph"
	"github.com/portyard/portyard/internal/base/wait"
	"github.com/portyard/portyard/protocol"
)

// A job with dependencies stays pending until they have all ended, since their outputs are among its cache inputs.
// Nothing of the wait is stored: after a restart, the planner holds the job again. A retry reopens every dependant
// of what it reopens, so a job's supplies stay the same throughout its round.

const (
	planningDependencies = "waiting for its dependencies"
	// releaseDelay gathers the jobs that become ready together, so that a node is asked about the cache once.
	releaseDelay = 20 * time.Millisecond
)

// dependencies is a run's graph and its held jobs, under Coordinator.mu.
type dependencies struct {
	graph *depends.Graph
	// round is the run's as of the graph. While it is behind, a retry is reopening jobs.
	round int
	// sources are those of the held jobs, and ready the ones whose dependencies have ended.
	sources  map[*job]protocol.Source
	ready    []*job
	blockers depends.Blockers
}

// linkLocked makes the graph of a run whose jobs are in line with its manifest.
func (r *run) linkLocked(manifest protocol.Manifest) {
	r.dependencies.graph, r.dependencies.round = depends.New(manifest.Jobs), r.record.Round
	if r.dependencies.sources == nil {
		r.dependencies.sources = map[*job]protocol.Source{}
	}
}

func (r *run) recordLocked(index int) *protocol.JobRecord { return &r.jobs[index].record }

// waitsForLocked names the entries that a held job waits for.
func (j *job) waitsForLocked() []string {
	if j.record.State != protocol.JobPending || j.planning != planningDependencies {
		return nil
	}
	return j.run.dependencies.graph.Needs(j.record.Index).Unfinished(j.run.recordLocked)
}

// suppliedSpecLocked returns the job's spec with its supplies, or the verdict of a job that cannot have them.
func (j *job) suppliedSpecLocked() (spec protocol.JobSpec, blocked *protocol.Attempt) {
	spec = j.spec
	if !depends.Waits(spec) {
		return spec, nil
	}
	r := j.run
	if r.jobs == nil {
		return spec, &protocol.Attempt{Message: "its run has ended"}
	}
	spec.Supplies, blocked = r.dependencies.graph.Supplies(r.dependencies.graph.Needs(j.record.Index), r.recordLocked)
	return spec, blocked
}

// suppliedSpec is for a job that has been released. It reports false only while a retry is reopening that job.
func (c *Coordinator) suppliedSpec(j *job) (protocol.JobSpec, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	spec, blocked := j.suppliedSpecLocked()
	return spec, blocked == nil
}

// hold keeps a job whose source is resolved until its dependencies have ended.
func (c *Coordinator) hold(p planned) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if j := p.job; j.record.State == protocol.JobPending && j.spec.Round == p.spec.Round {
		j.planning, j.run.dependencies.sources[j] = planningDependencies, p.record.Source
		c.releaseIfReadyLocked(j)
	}
}

// noteChangeLocked follows the change of a job's record from was.
func (c *Coordinator) noteChangeLocked(j *job, was *protocol.JobRecord) {
	state := &j.run.dependencies
	state.blockers.Count(was, -1)
	state.blockers.Count(&j.record, 1)
	if state.graph == nil || j.record.State != protocol.JobDone {
		return
	}
	for _, index := range state.graph.Dependants(j.record.Index) {
		c.releaseIfReadyLocked(j.run.jobs[index])
	}
}

func (c *Coordinator) releaseIfReadyLocked(j *job) {
	if j.record.State != protocol.JobPending || j.planning != planningDependencies {
		return
	}
	if j.touchLocked(); len(j.waitsForLocked()) > 0 {
		return
	}
	r := j.run
	j.planning = planningCache
	if r.dependencies.ready = append(r.dependencies.ready, j); len(r.dependencies.ready) == 1 {
		ctx := r.ctx
		c.tasks.Go(func() { c.warn(c.planReady(ctx, r), "cannot plan the jobs whose dependencies have ended") })
	}
}

// planReady skips, answers from the cache or queues the jobs whose dependencies have ended.
func (c *Coordinator) planReady(ctx context.Context, r *run) error {
	if !wait.For(ctx, releaseDelay) {
		return nil
	}
	c.mu.Lock()
	run := r.record
	jobs, verdicts := r.takeReadyLocked()
	c.mu.Unlock()
	var cacheCandidates []planned
	var mu sync.Mutex
	var writes errgroup.Group
	writes.SetLimit(concurrentWrites)
	for i, p := range jobs {
		writes.Go(func() error {
			if verdict := verdicts[i]; verdict != nil {
				verdict.Source = p.record.Source
				return c.decide(ctx, p, *verdict)
			}
			if p.proofs = c.cache.Candidates(run, p.spec, p.record, c.now()); len(p.proofs) == 0 {
				return c.enqueue(ctx, p)
			}
			mu.Lock()
			defer mu.Unlock()
			cacheCandidates = append(cacheCandidates, p)
			return nil
		})
	}
	err := writes.Wait()
	return errors.Join(err, c.checkCache(ctx, cacheCandidates))
}

// takeReadyLocked returns the ready jobs, each with nil or the verdict that blocks it.
func (r *run) takeReadyLocked() (jobs []planned, verdicts []*protocol.Attempt) {
	state := &r.dependencies
	ready := state.ready
	state.ready = nil
	slices.SortFunc(ready, rank)
	for _, j := range ready {
		source, held := state.sources[j]
		if !held || j.record.State != protocol.JobPending || j.planning != planningCache {
			continue
		}
		// A stopped run has its own verdict for the job, and one that a retry has overtaken plans it again.
		delete(state.sources, j)
		if r.record.Stop != "" || state.round != r.record.Round || len(state.graph.Needs(j.record.Index).Unfinished(r.recordLocked)) > 0 {
			j.planning = ""
			continue
		}
		spec, blocked := j.suppliedSpecLocked()
		p := planned{job: j, spec: spec, record: j.record, need: needOf(j)}
		p.record.Source = source
		jobs, verdicts = append(jobs, p), append(verdicts, blocked)
	}
	return jobs, verdicts
}

// markDependedOn flags the jobs of entries that others depend on.
func markDependedOn(specs []protocol.JobSpec) {
	names := map[string]bool{}
	for _, spec := range specs {
		for _, name := range spec.Package.Depends {
			names[name] = true
		}
	}
	for i := range specs {
		specs[i].DependedOn = names[specs[i].Package.Name]
	}
}

// addDependants asks again for all that depends on a job of the round, at the revision that it had.
// The cache answers for those whose supplies turn out the same.
func (round *retryRound) addDependants() {
	var asked []int
	for index, spec := range round.specs {
		if spec.Round == round.number {
			asked = append(asked, index)
		}
	}
	all, _ := graph.Sort(asked, depends.New(round.specs).Dependants) // a submission has no cycle
	for _, index := range all {
		spec := &round.specs[index]
		if spec.Round == round.number {
			continue
		}
		spec.Round, spec.AskedAt, spec.Priority, spec.Options.Force = round.number, round.now, protocol.PriorityPerson, false
		if source := lastSource(round.records[index]); source.Revision != "" {
			spec.Pin = &protocol.Pin{Source: source}
		}
	}
}

const opSupplies = "supplies"

// Supplies returns what a job was built against, or would be.
func (client *Client) Supplies(ctx context.Context, job protocol.JobRecord) ([]protocol.Supply, error) {
	return call[[]protocol.Supply](ctx, client, opSupplies, job.ID)
}

func (c *Coordinator) suppliesOfJob(ctx context.Context, id string) ([]protocol.Supply, error) {
	job, err := c.showJob(ctx, id)
	if err != nil {
		return nil, err
	}
	specs, supply, err := c.supplierOf(ctx, job.Run)
	if err != nil {
		return nil, err
	}
	return supply(specs[job.Index])
}

// supplyFrom gives new jobs their supplies from the passes of another run.
func (c *Coordinator) supplyFrom(ctx context.Context, id string, specs []protocol.JobSpec) error {
	_, supply, err := c.supplierOf(ctx, id)
	if err != nil {
		return fmt.Errorf("find its dependencies, or else port its whole list: %w", err)
	}
	for i := range specs {
		if specs[i].Supplies, err = supply(specs[i]); err != nil {
			return err
		}
	}
	return nil
}

// supplierOf returns a run's specs, and a function that finds any spec's supplies in that run.
func (c *Coordinator) supplierOf(ctx context.Context, id string) ([]protocol.JobSpec, func(protocol.JobSpec) ([]protocol.Supply, error), error) {
	r, err := c.findRun(id)
	if err != nil {
		return nil, nil, err
	}
	run := withLock(c, func() protocol.Run { return r.record })
	manifest, manifestErr := c.manifest(ctx, run)
	records, err := c.jobsOf(ctx, r)
	if err := errors.Join(manifestErr, err); err != nil {
		return nil, nil, err
	}
	if len(records) != len(manifest.Jobs) {
		return nil, nil, fmt.Errorf("run %s is being retried: try again", run.ID)
	}
	jobs := depends.New(manifest.Jobs)
	return manifest.Jobs, func(spec protocol.JobSpec) ([]protocol.Supply, error) {
		if !depends.Waits(spec) {
			return spec.Supplies, nil
		}
		// That run may have had its own supplies from a third.
		for _, other := range manifest.Jobs {
			if other.Supplies != nil && other.Platform == spec.Platform && slices.Equal(other.Package.Depends, spec.Package.Depends) {
				return other.Supplies, nil
			}
		}
		supplies, blocked := jobs.Supplies(jobs.Find(spec), func(index int) *protocol.JobRecord { return &records[index] })
		if blocked != nil {
			return nil, fmt.Errorf("%s cannot be built against run %s: %s", spec.Package.Name, run.ID, blocked.Message)
		}
		return supplies, nil
	}, nil
}
