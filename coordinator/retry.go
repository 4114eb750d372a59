package coordinator

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/portyard/portyard/coordinator/internal/kv"
	"github.com/portyard/portyard/protocol"
)

type retryRequest struct {
	protocol.Retry
	// ID is the same when the request is repeated.
	ID   string                  `json:"id"`
	Pins map[string]protocol.Pin `json:"pins,omitempty"`
}

// retryPlan lists the packages whose sources a retry would resolve afresh.
type retryPlan struct {
	Run      string             `json:"run"`
	Packages []protocol.Package `json:"packages"`
}

func (c *Coordinator) planRetry(ctx context.Context, retry protocol.Retry) (retryPlan, error) {
	r, err := c.findRun(retry.Run)
	if err != nil {
		return retryPlan{}, err
	}
	r.write.Lock()
	defer r.write.Unlock()
	manifest, err := c.retryManifestWriteLocked(ctx, r, retryRequest{Retry: retry})
	plan := retryPlan{Run: r.record.ID}
	seen := map[string]bool{}
	for _, spec := range manifest.Jobs {
		if spec.Round > r.record.Round && spec.Pin == nil && !seen[spec.Package.Name] {
			seen[spec.Package.Name] = true
			plan.Packages = append(plan.Packages, spec.Package)
		}
	}
	return plan, err
}

// retry reopens jobs of a run in place. The reply's RetryID is the request's if any job was chosen.
func (c *Coordinator) retry(ctx context.Context, request retryRequest) (protocol.Run, error) {
	r, err := c.findRun(request.Run)
	if err != nil {
		return protocol.Run{}, err
	}
	r.write.Lock()
	defer r.write.Unlock()
	record := r.record
	if record.RetryID == request.ID {
		return c.showRun(ctx, record.ID)
	}
	manifest, err := c.retryManifestWriteLocked(ctx, r, request)
	if err != nil {
		return protocol.Run{}, err
	}
	record.Round++
	if !slices.ContainsFunc(manifest.Jobs, func(spec protocol.JobSpec) bool { return spec.Round == record.Round }) {
		return c.showRun(ctx, record.ID)
	}
	if record.Ended() || !request.Deadline.IsZero() {
		record.Deadline = request.Deadline.UTC()
	}
	record.BoardsAfterQEMU = record.BoardsAfterQEMU || request.BoardsAfterQEMU
	if record.Ended() || record.Attached {
		record.Attached = request.Attached
	}
	record.State, record.FinishedAt, record.Stop, record.RetryID = protocol.RunRunning, time.Time{}, "", request.ID
	if record.Manifest, err = c.store.Objects.PutJSON(ctx, manifest); err != nil {
		return protocol.Run{}, err
	}
	if err := c.beginWriteLocked(ctx, r, record, manifest); err != nil {
		return protocol.Run{}, err
	}
	c.log.Info("run retried", "run", record.ID, "round", record.Round)
	return c.showRun(ctx, record.ID)
}

