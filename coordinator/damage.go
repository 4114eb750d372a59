package coordinator

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/portyard/portyard/coordinator/internal/kv"
	"github.com/portyard/portyard/jetstream"
	"github.com/portyard/portyard/protocol"
)

const lostRecordMessage = "its record was lost to damage in the store: `portyard retry` builds it again"

// lostManifest stands for the list of a run that has none any more. No object has its name.
var lostManifest = protocol.Object{Name: "of the run's list", Size: 1}

// StoreCheck says how far Client.CheckStore goes. It always reads every record.
type StoreCheck struct {
	// Deep also reads every file and object.
	Deep bool `json:"deep,omitempty"`
	// Repair makes the records agree with what is left, removes damaged objects, and forgets the damage.
	Repair bool `json:"repair,omitempty"`
}

// StoreReport is the damage that nobody had dealt with.
type StoreReport struct {
	Damage []jetstream.Damage `json:"damage"`
	// Reopen means that files are damaged, which are mended only when the store is next opened.
	// Nothing is repaired before that.
	Reopen   bool `json:"reopen,omitempty"`
	Repaired bool `json:"repaired"`
}

// Damage returns the damage that the store has met and nobody has dealt with. It looks for no more.
func (client *Client) Damage(ctx context.Context) ([]jetstream.Damage, error) {
	return call[[]jetstream.Damage](ctx, client, opDamage, nothing{})
}

// CheckStore looks for damage.
func (client *Client) CheckStore(ctx context.Context, check StoreCheck) (StoreReport, error) {
	return call[StoreReport](ctx, client, opCheckStore, check)
}

func (c *Coordinator) checkStore(ctx context.Context, check StoreCheck) (StoreReport, error) {
	files, err := c.store.Check(ctx, check.Deep || check.Repair, check.Repair)
	if err != nil {
		return StoreReport{}, err
	}
	repair := check.Repair && len(files) == 0
	if err := c.checkRuns(ctx, repair); err != nil {
		return StoreReport{}, err
	}
	report := StoreReport{Damage: append(c.store.Damage(), files...), Reopen: len(files) > 0}
	if report.Repaired = repair && len(report.Damage) > 0; report.Repaired {
		err = c.store.ForgetDamage()
	}
	return report, err
}

func (c *Coordinator) checkRuns(ctx context.Context, repair bool) error {
	objects, err := c.store.Objects.List(ctx)
	if err != nil {
		return err
	}
	listed := map[string]bool{lostManifest.Name: true}
	for _, object := range objects {
		listed[object.Name] = true
	}
	gone := func(object *protocol.Object) (bool, error) {
		if object == nil || listed[object.Name] {
			return false, nil
		}
		stored, err := c.store.Objects.Has(ctx, *object) // It may be newer than the listing.
		return !stored && err == nil, err
	}
	ids := map[string]bool{}
	err = kv.Each(ctx, c.jobRecords, ">", func(job protocol.JobRecord, _ jetstream.Record) { ids[job.Run] = true })
	c.locked(func() {
		for id := range c.runs {
			ids[id] = true
		}
	})
	for id := range ids {
		if err != nil {
			break
		}
		if r := withLock(c, func() *run { return c.runs[id] }); r != nil {
			err = c.checkRun(ctx, r, gone, repair)
		} else {
			err = c.checkLostRun(ctx, id, repair)
		}
	}
	return err
}

