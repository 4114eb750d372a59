package port

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"time"

	"github.com/portyard/portyard/internal/base/diskfull"
	"github.com/portyard/portyard/internal/llm"
	"github.com/portyard/portyard/internal/optimize"
	"github.com/portyard/portyard/internal/repair/agents"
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

// port is one job on its way to a verdict.
type port struct {
	*Porter
	job     protocol.Job
	session Session
	journal *journal
	bench   *workbench
	llm     *llm.Job
	team    *agents.Team
	outcome Outcome
}

// Port takes a job to its verdict. Whatever goes wrong is part of the result; when ctx ends, that
// is SKIPPED.
func (p *Porter) Port(ctx context.Context, job protocol.Job, session Session) Outcome {
	started := time.Now()
	port, ctx, end := p.begin(ctx, job, session)
	defer end()
	if err := port.run(ctx); err != nil {
		port.abort(ctx, err)
	}
	result := &port.outcome.Result
	port.team.Finish(ctx, result)
	port.journal.enter("cleanup")
	port.bench.close()
	port.journal.enter("")
	port.journal.printf("==> %s %s", result.Status, result.Cause)
	result.StartedAt, result.DurationSeconds = started.UTC(), time.Since(started).Seconds()
	result.Phases, result.Warnings = port.journal.phases, append(port.journal.warnings, result.Warnings...)
	return port.outcome
}

// begin returns a port, and a context that ends when the job passes its time or log limit.
func (p *Porter) begin(ctx context.Context, job protocol.Job, session Session) (*port, context.Context, func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	limit := cmp.Or(time.Duration(job.Package.TimeoutSeconds)*time.Second, defaultTimeout)
	clock := startClock(limit, func() {
		cancel(protocol.Errorf(protocol.CauseTimeout, "stopped after %s: raise timeout_seconds if the build is only slow", limit))
	})
	journal := &journal{session: session, overflow: func() {
		cancel(protocol.Errorf(protocol.CauseResourceLimit, "the build printed more than %d MiB", maxLogBytes>>20))
	}}
	calls := llm.JobConfig{Options: job.Options, Spend: session.Spend, Event: journal.event}
	if job.Checkpoint != nil {
		calls.Spent = job.Checkpoint.Usage
	}
	port := &port{
		Porter: p, job: job, session: session, journal: journal, llm: p.cfg.LLM.Job(calls),
		bench: &workbench{
			job: job, sandboxes: p.cfg.Sandboxes, journal: journal, clock: clock,
			dir: session.Dir(), pristine: filepath.Join(session.Dir(), "pristine"), emulate: job.Options.NoAccel,
			refusals: map[string]*protocol.Verification{},
		},
		outcome: Outcome{Result: protocol.Result{
			Version: protocol.Version, Name: job.Package.Name, Platform: job.Platform, Target: job.Target, Source: job.Source,
			Node: p.cfg.Node, EmulatedBoard: p.cfg.EmulatedBoard,
		}},
	}
	port.team = agents.New(agents.Config{LLM: port.llm, Name: job.Package.Name, Platform: job.Platform, Fixes: session.Fixes})
	return port, ctx, func() { clock.stop(); cancel(nil) }
}

func (p *port) run(ctx context.Context) error {
	if p.job.Options.Model != "" && !p.job.Options.NoLLM && !p.llm.Has(llm.Fixer) {
		p.journal.warn("--model has no effect, since this node has no LLM endpoint: `portyard doctor` on the node checks its settings")
	}
	if err := p.fetch(ctx); err != nil {
		return err
	}
	failure, err := p.build(ctx)
	if err != nil {
		return err
	}
	return p.conclude(ctx, failure)
}

func (p *port) fetch(ctx context.Context) error {
	if name := p.job.Package.Name; !filepath.IsLocal(name) || filepath.Base(name) != name || name == "." {
		return protocol.Errorf(protocol.CauseBadSource, "%q cannot name a folder: rename the package", name)
	}
	p.journal.enter("fetch")
	p.journal.printf("==> fetch: %s at %s", p.job.Source.URL, p.job.Source.Revision)
	fetched, err := p.sources.Fetch(ctx, p.job.Source, p.bench.pristine, p.session.Download)
	p.bench.epoch, p.outcome.Result.SourceEpoch = fetched.Epoch, fetched.Epoch
	return err
}

// abort gives a verdict to a port that could not go on.
func (p *port) abort(ctx context.Context, err error) {
	if ctx.Err() != nil {
		if err = context.Cause(ctx); protocol.CauseOf(err, "") == "" {
			err = protocol.Errorf(protocol.CauseCancelled, "interrupted")
		}
	}
	fallback := protocol.CauseInternal
	if diskfull.Is(err) {
		fallback = protocol.CauseDiskFull
	}
	failure := p.bench.failure(protocol.CauseOf(err, fallback), err.Error())
	if last := p.bench.last; ctx.Err() != nil && last != nil && last.exit.Code < 0 {
		failure.Command = last.command
		failure.Excerpt = fmt.Sprintf("%s\n%s", lastLines(last.output.String()), failure.Message)
	}
	p.outcome.Outputs = ""
	p.fail(failure)
}

func (p *port) fail(failure *protocol.Failure) {
	result := &p.outcome.Result
	result.Cause, result.Failure, result.Learned = failure.Cause, failure, nil
	switch failure.Cause {
	case protocol.CauseNoOutput:
		result.Status = protocol.StatusUnverified
	case protocol.CauseTimeout:
		result.Status = protocol.StatusTimeout
	case protocol.CauseCancelled:
		result.Status = protocol.StatusSkipped
	default:
		result.Status = protocol.StatusFail
	}
}