// retryManifestWriteLocked returns the run's manifest with the chosen jobs in the next round.
func (c *Coordinator) retryManifestWriteLocked(ctx context.Context, r *run, request retryRequest) (protocol.Manifest, error) {
	if r.record.Stop != "" && !r.record.Ended() {
		return protocol.Manifest{}, fmt.Errorf("run %s is still stopping: retry when it has ended", r.record.ID)
	}
	platforms, platformErr := canonicalAll(request.Platforms, canonicalPlatform)
	targets, targetErr := canonicalAll(request.Targets, canonicalTarget)
	manifest, manifestErr := c.manifest(ctx, r.record)
	records, recordsErr := c.jobsOf(ctx, r)
	if err := errors.Join(request.Options.Check(), platformErr, targetErr, manifestErr, recordsErr); err != nil {
		return protocol.Manifest{}, err
	}
	for _, name := range request.Names {
		if !slices.ContainsFunc(records, func(record protocol.JobRecord) bool { return record.Name == name }) {
			return protocol.Manifest{}, fmt.Errorf("run %s has no package %q: 'portyard status' lists them", r.record.ID, name)
		}
	}
	round := retryRound{
		request: request, records: records, specs: slices.Clone(manifest.Jobs),
		number: r.record.Round + 1, now: c.now().UTC(), indexes: map[kv.JobIdentity]int{},
	}
	for index, spec := range manifest.Jobs {
		round.indexes[identityOf(spec)] = index
	}
	for _, record := range records {
		if !round.mayRedo(record) || !round.asksFor(record) {
			continue
		}
		spec := manifest.Jobs[record.Index]
		for _, platform := range orJust(platforms, spec.Platform) {
			for _, target := range orJust(targets, spec.Target) {
				round.add(record, spec, platform, target)
			}
		}
	}
	round.addDependants()
	// A board's job that was skipped for its QEMU job's failure is retried with that job.
	for _, record := range records {
		gate, found := round.indexes[qemuIdentity(record)]
		if record.Cause == protocol.CauseNotOnQEMU && found && round.specs[gate].Round == round.number {
			round.add(record, manifest.Jobs[record.Index], record.Platform, protocol.TargetNative)
		}
	}
	round.addDependants()
	manifest.Jobs = round.specs
	return manifest, nil
}

func orJust[T any](values []T, fallback T) []T {
	if len(values) == 0 {
		return []T{fallback}
	}
	return values
}

// retryRound gathers the jobs of one retry.
type retryRound struct {
	request retryRequest
	records []protocol.JobRecord
	specs   []protocol.JobSpec
	indexes map[kv.JobIdentity]int
	number  int
	now     time.Time
}

func (round *retryRound) mayRedo(record protocol.JobRecord) bool {
	forced := round.request.Options.Force && len(round.request.Names) > 0
	return record.State == protocol.JobDone && record.Cause != protocol.CauseParked && (record.Status != protocol.StatusPass || forced)
}

func (round *retryRound) asksFor(record protocol.JobRecord) bool {
	causes, names := round.request.Causes, round.request.Names
	return (len(causes) == 0 || slices.Contains(causes, record.Cause)) && (len(names) == 0 || slices.Contains(names, record.Name))
}

// add asks for a job's package again, at a platform and target.
func (round *retryRound) add(record protocol.JobRecord, spec protocol.JobSpec, platform protocol.Platform, target protocol.Target) {
	if target != spec.Target {
		spec.Options.Node, spec.Options.Core = "", ""
	}
	spec.Platform, spec.Target = platform, target
	index, exists := round.indexes[identityOf(spec)]
	if exists && (round.specs[index].Round == round.number || !round.mayRedo(round.records[index])) {
		return
	}
	if !exists {
		index = len(round.specs)
		round.indexes[identityOf(spec)] = index
		round.specs = append(round.specs, spec)
	}
	spec.Options = overridden(spec.Options, round.request.Options)
	if target == protocol.TargetQEMU {
		spec.Options.Core, spec.Options.TestOn = "", ""
	}
	spec.Round, spec.AskedAt, spec.Priority, spec.Pin = round.number, round.now, protocol.PriorityPerson, nil
	if source := lastSource(record); round.request.SameRevision && source.Revision != "" {
		spec.Pin = &protocol.Pin{Source: source}
	} else if pin, pinned := round.request.Pins[record.Name]; pinned {
		spec.Pin = &pin
	}
	round.specs[index] = spec
}

// lastSource is the revision that the job was last pinned to, if it ever was.
func lastSource(record protocol.JobRecord) protocol.Source {
	for _, try := range slices.Backward(append(slices.Clone(record.Earlier), record.Attempt)) {
		if try.Source.Revision != "" {
			return try.Source
		}
	}
	return protocol.Source{}
}

// overridden lays the options that are set over others. Unset ones are left out of their JSON.
func overridden(options, override protocol.Options) protocol.Options {
	if override.Model != "" {
		options.NoLLM = false
	}
	set, _ := json.Marshal(override) // It came from JSON.
	_ = json.Unmarshal(set, &options)
	return options
}
