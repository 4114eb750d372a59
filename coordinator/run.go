package coordinator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/portyard/portyard/coordinator/internal/kv"
	"github.com/portyard/portyard/jetstream"
	"github.com/portyard/portyard/protocol"
)

// run is a run's record and, until it ends, its jobs.
type run struct {
	// write is held through a whole change. Either it or Coordinator.mu suffices to read the next three.
	write    sync.Mutex
	record   protocol.Run
	revision uint64
	jobs     []*job
	// reading lets one request read an ended run's jobs for all.
	reading sync.Mutex
	// ending is held from the write that ends the run until its summary is stored.
	ending sync.Mutex

	// The rest is under Coordinator.mu.

	// awake runs are planned and tended. The others were left by an earlier process, and wait to be asked for.
	awake bool
	// askedAt is when a client last asked for work on the run, which its nodes should soon follow.
	askedAt      time.Time
	unsettled    int
	dependencies dependencies
	// tally and usage sum up the jobs, and named holds them by package.
	tally protocol.Tally
	usage protocol.Usage
	named map[string][]*job
	// deleting is set once retention has begun to remove the run.
	deleting bool
	// clock counts changes, and changed is closed at the next one.
	clock   uint64
	changed chan struct{}
	// kept holds the jobs of an ended run, for as long as there is room, or a client is paging through them.
	kept       []protocol.JobRecord
	pagedUntil time.Time
	// ctx ends when the run does, and stops its planners.
	ctx    context.Context
	cancel context.CancelFunc
}

func runKey(id string) string { return strings.ReplaceAll(id, "+", "=") }

func (r *run) tickLocked() uint64 {
	if r.changed != nil {
		close(r.changed)
		r.changed = nil
	}
	r.clock++
	return r.clock
}

func (c *Coordinator) loadRuns(ctx context.Context) error {
	err := kv.Each(ctx, c.runRecords, ">", func(record protocol.Run, stored jetstream.Record) {
		c.runs[record.ID] = &run{record: record, revision: stored.Revision}
	})
	if err != nil {
		return err
	}
	for _, r := range c.runs {
		if r.record.Ended() {
			continue
		}
		r.awake = !c.config.Embedded && !r.record.Attached
		manifest, err := c.manifest(ctx, r.record)
		if errors.Is(err, jetstream.ErrNotFound) || errors.Is(err, jetstream.ErrDamaged) {
			// The other runs can still be served.
			c.store.NoteDamage("run "+r.record.ID, "its list is lost, so it cannot go on")
			r.record.State = protocol.RunCancelled
			continue
		}
		stored, loadErr := c.jobsToLoadWriteLocked(ctx, r)
		if err := errors.Join(err, loadErr); err != nil {
			return fmt.Errorf("load run %s: %w", r.record.ID, err)
		}
		c.activateWriteLocked(r, manifest, stored)
	}
	return nil
}

func (c *Coordinator) manifest(ctx context.Context, record protocol.Run) (manifest protocol.Manifest, err error) {
	err = jetstream.ReadJSON(c.store.Objects.Open(ctx, record.Manifest), &manifest)
	return manifest, err
}

// storedJob is a job's record as it was read.
type storedJob struct {
	record   protocol.JobRecord
	revision uint64
}

// jobsToLoadWriteLocked reads the records of a stored run whose jobs are not in memory, by index.
func (c *Coordinator) jobsToLoadWriteLocked(ctx context.Context, r *run) (map[int]storedJob, error) {
	jobs := map[int]storedJob{}
	if r.revision == 0 || r.jobs != nil {
		return jobs, nil
	}
	return jobs, kv.Each(ctx, c.jobRecords, runKey(r.record.ID)+".>", func(record protocol.JobRecord, stored jetstream.Record) {
		jobs[record.Index] = storedJob{record, stored.Revision}
	})
}

