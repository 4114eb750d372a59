package coordinator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/portyard/portyard/coordinator/internal/kv"
	"github.com/portyard/portyard/jetstream"
	"github.com/portyard/portyard/protocol"
)

// This file is all that a submitter can ask for. A submitter is not trusted: its key may be in the hands of
// whoever opens a pull request.

const (
	submitterOperation = "submitter."
	// maxSubmitterJobs bounds the jobs of a submitter's runs that have not ended.
	maxSubmitterJobs = 100
)

// dispatchByRole answers a submitter from its own handlers alone.
func (c *Coordinator) dispatchByRole(ctx context.Context, request jetstream.Request) (any, error) {
	name, isSubmitter := protocol.SubmitterOf(request.Sender)
	if !isSubmitter {
		return c.dispatch(ctx, request)
	}
	if handler := c.handlers[submitterOperation+request.Operation]; handler != nil {
		return handler(ctx, request)
	}
	return nil, fmt.Errorf("%s may only submit, read and cancel its own runs: %.40q needs an operator's join file", name, request.Operation)
}

func (c *Coordinator) serveSubmitters() {
	handleSubmitter(c, opSubmit, c.submitCheck)
	handleSubmitter(c, opFindSources, c.findOwnSources)
	handleSubmitter(c, opPutSource, func(ctx context.Context, name string, upload sourceUpload) (protocol.Object, error) {
		return c.putNamed(ctx, protocol.SubmitterSender(name), kv.NamedSource, ownSourceName(name, upload.Name), upload.Staged)
	})
	handleSubmitter(c, opRuns, func(_ context.Context, name string, _ nothing) ([]protocol.Run, error) { return c.runsOf(name), nil })
	handleSubmitter(c, protocol.OpRead, c.readOwn)
	handleOwnRun(c, opRun, func(id *string) *string { return id }, c.showRun)
	handleOwnRun(c, opDigest, func(id *string) *string { return id }, c.digestRun)
	handleOwnRun(c, opCancel, func(id *string) *string { return id }, c.cancelRun)
	handleOwnRun(c, opChanges, func(seen *watchPoint) *string { return &seen.Run }, c.changes)
	handleOwnJob(c, opJob, func(id string) string { return id }, c.showJob)
	handleOwnJob(c, opLog, func(seen logPoint) string { return seen.Job }, c.liveLog)
}

// handleSubmitter registers a request of submitters, whose answer is given the sender's proven name.
func handleSubmitter[Request, Reply any](c *Coordinator, operation string, answer func(context.Context, string, Request) (Reply, error)) {
	c.handlers[submitterOperation+operation] = decoded(func(ctx context.Context, sender string, request Request) (Reply, error) {
		name, _ := protocol.SubmitterOf(sender)
		return answer(ctx, name, request)
	})
}

// handleOwnRun registers a request about one of the submitter's runs. RunIn points at the request's name for it.
func handleOwnRun[Request, Reply any](
	c *Coordinator, operation string, runIn func(*Request) *string, answer func(context.Context, Request) (Reply, error),
) {
	handleSubmitter(c, operation, func(ctx context.Context, name string, request Request) (none Reply, err error) {
		id := runIn(&request)
		r, err := c.findRunOf(name, *id)
		if err != nil {
			return none, err
		}
		*id = withLock(c, func() string { return r.record.ID })
		return answer(ctx, request)
	})
}

func handleOwnJob[Request, Reply any](
	c *Coordinator, operation string, jobIn func(Request) string, answer func(context.Context, Request) (Reply, error),
) {
	handleSubmitter(c, operation, func(ctx context.Context, name string, request Request) (none Reply, err error) {
		run, _, _ := protocol.SplitJobID(jobIn(request))
		if !withLock(c, func() bool { return c.runs[run] != nil && c.runs[run].record.Submitter == name }) {
			return none, jetstream.Errorf(ErrNotFound, "there is no job %q", jobIn(request))
		}
		return answer(ctx, request)
	})
}

// runsOf returns a submitter's runs, newest first.
func (c *Coordinator) runsOf(name string) []protocol.Run {
	return slices.DeleteFunc(c.allRuns(), func(run protocol.Run) bool { return run.Submitter != name })
}

// ownSourceName keeps a submitter's uploads apart. Nothing proves that an upload is the commit that it is named
// after, so it must never stand in for another's.
func ownSourceName(submitter, source string) string {
	return protocol.SubmitterSender(submitter) + " " + source
}

