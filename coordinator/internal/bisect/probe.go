package bisect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/portyard/portyard/coordinator/internal/kv"
	"github.com/portyard/portyard/protocol"
)

// cancelPatience bounds the cancelling of a probe that nobody waits for any more.
const cancelPatience = 10 * time.Second

// prober builds other revisions as a job was built.
type prober struct {
	Request
	fleet     Fleet
	failedRun protocol.Run
	spec      protocol.JobSpec
	failed    protocol.Result
}

func newProber(ctx context.Context, fleet Fleet, request Request) (*prober, error) {
	run, runErr := fleet.Run(ctx, request.Job.Run)
	manifest, manifestErr := fleet.Manifest(ctx, request.Job.Run)
	failed, err := fleet.Result(ctx, request.Job)
	if err := cmp.Or(runErr, manifestErr, err); err != nil {
		return nil, err
	}
	if run.Kind.Aside() {
		return nil, fmt.Errorf("%w: run %s is a %s", ErrNothingToBisect, run.ID, run.Kind)
	}
	return &prober{Request: request, fleet: fleet, failedRun: run, spec: manifest.Jobs[request.Job.Index], failed: failed}, nil
}

func (p *prober) say(format string, args ...any) {
	if p.Say != nil {
		p.Say(format, args...)
	}
}

// build returns the result of a commit. A probe's id follows from what it asks, so a search that is started
// again finds the builds that it has made.
func (p *prober) build(ctx context.Context, commit string, options protocol.Options) (protocol.Result, error) {
	pkg := p.spec.Package
	pkg.Recipe, pkg.Optimize, pkg.Platforms, pkg.Targets = cmp.Or(p.failed.Recipe, pkg.Recipe), false, nil, nil
	if commit != "" {
		pkg.URL, pkg.Ref = p.Job.Source.URL, commit
	}
	options.NoLLM, options.Model = true, ""
	options.Force, options.RefreshImage, options.Optimize, options.Package = false, false, false, false
	options.NoTests = options.NoTests && !options.RequireTests
	run, err := p.fleet.Submit(ctx, protocol.Submission{
		ID: "probe-" + kv.Token(fmt.Sprint(p.Job.ID, p.Job.Round, commit, options)),
		RunSettings: protocol.RunSettings{
			Name: "probe-" + pkg.Name, Kind: protocol.KindProbe, Priority: p.Priority, Attached: p.Work != nil, Options: options,
			Platforms: []protocol.Platform{p.Job.Platform}, Targets: []protocol.Target{p.Job.Target},
			DependsFrom: p.spec.Package.DependsFrom(p.Job.Run),
		},
		Packages: []protocol.Package{pkg},
	})
	if err != nil {
		return protocol.Result{}, err
	}
	job, err := p.await(ctx, run)
	// An earlier search may have cancelled the probe, or lost it to an outage.
	if err == nil && !hasVerdict(job) && (run.Ended() || run.Stop != "") {
		if run, _, err = p.fleet.Retry(ctx, protocol.Retry{Run: run.ID, Attached: p.Work != nil}); err == nil {
			job, err = p.await(ctx, run)
		}
	}
	if err != nil {
		return protocol.Result{}, err
	}
	if !hasVerdict(job) {
		return protocol.Result{}, fmt.Errorf("%.12s could not be built (%s): %s", job.Source.CommitOrRevision(), job.Cause, job.Message)
	}
	return p.fleet.Result(ctx, job)
}

func hasVerdict(job protocol.JobRecord) bool {
	blame := job.Cause.Blame()
	return job.Status != protocol.StatusSkipped && blame != protocol.BlameInfrastructure && blame != protocol.BlameRequest
}

// await returns a probe's job once it has ended. If it stops waiting, it cancels the probe.
func (p *prober) await(ctx context.Context, run protocol.Run) (protocol.JobRecord, error) {
	if !run.Ended() {
		if err := p.watch(ctx, run); err != nil {
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cancelPatience)
			defer cancel()
			_, _ = p.fleet.Cancel(ctx, run.ID) // If this fails, one build is wasted.
			return protocol.JobRecord{}, err
		}
	}
	jobs, err := p.fleet.Jobs(ctx, run.ID)
	if len(jobs) == 0 {
		return protocol.JobRecord{}, cmp.Or(err, errors.New("a probe has lost its job"))
	}
	return jobs[0], nil
}

func (p *prober) watch(ctx context.Context, run protocol.Run) error {
	// An earlier process may have left the probe.
	run, err := p.fleet.Resume(ctx, run.ID)
	if err != nil {
		return err
	}
	if p.Work != nil {
		var stop func()
		if ctx, stop, err = p.Work(ctx, run); err != nil {
			return err
		}
		defer stop()
	}
	if _, err := p.fleet.Watch(ctx, run.ID, nil); err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	return nil
}

// Twin returns how a failed job's source fares on amd64, and builds it there if the job did not.
// It returns nil if that cannot be told.
func Twin(ctx context.Context, fleet Fleet, request Request) (*protocol.Twin, error) {
	p, err := newProber(ctx, fleet, request)
	if err != nil {
		return nil, err
	}
	if p.failed.Twin != nil || p.failed.Recipe == nil {
		return p.failed.Twin, nil
	}
	p.say("Building %s for amd64, to compare.", p.Job.Name)
	options := p.spec.Options
	options.Compare, options.NoRepair, options.Core, options.TestOn = protocol.CompareAlways, true, "", ""
	if p.Job.Target != protocol.TargetQEMU {
		p.Job.Target, options.Node = protocol.TargetQEMU, ""
	}
	result, err := p.build(ctx, p.Job.Source.GitCommit(), options)
	if err != nil || result.Source.CommitOrRevision() != p.Job.Source.CommitOrRevision() {
		return nil, err
	}
	return result.Twin, nil
}