// activateWriteLocked brings a run's jobs in line with its manifest. A job is pending until it has a record of
// its round, so a manifest alone is a whole submission or retry. The caller holds r.write.
func (c *Coordinator) activateWriteLocked(r *run, manifest protocol.Manifest, stored map[int]storedJob) {
	for index, j := range r.jobs {
		if spec := manifest.Jobs[index]; spec.Round > j.spec.Round {
			j.write.Lock()
			c.locked(func() {
				c.leaveLaneLocked(j) // The spec holds its rank there.
				j.spec, j.planning = spec, ""
				c.installLocked(j, reopened(j.record, spec), j.revision)
			})
			j.write.Unlock()
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.active[r.record.ID] == nil {
		c.runs[r.record.ID], c.active[r.record.ID] = r, r
		r.kept, r.tally, r.usage, r.named = nil, protocol.Tally{}, protocol.Usage{}, map[string][]*job{}
		r.ctx, r.cancel = context.WithCancel(c.ctx)
	}
	for index := len(r.jobs); index < len(manifest.Jobs); index++ {
		j := &job{run: r, spec: manifest.Jobs[index]}
		r.jobs, r.named[j.spec.Package.Name] = append(r.jobs, j), append(r.named[j.spec.Package.Name], j)
		r.unsettled++
		if was, found := stored[index]; found {
			c.installLocked(j, reopened(was.record, j.spec), was.revision)
		} else {
			c.installLocked(j, newRecord(r.record.ID, index, j.spec), 0)
		}
	}
	r.linkLocked(manifest)
	if r.record.BoardsAfterQEMU {
		setGates(r.jobs)
	}
}

func setGates(jobs []*job) {
	onQEMU := map[kv.JobIdentity]*job{}
	for _, j := range jobs {
		onQEMU[identityOf(j.spec)] = j
	}
	for _, j := range jobs {
		if j.spec.Target == protocol.TargetNative {
			j.gate = onQEMU[qemuIdentity(j.record)]
		}
	}
}

// saveRunWriteLocked replaces the run's record.
func (c *Coordinator) saveRunWriteLocked(ctx context.Context, r *run, record protocol.Run) error {
	revision, err := c.runRecords.Swap(ctx, runKey(record.ID), record, r.revision)
	if errors.Is(err, jetstream.ErrConflict) {
		// An earlier write landed after it was given up. Nothing followed from it, so this one replaces it.
		if revision, err = c.runRecords.Get(ctx, runKey(record.ID), &protocol.Run{}); err == nil {
			revision, err = c.runRecords.Swap(ctx, runKey(record.ID), record, revision)
		}
	}
	if err != nil {
		return err
	}
	c.locked(func() {
		r.record, r.revision = record, revision
		r.tickLocked()
	})
	return nil
}

// wakeLocked sets the coordinator to work on a run.
func (c *Coordinator) wakeLocked(r *run) {
	if c.active[r.record.ID] == nil {
		return
	}
	r.awake = true
	c.startPlanningLocked(r)
	c.requestOffers()
}

// finish ends a run whose jobs are all settled.
func (c *Coordinator) finish(ctx context.Context, r *run) error {
	r.write.Lock()
	defer r.write.Unlock()
	if withLock(c, func() bool { return c.active[r.record.ID] != r || r.unsettled > 0 }) {
		return nil
	}
	if err := c.nameProvidersWriteLocked(ctx, r); err != nil {
		return err
	}
	record := withLock(c, func() protocol.Run { return c.runViewLocked(r) })
	record.State, record.FinishedAt = protocol.RunFinished, c.now().UTC()
	if record.Stop == protocol.CauseCancelled {
		record.State = protocol.RunCancelled
	}
	r.ending.Lock()
	defer r.ending.Unlock()
	if err := c.saveRunWriteLocked(ctx, r, record); err != nil {
		return err
	}
	jobs := withLock(c, func() []protocol.JobRecord { return c.deactivateLocked(r) })
	c.log.Info("run finished", "run", record.ID, "passed", record.Tally.Passed, "jobs", record.Tally.Total)
	if c.config.OnRunFinished != nil {
		c.config.OnRunFinished(record)
	}
	if len(jobs) > largeRun {
		c.warn(c.storeSummaryWriteLocked(ctx, r, jobs), "cannot store a run's summary", "run", record.ID)
	}
	return nil
}

// deactivateLocked returns the jobs as they ended.
func (c *Coordinator) deactivateLocked(r *run) []protocol.JobRecord {
	r.cancel()
	jobs := c.jobViewsLocked(r, r.jobs, 0)
	c.keepJobsLocked(r, jobs)
	r.jobs, r.named, r.unsettled, r.dependencies = nil, nil, 0, dependencies{}
	delete(c.active, r.record.ID)
	r.tickLocked()
	return jobs
}

// newestFirstLocked returns every run.
func (c *Coordinator) newestFirstLocked() []*run {
	return slices.SortedFunc(maps.Values(c.runs), func(a, b *run) int {
		return cmp.Or(b.record.CreatedAt.Compare(a.record.CreatedAt), cmp.Compare(b.record.ID, a.record.ID))
	})
}

// findRun takes an id, a start or end that only one id has, or nothing for the latest run.
func (c *Coordinator) findRun(id string) (*run, error) { return c.findRunOf("", id) }

// findRunOf is findRun among a submitter's runs, or with no submitter among all.
func (c *Coordinator) findRunOf(submitter, id string) (*run, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if r := c.runs[id]; r != nil && (submitter == "" || r.record.Submitter == submitter) {
		return r, nil
	}
	matches := slices.DeleteFunc(c.newestFirstLocked(), func(r *run) bool {
		switch {
		case r.record.Kind == protocol.KindProbe || submitter != "" && r.record.Submitter != submitter:
			return true
		case id == "":
			// Neither a board's health check nor another's check is what a person means by the latest run.
			return r.record.Health || r.record.Submitter != submitter
		}
		return !strings.HasPrefix(r.record.ID, id) && !strings.HasSuffix(r.record.ID, id)
	})
	switch {
	case len(matches) == 0 && id == "":
		return nil, jetstream.Errorf(ErrNotFound, "there are no runs yet: start one with 'portyard run smoke'")
	case len(matches) == 0:
		return nil, jetstream.Errorf(ErrNotFound, "there is no run %q: 'portyard runs' lists them", id)
	case len(matches) > 1 && id != "":
		return nil, jetstream.Errorf(ErrNotFound, "%q fits %d runs, such as %s and %s: give more of the id",
			id, len(matches), matches[0].record.ID, matches[1].record.ID)
	}
	return matches[0], nil
}
