package coordinator

import (
	"fmt"
	"slices"
	"time"

	"github.com/portyard/portyard/protocol"
)

// This file is the job's state machine. Its functions take a record and return the next, and do
// nothing else.

const (
	// maxEarlier keeps a record small; the oldest tries go first.
	maxEarlier = 30
	maxBackoff = 10 * time.Minute
	// attachedBackoff caps the first backoff of an attached run, which a person is waiting for.
	attachedBackoff = time.Second
)

func newRecord(runID string, index int, spec protocol.JobSpec) protocol.JobRecord {
	var buildOn protocol.Target
	if spec.Options.TestOn != "" {
		buildOn = protocol.TargetQEMU
	}
	return protocol.JobRecord{
		BuildOn:    buildOn,
		Version:    protocol.Version,
		ID:         protocol.JobID(runID, index),
		Run:        runID,
		Index:      index,
		Name:       spec.Package.Name,
		URL:        spec.Package.URL,
		Platform:   spec.Platform,
		WantCore:   spec.Options.Core,
		State:      protocol.JobPending,
		DependedOn: spec.DependedOn,
		Attempt:    protocol.Attempt{Round: spec.Round, Target: spec.Target},
	}
}

// reopened starts the round that spec asks for, if the record is of an earlier one.
func reopened(r protocol.JobRecord, spec protocol.JobSpec) protocol.JobRecord {
	if r.Round >= spec.Round {
		return r
	}
	if r.State != protocol.JobDone {
		r.Status, r.Cause, r.Message = protocol.StatusSkipped, protocol.CauseCancelled, "an entry that it depends on was retried"
	}
	next := newRecord(r.Run, r.Index, spec)
	next.Earlier, next.Fence, next.Spent = withAttempt(r.Earlier, r.Attempt), r.Fence, r.Spent
	return next
}

func withAttempt(earlier []protocol.Attempt, attempt protocol.Attempt) []protocol.Attempt {
	return append(slices.Clone(earlier[max(0, len(earlier)+1-maxEarlier):]), attempt)
}

func queued(r protocol.JobRecord, source protocol.Source) (protocol.JobRecord, error) {
	if r.State != protocol.JobPending {
		return r, errMoved
	}
	r.State, r.Source = protocol.JobQueued, source
	return r, nil
}

// decided ends a job that no node holds.
func decided(r protocol.JobRecord, verdict protocol.Attempt, now time.Time) (protocol.JobRecord, error) {
	if r.State != protocol.JobPending && r.State != protocol.JobQueued {
		return r, errMoved
	}
	if verdict.Source.Revision == "" {
		verdict.Source = r.Source
	}
	verdict.Round, verdict.Target, verdict.FinishedAt = r.Round, r.Target, now
	r.Attempt = verdict
	if verdict.Cause == protocol.CauseCancelled || verdict.Cause == protocol.CauseDeadline {
		r = restored(r)
	}
	return done(r), nil
}

// restored gives a job whose retry was stopped the verdict that it had before, if it had one.
func restored(r protocol.JobRecord) protocol.JobRecord {
	for _, before := range slices.Backward(r.Earlier) {
		if before.Round == r.Round {
			continue
		}
		if before.Status != protocol.StatusSkipped {
			before.Round, before.Restored = r.Round, true
			r.Earlier, r.Attempt = withAttempt(r.Earlier, r.Attempt), before
		}
		break
	}
	return r
}

func done(r protocol.JobRecord) protocol.JobRecord {
	r.State, r.Checkpoint, r.Built, r.NotBefore = protocol.JobDone, nil, nil, time.Time{}
	return r
}

func skipped(cause protocol.Cause, message string) protocol.Attempt {
	return protocol.Attempt{Status: protocol.StatusSkipped, Cause: cause, Message: message}
}

func stopped(cause protocol.Cause) protocol.Attempt {
	if cause == protocol.CauseDeadline {
		return skipped(cause, "the run's deadline passed")
	}
	return skipped(cause, "the run was cancelled")
}

func claimed(r protocol.JobRecord, node protocol.NodeInfo, claim protocol.Claim, now time.Time) (protocol.JobRecord, error) {
	if r.State != protocol.JobQueued {
		return r, errMoved
	}
	r.State, r.NotBefore, r.ClaimSpent = protocol.JobRunning, time.Time{}, protocol.Usage{}
	r.Fence++
	r.Boot, r.ClaimID = claim.Boot, claim.ID
	r.Node, r.Core, r.EmulatedBoard, r.StartedAt = node.Name, node.Core, node.EmulatedBoard, now
	return r, nil
}

func holds(r protocol.JobRecord, node string, fence int) bool {
	return r.State == protocol.JobRunning && r.Node == node && r.Fence == fence
}