// checkRun compares an ended run with its jobs, and looks for the objects that retention never removes.
func (c *Coordinator) checkRun(ctx context.Context, r *run, gone func(*protocol.Object) (bool, error), repair bool) error {
	r.write.Lock()
	defer r.write.Unlock()
	record := r.record
	if withLock(c, func() bool { return r.deleting }) || !record.Ended() {
		return nil
	}
	stored, err := c.storedRecords(ctx, runKey(record.ID)+".>")
	if err != nil {
		return err
	}
	jobs, changed, err := c.withLostJobs(ctx, record, stored)
	if err != nil {
		return err
	}
	c.noteLostJobs(record, len(changed))
	for at := range jobs {
		if lost, err := gone(jobs[at].Result); err != nil {
			return err
		} else if lost {
			c.store.NoteDamage("job "+jobs[at].ID, "the details of its result are lost")
			jobs[at].Result, changed = nil, append(changed, at)
		}
	}
	if lost, err := gone(&record.Manifest); err != nil {
		return err
	} else if lost {
		c.store.NoteDamage("run "+record.ID, "its list is lost, so it cannot be retried")
		record.Manifest = lostManifest
	}
	if !repair || (len(changed) == 0 && record.Manifest == r.record.Manifest && len(jobs) == record.Tally.Total) {
		return nil
	}
	for _, at := range changed {
		if err := c.jobRecords.Put(ctx, jobKey(jobs[at]), jobs[at]); err != nil {
			return err
		}
	}
	record.Tally = tallyOf(jobs)
	c.locked(func() { r.kept = nil })
	return c.saveRunWriteLocked(ctx, r, record)
}

func tallyOf(jobs []protocol.JobRecord) protocol.Tally {
	var tally protocol.Tally
	for at := range jobs {
		addToTally(&tally, &jobs[at], 1)
	}
	return tally
}

// withLostJobs returns an ended run's jobs, with a failure in the place of each whose last record is missing,
// and those places. A job that is merely absent would pass for one that the list no longer has.
func (c *Coordinator) withLostJobs(ctx context.Context, run protocol.Run, stored []protocol.JobRecord) (jobs []protocol.JobRecord, lost []int, err error) {
	if tallyOf(stored) == run.Tally {
		return stored, nil, nil
	}
	manifest, err := c.manifest(ctx, run)
	if errors.Is(err, ErrNotFound) || errors.Is(err, jetstream.ErrDamaged) {
		if missing := run.Tally.Total - len(stored); missing > 0 {
			c.store.NoteDamage("run "+run.ID, fmt.Sprintf("its list and %d of its %d jobs are lost", missing, run.Tally.Total))
		}
		return stored, nil, nil
	} else if err != nil {
		return nil, nil, err
	}
	for index, spec := range manifest.Jobs {
		job := newRecord(run.ID, index, spec)
		if at, found := slices.BinarySearchFunc(stored, index, func(j protocol.JobRecord, i int) int { return j.Index - i }); found {
			// Without its last record, a job may be back at an earlier one.
			job = reopened(stored[at], spec)
		}
		if job.State != protocol.JobDone {
			job.State, job.Status, job.Cause = protocol.JobDone, protocol.StatusFail, protocol.CauseInternal
			job.Message, job.FinishedAt = lostRecordMessage, run.FinishedAt
			lost = append(lost, index)
		}
		jobs = append(jobs, job)
	}
	return jobs, lost, nil
}

func (c *Coordinator) noteLostJobs(run protocol.Run, lost int) {
	if lost > 0 {
		c.store.NoteDamage("run "+run.ID, fmt.Sprintf("the results of %d of its %d jobs are lost", lost, run.Tally.Total))
	}
}

// checkLostRun deals with jobs whose run has no record. Repair gives them one, so that they can be read and pruned.
func (c *Coordinator) checkLostRun(ctx context.Context, id string, repair bool) error {
	c.submitting.Lock()
	defer c.submitting.Unlock()
	jobs, err := c.storedRecords(ctx, runKey(id)+".>")
	if err != nil || len(jobs) == 0 || withLock(c, func() bool { return c.runs[id] != nil }) {
		return err // It has been pruned or submitted meanwhile.
	}
	c.store.NoteDamage("run "+id, fmt.Sprintf("its own record is lost, and those of %d jobs are left", len(jobs)))
	if !repair {
		return nil
	}
	record := protocol.Run{Version: protocol.Version, ID: id, State: protocol.RunCancelled, Tally: tallyOf(jobs), Manifest: lostManifest}
	for _, job := range jobs {
		if job.FinishedAt.After(record.FinishedAt) {
			record.CreatedAt, record.FinishedAt = job.FinishedAt, job.FinishedAt
		}
	}
	r := &run{}
	if err := c.saveRunWriteLocked(ctx, r, record); err != nil {
		return err
	}
	c.locked(func() { c.runs[id] = r })
	return nil
}
