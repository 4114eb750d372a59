package coordinator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/portyard/portyard/coordinator/internal/kv"
	"github.com/portyard/portyard/internal/sandbox/platform"
	"github.com/portyard/portyard/internal/testing/faultpoint"
	"github.com/portyard/portyard/jetstream"
	"github.com/portyard/portyard/protocol"
)

const (
	maxJobsPerRun  = 100_000
	maxPackageName = 200
)

type submitRequest struct {
	protocol.Submission
	// Pins are the submitter's local sources, by package name.
	Pins map[string]protocol.Pin `json:"pins,omitempty"`
}

func identityOf(spec protocol.JobSpec) kv.JobIdentity {
	return kv.JobIdentity{Name: spec.Package.Name, Platform: spec.Platform, Target: spec.Target, Core: spec.Options.Core}
}

// qemuIdentity names the job that builds the same package and platform on QEMU.
func qemuIdentity(record protocol.JobRecord) kv.JobIdentity {
	return kv.JobIdentity{Name: record.Name, Platform: record.Platform, Target: protocol.TargetQEMU}
}

func (c *Coordinator) submit(ctx context.Context, request submitRequest) (protocol.Run, error) {
	if err := errors.Join(protocol.CheckRunID(request.ID), checkSubmission(request.Submission)); err != nil {
		return protocol.Run{}, err
	}
	c.submitting.Lock()
	defer c.submitting.Unlock()
	if withLock(c, func() bool { return c.runs[request.ID] != nil }) {
		first, err := c.showRun(ctx, request.ID)
		if first.Submitter != request.Submitter {
			return protocol.Run{}, fmt.Errorf("the id %s is taken: submit again", request.ID)
		}
		return first, err
	}
	now := c.now().UTC()
	manifest, err := expand(request, withLock(c, c.coreKindsLocked), now)
	if err != nil {
		return protocol.Run{}, err
	}
	if err := withLock(c, func() error { return c.checkRoomForLocked(request.Submitter, len(manifest.Jobs)) }); err != nil {
		return protocol.Run{}, err
	}
	if request.DependsFrom != "" {
		if err := c.supplyFrom(ctx, request.DependsFrom, manifest.Jobs); err != nil {
			return protocol.Run{}, err
		}
	}
	if err := c.rankByPreviousRun(ctx, request.Series(), manifest.Jobs); err != nil {
		return protocol.Run{}, err
	}
	record := protocol.Run{Version: protocol.Version, ID: request.ID, RunSettings: request.RunSettings, State: protocol.RunRunning, CreatedAt: now}
	record.Deadline = record.Deadline.UTC()
	if record.Manifest, err = c.store.Objects.PutJSON(ctx, manifest); err != nil {
		return protocol.Run{}, err
	}
	r := &run{}
	r.write.Lock()
	defer r.write.Unlock()
	if err := c.beginWriteLocked(ctx, r, record, manifest); err != nil {
		return protocol.Run{}, err
	}
	c.log.Info("run submitted", "run", record.ID, "jobs", len(manifest.Jobs))
	return c.showRun(ctx, record.ID)
}

// beginWriteLocked commits a submission or a retry with one write, and starts planning it.
func (c *Coordinator) beginWriteLocked(ctx context.Context, r *run, record protocol.Run, manifest protocol.Manifest) error {
	// Reading comes first, so that nothing can fail after the write.
	stored, err := c.jobsToLoadWriteLocked(ctx, r)
	if err != nil {
		return err
	}
	if err := c.saveRunWriteLocked(ctx, r, record); err != nil {
		return err
	}
	faultpoint.Reach("submit")
	c.activateWriteLocked(r, manifest, stored)
	c.locked(func() {
		r.askedAt = c.now()
		c.wakeLocked(r)
	})
	return nil
}

func checkSubmission(submission protocol.Submission) error {
	if len(submission.Packages) == 0 {
		return errors.New("the list has no packages to port")
	}
	if submission.Health && submission.Options.Node == "" {
		return errors.New("a health run must name its node")
	}
	seen := map[string]bool{}
	for _, pkg := range submission.Packages {
		// The name becomes a folder on nodes and on the submitter's machine.
		if name := pkg.Name; name == "" || name == "." || name == ".." || len(name) > maxPackageName ||
			strings.ContainsFunc(name, func(r rune) bool { return r == '/' || unicode.IsControl(r) }) {
			return fmt.Errorf("%.220q cannot name a package: use 1 to %d characters, and no slash", name, maxPackageName)
		}
		if seen[pkg.Name] {
			return fmt.Errorf("two packages are named %q: rename one", pkg.Name)
		}
		seen[pkg.Name] = true
	}
	if _, err := protocol.CheckDepends(submission.Packages); err != nil && submission.DependsFrom == "" {
		return err
	}
	return submission.Options.Check()
}

