package port

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/portyard/portyard/internal/base/diskfull"
	"github.com/portyard/portyard/internal/isa"
	"github.com/portyard/portyard/internal/port/behaviour"
	"github.com/portyard/portyard/internal/port/journal"
	"github.com/portyard/portyard/internal/port/llm"
	"github.com/portyard/portyard/internal/port/optimize"
	"github.com/portyard/portyard/internal/port/repair/agents"
	"github.com/portyard/portyard/internal/port/workbench"
	"github.com/portyard/portyard/internal/sandbox"
	"github.com/portyard/portyard/internal/source"
	"github.com/portyard/portyard/protocol"
)

const (
	defaultTimeout     = time.Hour
	defaultMaxAttempts = 5
)

// Config describes the node that ports run on.
type Config struct {
	Sandboxes sandbox.Provider
	Sources   source.Config
	Optimize  optimize.Settings
	Node      string
	Target    protocol.Target
	// Machine is a board's profile, and nil on QEMU.
	Machine       *protocol.Machine
	EmulatedBoard bool
	// Exclusive waits until the job has the machine to itself. It may be nil.
	Exclusive func(ctx context.Context) (release func(), err error)
	// LLM is required. A client without an endpoint leaves repairs to the rules.
	LLM *llm.Client
}

// Porter ports jobs. It is safe for concurrent use.
type Porter struct {
	cfg     Config
	sources *source.Fetcher
}

// New returns a porter.
func New(cfg Config) *Porter { return &Porter{cfg: cfg, sources: source.NewFetcher(cfg.Sources)} }

// porting is one job on its way to a verdict.
type porting struct {
	*Porter
	job     protocol.Job
	session Session
	journal *journal.Journal
	bench   *behaviour.Checker
	llm     *llm.Job
	team    *agents.Team
	outcome Outcome
	// merged holds the patches by people that this revision has already.
	merged []protocol.Patch
}

// Port takes a job to its verdict. Whatever goes wrong is part of the result; when ctx ends, that
// is SKIPPED.
func (p *Porter) Port(ctx context.Context, job protocol.Job, session Session) Outcome {
	started := time.Now()
	j, ctx, end := p.begin(ctx, job, session)
	defer end()
	j.bench.Cache = compileCacheOf(job)
	defer func() {
		if j.outcome.removed == nil {
			j.bench.Close() // A panic must not leave a container.
		}
	}()
	if err := j.run(ctx); err != nil {
		j.abort(ctx, err)
	}
	result := &j.outcome.Result
	j.reportPatches()
	j.team.Finish(ctx, result)
	j.journal.Enter("cleanup")
	j.bench.Discard()
	removed := make(chan struct{})
	j.outcome.removed = removed
	go func() {
		defer close(removed)
		j.bench.Close()
	}()
	j.journal.Enter("")
	j.journal.Printf("==> %s %s", result.Status, result.Cause)
	if err := j.journal.LogError(); err != nil {
		j.journal.Warn("the log is incomplete, as the node could not write it: %v", err)
	}
	result.StartedAt, result.DurationSeconds = started.UTC(), time.Since(started).Seconds()
	result.Phases, result.Warnings = j.journal.Phases, append(j.journal.Warnings, result.Warnings...)
	j.noteNodes()
	return j.outcome
}

// begin returns a port, and a context that ends when the job passes its time or log limit.
func (p *Porter) begin(ctx context.Context, job protocol.Job, session Session) (*porting, context.Context, func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	limit := cmp.Or(time.Duration(job.Package.TimeoutSeconds)*time.Second, defaultTimeout)
	log := journal.New(session, limit, cancel)
	calls := llm.JobConfig{Options: job.Options, Spend: session.Spend, Event: log.Event}
	if job.Checkpoint != nil {
		calls.Spent = job.Checkpoint.Usage
	}
	spec := sandbox.Spec{
		Job: job.ID, Platform: job.Platform, Image: job.Options.Image, NoAccel: job.Options.NoAccel, CPU: job.Options.EmulateCPU, Progress: log.Progress(),
	}
	if job.Options.RefreshImage {
		spec.FreshAfter = job.CreatedAt
	}
	j := &porting{
		Porter: p, job: job, session: session, journal: log, llm: p.cfg.LLM.Job(calls),
		bench: behaviour.New(&workbench.Bench{Config: workbench.Config{
			Name: job.Package.Name, Expect: job.Package.Expect, ISA: cmp.Or(job.Options.ISA, isa.Default),
			Dir: session.Dir(), Pristine: filepath.Join(session.Dir(), "pristine"), Sandboxes: p.cfg.Sandboxes, Spec: spec, Journal: log,
		}}, behaviour.Config{Job: job, TwinLimit: limit}),
		outcome: Outcome{Result: protocol.Result{
			Version: protocol.Version, Name: job.Package.Name, Platform: job.Platform, Target: job.Target, Source: job.Source,
			Node: p.cfg.Node, EmulatedBoard: p.cfg.EmulatedBoard,
		}},
	}
	j.team = agents.New(agents.Config{LLM: j.llm, Name: job.Package.Name, Platform: job.Platform, Fixes: session.Fixes})
	return j, ctx, func() { log.Clock.Pause(); cancel(nil) }
}