func (c *Coordinator) findOwnSources(ctx context.Context, name string, sources []string) (map[string]protocol.Object, error) {
	found := map[string]protocol.Object{}
	for _, source := range sources[:min(len(sources), maxSubmitterJobs)] {
		object, err := c.findNamed(ctx, kv.NamedSource, ownSourceName(name, source))
		if err != nil {
			return nil, err
		}
		if object != nil {
			found[source] = *object
		}
	}
	return found, nil
}

// submitCheck starts a submitter's run. Of the run's settings it takes only those that concern nobody else.
func (c *Coordinator) submitCheck(ctx context.Context, name string, request submitRequest) (protocol.Run, error) {
	asked := request.RunSettings
	if options := asked.Options; options.Image != "" || options.RefreshImage || options.Optimize || options.Model != "" {
		return protocol.Run{}, errors.New("a submitter may not use --image, --refresh-image, --optimize or --model")
	}
	request.RunSettings = protocol.RunSettings{
		Kind: protocol.KindCheck, Submitter: name, Name: kv.Shorten(asked.Name, maxWordBytes), List: kv.Shorten(asked.List, kv.MaxText),
		Platforms: asked.Platforms, Targets: asked.Targets, Options: asked.Options, Deadline: asked.Deadline,
		BoardsAfterQEMU: asked.BoardsAfterQEMU,
	}
	request.Options.NoLLM = true
	if len(request.Packages) > maxSubmitterJobs {
		return protocol.Run{}, errTooManyChecks
	}
	for i, pkg := range request.Packages {
		request.Packages[i].Optimize = false
		if err := c.checkOwnSource(ctx, name, pkg, request.Pins); err != nil {
			return protocol.Run{}, err
		}
	}
	for name, pin := range request.Pins {
		// A check writes no recipe, so its checkout can share that of the project that it was cloned from.
		pin.Source.Project, pin.Source.Untrusted = cmp.Or(pin.Source.Upstream, pin.Source.Project), true
		request.Pins[name] = pin
	}
	return c.submit(ctx, request)
}

var errTooManyChecks = fmt.Errorf("a submitter may have %d jobs in runs that have not ended: wait, or cancel some", maxSubmitterJobs)

// checkRoomForLocked refuses new jobs that would take a submitter past its limit.
func (c *Coordinator) checkRoomForLocked(submitter string, jobs int) error {
	for _, r := range c.active {
		if r.record.Submitter == submitter {
			jobs += len(r.jobs)
		}
	}
	if submitter != "" && jobs > maxSubmitterJobs {
		return errTooManyChecks
	}
	return nil
}

// checkOwnSource admits only what the submitter has uploaded. A URL would be fetched with the fleet's tokens.
func (c *Coordinator) checkOwnSource(ctx context.Context, name string, pkg protocol.Package, pins map[string]protocol.Pin) error {
	pin := pins[pkg.Name]
	if pkg.Skip != "" || pin.Failure != nil {
		return nil
	}
	own, err := c.findNamed(ctx, kv.NamedSource, ownSourceName(name, sourceName(pin.Source)))
	if err == nil && (own == nil || pin.Source.Object == nil || *own != *pin.Source.Object) {
		err = fmt.Errorf("a submitter may port only what it uploads: check %.200q out, and name its folder", pkg.Name)
	}
	return err
}

// readOwn lets a submitter read what its runs name, and nothing else.
func (c *Coordinator) readOwn(ctx context.Context, name string, read protocol.Read) (protocol.Chunk, error) {
	isWanted := func(object protocol.Object) bool { return object.Name == read.Name }
	hasIt := func(try protocol.Attempt) bool {
		return try.Result != nil && isWanted(*try.Result) || try.Source.Object != nil && isWanted(*try.Source.Object) ||
			slices.ContainsFunc(slices.Collect(maps.Values(try.Objects)), isWanted)
	}
	for _, run := range c.runsOf(name) {
		jobs, err := localFleet{c}.Jobs(ctx, run.ID)
		if err != nil {
			return protocol.Chunk{}, err
		}
		if isWanted(run.Manifest) || slices.ContainsFunc(jobs, func(job protocol.JobRecord) bool {
			return hasIt(job.Attempt) || slices.ContainsFunc(job.Earlier, hasIt)
		}) {
			return c.store.Objects.Read(ctx, read)
		}
	}
	return protocol.Chunk{}, jetstream.Errorf(ErrNotFound, "no run of %s has the object %.80q", name, read.Name)
}