// expand makes a job for each package, platform and target.
func expand(request submitRequest, cores []string, now time.Time) (protocol.Manifest, error) {
	manifest := protocol.Manifest{Version: protocol.Version, Jobs: make([]protocol.JobSpec, 0, len(request.Packages))}
	for _, pkg := range request.Packages {
		platforms, platformsFit, platformErr := narrow(request.Platforms, pkg.Platforms, platform.Default, canonicalPlatform)
		targets, targetsFit, targetErr := narrow(request.Targets, pkg.Targets, protocol.TargetQEMU, canonicalTarget)
		if err := cmp.Or(platformErr, targetErr); err != nil {
			return manifest, fmt.Errorf("%s: %w", pkg.Name, err)
		}
		switch {
		case pkg.Skip != "":
		case !platformsFit:
			pkg.Skip = fmt.Sprintf("its entry is only for %v", pkg.Platforms)
		case !targetsFit:
			pkg.Skip = fmt.Sprintf("its entry is only for %v", pkg.Targets)
		}
		settings, targets := placeTests(request.RunSettings, pkg.Targets, targets)
		spec := protocol.JobSpec{Package: pkg, Priority: request.Priority, AskedAt: now}
		if pin, pinned := request.Pins[pkg.Name]; pinned {
			spec.Pin = &pin
		}
		for _, spec.Platform = range platforms {
			for _, spec.Target = range targets {
				for _, spec.Options = range optionsFor(settings, spec.Target, cores) {
					manifest.Jobs = append(manifest.Jobs, spec)
				}
			}
		}
		if len(manifest.Jobs) > maxJobsPerRun {
			return manifest, fmt.Errorf("a run may have %d jobs: split the list", maxJobsPerRun)
		}
	}
	markDependedOn(manifest.Jobs)
	return manifest, nil
}

// optionsFor returns the options of each job that a package gets on a target.
func optionsFor(settings protocol.RunSettings, target protocol.Target, cores []string) []protocol.Options {
	options := settings.Options
	if timeout := settings.TargetTimeouts[target]; timeout > 0 {
		options.TimeoutSeconds = timeout
	}
	if target == protocol.TargetQEMU {
		options.Core = ""
	}
	if target == protocol.TargetQEMU || !settings.EveryCore || len(cores) == 0 {
		return []protocol.Options{options}
	}
	var each []protocol.Options
	for _, options.Core = range cores {
		each = append(each, options)
	}
	return each
}

// narrow returns what both a run and an entry ask for. When they share nothing, it returns the run's and false.
func narrow[T comparable](run, entry []T, fallback T, canonical func(T) (T, error)) ([]T, bool, error) {
	run, runErr := canonicalAll(run, canonical)
	entry, entryErr := canonicalAll(entry, canonical)
	if err := errors.Join(runErr, entryErr); err != nil {
		return nil, false, err
	}
	switch {
	case len(run) == 0 && len(entry) == 0:
		return []T{fallback}, true, nil
	case len(run) == 0 || len(entry) == 0:
		return append(run, entry...), true, nil
	}
	if shared := slices.DeleteFunc(slices.Clone(run), func(value T) bool { return !slices.Contains(entry, value) }); len(shared) > 0 {
		return shared, true, nil
	}
	return run, false, nil
}

func canonicalAll[T comparable](values []T, canonical func(T) (T, error)) ([]T, error) {
	var all []T
	for _, value := range values {
		value, err := canonical(value)
		if err != nil {
			return nil, err
		}
		if !slices.Contains(all, value) {
			all = append(all, value)
		}
	}
	return all, nil
}

func canonicalPlatform(name protocol.Platform) (protocol.Platform, error) {
	profile, err := platform.Lookup(string(name))
	if err != nil {
		return "", err
	}
	return profile.Name, nil
}

func canonicalTarget(target protocol.Target) (protocol.Target, error) {
	if target != protocol.TargetQEMU && target != protocol.TargetNative {
		return "", fmt.Errorf("there is no target %q: use qemu or native", target)
	}
	return target, nil
}

// rankByPreviousRun notes which jobs the series' last run cut off, and how long each took.
func (c *Coordinator) rankByPreviousRun(ctx context.Context, series string, specs []protocol.JobSpec) error {
	runs, _ := c.listRuns(ctx)
	previous := slices.IndexFunc(runs, func(run protocol.Run) bool { return run.Series() == series && run.Ended() })
	if previous < 0 {
		return nil
	}
	type outcome struct {
		cutOff  bool
		seconds float64
	}
	before := map[kv.JobIdentity]outcome{}
	err := kv.Each(ctx, c.jobRecords, runKey(runs[previous].ID)+".>", func(record protocol.JobRecord, _ jetstream.Record) {
		id := kv.IdentityOf(record)
		id.Target = record.Target // A duration holds only for the target that the job ran on.
		before[id] = outcome{record.Cause == protocol.CauseDeadline, record.BuildSeconds}
	})
	for i := range specs {
		was := before[identityOf(specs[i])]
		specs[i].CutOff, specs[i].ExpectedSeconds = was.cutOff, was.seconds
	}
	return err
}

// maxImported bounds the fields that a cache entry keeps for another tool.
const maxImported = 512 << 10

// importCache stores all of the entries, or none if one is unsound.
func (c *Coordinator) importCache(ctx context.Context, entries []protocol.CacheEntry) error {
	for i, entry := range entries {
		var platformErr, sizeErr error
		entries[i].Platform, platformErr = canonicalPlatform(entry.Platform)
		_, targetErr := canonicalTarget(entry.Target)
		if entry.Project == "" || len(entry.Imported) > maxImported {
			sizeErr = fmt.Errorf("it needs a project, and at most %d KiB of imported fields", maxImported>>10)
		}
		if err := errors.Join(platformErr, targetErr, sizeErr); err != nil {
			return fmt.Errorf("cache entry %q: %w", entry.Name, err)
		}
	}
	return c.cache.Import(ctx, entries)
}