// ending is how a claim ended, with what the fleet can offer the job next.
type ending struct {
	// verdict need not say who tried, or when.
	verdict  protocol.Attempt
	handBack bool
	// expired means that the node fell silent. Otherwise it reported the verdict itself.
	expired bool
	// stop is why the run wants no more tries, if so.
	stop     protocol.Cause
	attached bool
	// ownImage means that the request named the image.
	ownImage bool
	// boardAvailable means that a board could take the job, and no other job will try one.
	boardAvailable bool
	// outgrownMB is the node's memory, if a node with more could take the job.
	outgrownMB int
	now        time.Time
}

// ended closes a claim: the job is done, or goes back to the queue with the try among its earlier ones.
func (config Config) ended(r protocol.JobRecord, end ending) protocol.JobRecord {
	try := end.verdict
	try.Round, try.Target, try.Source, try.StartedAt, try.FinishedAt = r.Round, r.Target, r.Source, r.StartedAt, end.now
	try.Node, try.Core, try.EmulatedBoard = r.Node, r.Core, r.EmulatedBoard
	r.Attempt = try
	// An attached run's nodes fall silent whenever a person kills the command, so that is not counted.
	// A node that reports the loss of its board is.
	interrupted := end.handBack || try.Status == protocol.StatusSkipped || (end.attached && end.expired)
	untested := try.Status == protocol.StatusPass && r.Lane().Target != r.Target
	switch {
	case end.stop != "" && (interrupted || untested || try.Cause == protocol.CauseNodeLost):
		verdict := stopped(end.stop)
		r.Status, r.Cause, r.Message, r.Evidence = verdict.Status, verdict.Cause, verdict.Message, ""
		r = restored(r)
	case end.stop != "" && try.Cause.Blame() == protocol.BlameInfrastructure:
		r = restored(r)
	case end.stop != "":
	case untested:
		return handedToBoard(r)
	case interrupted:
		return requeued(r)
	case try.Cause == protocol.CauseNodeLost:
		if r.Losses++; r.Losses < config.MaxLosses {
			return requeued(r)
		}
		r.Cause = protocol.CauseKillsNodes
		r.Message = fmt.Sprintf("set aside: a node was lost while building it %d times, last %s", r.Losses, r.Node)
	case try.Cause.Blame() == protocol.BlameInfrastructure:
		if r.Faults++; r.Faults < config.MaxFaults && (!end.attached || isTransient(try.Cause)) {
			r.NotBefore = end.now.Add(config.backoff(r.Faults, end.attached))
			return requeued(r)
		}
		if try.Cause == protocol.CauseImage && end.ownImage {
			r.Cause = protocol.CauseBadRequest
		}
	case try.Cause == protocol.CauseEmulator && r.Target == protocol.TargetQEMU && end.boardAvailable:
		r = requeued(r)
		r.Target, r.MinMemoryMB = protocol.TargetNative, 0
		return r
	case try.Cause == protocol.CauseOutOfMemory && end.outgrownMB >= max(1, r.MinMemoryMB):
		r.MinMemoryMB = end.outgrownMB + 1
		return requeued(r)
	}
	return done(r)
}

// isTransient reports whether the same node has a chance again within seconds.
func isTransient(cause protocol.Cause) bool {
	return cause == protocol.CauseNetwork || cause == protocol.CauseSandbox
}

func (config Config) backoff(faults int, attached bool) time.Duration {
	first := config.Backoff
	if attached {
		first = min(first, attachedBackoff)
	}
	return min(first<<min(faults-1, 10), maxBackoff)
}

func requeued(r protocol.JobRecord) protocol.JobRecord {
	r.Earlier = withAttempt(r.Earlier, r.Attempt)
	r.Attempt = protocol.Attempt{Round: r.Round, Target: r.Target, Source: r.Source}
	r.State = protocol.JobQueued
	return r
}

// faultedOn reports whether the node has failed the job in this round through no fault of the package.
func faultedOn(r protocol.JobRecord, node string) bool {
	return slices.ContainsFunc(r.Earlier, func(try protocol.Attempt) bool {
		return try.Round == r.Round && try.Node == node && try.Cause.Blame() == protocol.BlameInfrastructure
	})
}

// spent records all that the current claim has spent. An older report changes nothing.
func spent(r protocol.JobRecord, total protocol.Usage) protocol.JobRecord {
	was := r.ClaimSpent
	more := protocol.Usage{
		Calls:     max(0, total.Calls-was.Calls),
		TokensIn:  max(0, total.TokensIn-was.TokensIn),
		TokensOut: max(0, total.TokensOut-was.TokensOut),
		CostUSD:   max(0, total.CostUSD-was.CostUSD),
	}
	r.Spent, r.ClaimSpent = r.Spent.Plus(more), was.Plus(more)
	return r
}
