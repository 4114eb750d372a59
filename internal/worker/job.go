package worker

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"runtime/debug"
	"syscall"

	"github.com/portyard/portyard/internal/base/fileutil"
	"github.com/portyard/portyard/internal/port"
	"github.com/portyard/portyard/jetstream"
	"github.com/portyard/portyard/protocol"
)

// errStopped ends a build that the coordinator has told the node to stop.
var errStopped = errors.New("the run was stopped")

// uploadTries is how often content that arrives damaged is sent.
const uploadTries = 3

// claim is a job that the node holds a lease on.
type claim struct {
	protocol.Lease
	id  string
	job protocol.Job
	// build ends with endBuild, and both it and wanted with abandon.
	build    context.Context
	endBuild context.CancelCauseFunc
	wanted   context.Context
	abandon  func()
	// phase is under worker.mu.
	phase string
}

func (w *worker) hold(building, alive context.Context, id string, grant protocol.Grant) *claim {
	held := &claim{Lease: protocol.Lease{Job: grant.Job.ID, Fence: grant.Fence}, id: id, job: *grant.Job}
	held.build, held.endBuild = context.WithCancelCause(building)
	wanted, unwant := context.WithCancel(alive)
	held.wanted = wanted
	held.abandon = func() {
		unwant()
		held.endBuild(nil)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.claims[held.Lease] = held
	return held
}

// work takes a claimed job to its commit. The job has a slot.
func (w *worker) work(held *claim) {
	w.routine("job started", "job", held.Job, "name", held.job.Package.Name)
	dir := filepath.Join(w.Dir, held.id)
	var commit protocol.Commit
	var files map[string]string
	var outcome port.Outcome
	if s, err := openSession(w, held, dir); err != nil {
		commit.Result = fault(protocol.Result{}, fmt.Errorf("prepare a scratch folder: %w", err))
	} else {
		outcome = w.port(held, s)
		commit.Result, files = outcome.Result, s.close()
		// An interrupt may reach the build's processes first, so only a PASS is believed after one.
		if held.build.Err() != nil && commit.Result.Status != protocol.StatusPass {
			commit.Result.Status, commit.Result.Cause = protocol.StatusSkipped, protocol.CauseCancelled
			commit.HandBack = !errors.Is(context.Cause(held.build), errStopped)
		} else if outcome.Outputs != "" {
			files[protocol.ObjectOutputs] = outcome.Outputs
		}
	}
	w.Slots.beginUpload()
	defer w.Slots.endUpload()

	commit.Lease = held.Lease
	commit.Result.VerifierVersion, commit.Result.RulesVersion = protocol.VerifierVersion, protocol.RulesVersion
	switch err := w.deliver(held, commit, files, outcome.AwaitCleanup); {
	case err == nil:
		w.routine("job committed", "job", held.Job, "status", commit.Result.Status, "cause", commit.Result.Cause)
	case errors.Is(err, jetstream.ErrStale) || held.wanted.Err() != nil:
		w.routine("job given up, as its lease has ended", "job", held.Job)
	default:
		w.log().Error("cannot commit a job", "job", held.Job, "error", err)
	}
	held.abandon()
	w.mu.Lock()
	delete(w.claims, held.Lease)
	w.mu.Unlock()
	if err := fileutil.RemoveTree(dir); err != nil {
		w.log().Warn("cannot remove a job's scratch folder", "error", err)
	}
}

// port keeps a bug that one package provokes from ending the node's other jobs.
func (w *worker) port(held *claim, s *session) (outcome port.Outcome) {
	defer func() {
		if problem := recover(); problem != nil {
			fmt.Fprintf(s.Log(), "panic: %v\n%s", problem, debug.Stack())
			outcome = port.Outcome{Result: fault(protocol.Result{}, fmt.Errorf("portyard crashed: %v", problem))}
		}
	}()
	return w.Runner.Port(held.build, held.job, s)
}

// deliver commits a result. If it cannot be stored, that is committed instead, so that the job does
// not wait for its lease to end. Containers go during the upload, and a job that has ended has none.
func (w *worker) deliver(held *claim, commit protocol.Commit, files map[string]string, awaitCleanup func()) (err error) {
	for range uploadTries {
		commit.Objects, err = w.upload(held, files)
		awaitCleanup()
		if err == nil {
			err = w.commit(held, commit)
		}
		if !errors.Is(err, jetstream.ErrDamaged) {
			break
		}
	}
	if err == nil || errors.Is(err, jetstream.ErrStale) || held.wanted.Err() != nil {
		return err
	}
	brief := protocol.Result{DurationSeconds: commit.Result.DurationSeconds, Attempts: commit.Result.Attempts, Usage: commit.Result.Usage}
	return w.commit(held, protocol.Commit{Lease: held.Lease, Result: fault(brief, fmt.Errorf("store the result: %w", err))})
}

func (w *worker) upload(held *claim, files map[string]string) (map[string]protocol.Staged, error) {
	uploads := map[string]protocol.Staged{}
	for kind, path := range files {
		if kind == protocol.ObjectOutputs {
			w.setPhase(held, "upload")
		}
		staged, err := stageFile(held.wanted, w.Conn, jetstream.Upload(held.id, kind), path)
		if err != nil {
			return nil, fmt.Errorf("upload the %s: %w", kind, err)
		}
		uploads[kind] = staged
	}
	return uploads, nil
}

func (w *worker) commit(held *claim, commit protocol.Commit) error {
	return jetstream.Persist(held.wanted, 0, func() error { return w.Conn.Call(held.wanted, protocol.OpCommit, commit, nil) })
}

func (w *worker) setPhase(held *claim, phase string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	held.phase = phase
	signal(w.beatSoon)
}

// fault marks a result as the infrastructure's failure.
func fault(result protocol.Result, err error) protocol.Result {
	result.Status, result.Cause = protocol.StatusFail, protocol.CauseInternal
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, jetstream.ErrFull) {
		result.Cause = protocol.CauseDiskFull
	}
	result.Failure = &protocol.Failure{Cause: result.Cause, Message: err.Error()}
	return result
}