func (p *porting) run(ctx context.Context) error {
	if p.job.Options.Model != "" && !p.job.Options.NoLLM && !p.llm.Has(llm.Fixer) {
		p.journal.Warn("--model has no effect, since this node has no LLM endpoint: `portyard doctor` on the node checks its settings")
	}
	if err := p.fetch(ctx); err != nil {
		return err
	}
	if p.job.Built != nil {
		return p.testBuilt(ctx)
	}
	trial, err := p.build(ctx)
	if err != nil {
		return err
	}
	if err := p.checkPatchesKept(); err != nil {
		return err
	}
	return p.conclude(ctx, trial)
}

func (p *porting) fetch(ctx context.Context) error {
	if name := p.job.Package.Name; !filepath.IsLocal(name) || filepath.Base(name) != name || name == "." {
		return protocol.Errorf(protocol.CauseBadSource, "%q cannot name a folder: rename the package", name)
	}
	p.journal.Enter("fetch")
	defer p.journal.Clock.Pause()()
	p.journal.Printf("==> fetch: %s at %s", p.job.Source.URL, p.job.Source.Revision)
	fetched, err := p.sources.Fetch(ctx, p.job.Source, p.bench.Pristine, p.session.Download)
	p.bench.Epoch, p.outcome.Result.SourceEpoch = fetched.Epoch, fetched.Epoch
	return err
}

// abort gives a verdict to a port that could not go on.
func (p *porting) abort(ctx context.Context, err error) {
	if ctx.Err() != nil {
		if err = context.Cause(ctx); protocol.CauseOf(err, "") == "" {
			err = protocol.Errorf(protocol.CauseCancelled, "interrupted")
		}
	}
	if tooLong, ok := errors.AsType[*fs.PathError](err); ok && errors.Is(err, syscall.ENAMETOOLONG) {
		err = protocol.Errorf(protocol.CauseBuild, "the package's tree has a path too long for Linux, which ends in %.100q: remove it in a last step",
			filepath.Base(tooLong.Path))
	}
	fallback := protocol.CauseInternal
	if diskfull.Is(err) {
		fallback = protocol.CauseDiskFull
	}
	failure := p.journal.Failure(protocol.CauseOf(err, fallback), err.Error())
	if last := p.journal.Last; ctx.Err() != nil && last != nil && last.Code < 0 {
		failure.Command = last.Text
		failure.Excerpt = fmt.Sprintf("%s\n%s", lastLines(last.Output()), failure.Message)
	}
	p.outcome.Outputs = ""
	p.fail(failure)
}

func (p *porting) fail(failure *protocol.Failure) {
	result := &p.outcome.Result
	result.Cause, result.Failure, result.Learned, result.Evidence, result.Contents = failure.Cause, failure, nil, "", nil
	switch failure.Cause {
	case protocol.CauseNoOutput, protocol.CauseBehavesDifferently:
		result.Status = protocol.StatusUnverified
	case protocol.CauseTimeout:
		result.Status = protocol.StatusTimeout
	case protocol.CauseCancelled:
		result.Status = protocol.StatusSkipped
	default:
		result.Status = protocol.StatusFail
	}
}

// lastLines returns the end of a command's output.
func lastLines(output string) string {
	const lines, most = 12, 2000
	all := strings.Split(strings.TrimSpace(output[max(0, len(output)-most):]), "\n")
	return strings.ToValidUTF8(strings.Join(all[max(0, len(all)-lines):], "\n"), "")
}
