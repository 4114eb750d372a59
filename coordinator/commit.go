package coordinator

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/portyard/portyard/coordinator/internal/kv"
	"github.com/portyard/portyard/coordinator/internal/recipes"
	"github.com/portyard/portyard/internal/testing/faultpoint"
	"github.com/portyard/portyard/jetstream"
	"github.com/portyard/portyard/protocol"
)

// Limits on what a node's result may add to a job's record.
const (
	maxWordBytes     = 64
	maxConcessions   = 20
	maxTestNames     = 20
	maxTestNameBytes = 120
)

// commit checks a node's result, promotes its uploads, and ends the claim with one write.
func (c *Coordinator) commit(ctx context.Context, name string, commit protocol.Commit) (nothing, error) {
	j, err := c.lockLeasedJob(name, commit.Lease)
	if err != nil {
		c.locked(func() { c.stats.StaleCommits++ })
		c.dropUploads(ctx, name, commit.Objects)
		return nothing{}, err
	}
	defer j.write.Unlock()
	result := checkedResult(commit.Result, j.record)
	result.Objects = map[string]protocol.Object{}
	for _, kind := range []string{protocol.ObjectLog, protocol.ObjectTrace, protocol.ObjectOutputs} {
		staged, uploaded := commit.Objects[kind]
		if !uploaded {
			continue
		}
		if result.Objects[kind], err = c.promote(ctx, name, staged); err != nil {
			if errors.Is(err, jetstream.ErrDamaged) {
				c.dropUploads(ctx, name, commit.Objects)
			}
			return nothing{}, fmt.Errorf("store the %s: %w", kind, err)
		}
	}
	stored, err := c.store.Objects.PutJSON(ctx, result)
	if err != nil {
		return nothing{}, err
	}
	faultpoint.Reach("commit")
	return nothing{}, c.endClaimWriteLocked(ctx, j, ending{verdict: attemptOf(result, stored), handBack: commit.HandBack}, &result)
}

// promote hashes an upload into its permanent place.
func (c *Coordinator) promote(ctx context.Context, sender string, staged protocol.Staged) (protocol.Object, error) {
	return c.store.Objects.Put(ctx, staged.SHA256, staged.Size, c.store.Staging.Open(ctx, sender, staged.Upload, staged.Size))
}

func (c *Coordinator) dropUploads(ctx context.Context, sender string, uploads map[string]protocol.Staged) {
	for _, staged := range uploads {
		// A commit's uploads are all of one batch.
		c.dropBatch(ctx, sender, staged.Upload)
		return
	}
}

func (c *Coordinator) dropBatch(ctx context.Context, sender, upload string) {
	batch, _, _ := strings.Cut(upload, ".")
	c.warn(c.store.Staging.Drop(ctx, sender, batch), "cannot drop an upload", "sender", sender)
}

// checkedResult overwrites the fields that the coordinator knows better, and turns a verdict
// that lacks its evidence into an internal fault.
func checkedResult(result protocol.Result, record protocol.JobRecord) protocol.Result {
	result.Version, result.Name, result.Platform, result.Target = protocol.Version, record.Name, record.Platform, record.Target
	result.Source, result.Node, result.StartedAt = record.Source, record.Node, record.StartedAt
	result.EmulatedBoard = result.EmulatedBoard || record.EmulatedBoard
	result.Learned = slices.DeleteFunc(result.Learned, recipes.IsImported)
	var flaw string
	switch result.Status {
	case protocol.StatusPass:
		if result.Recipe == nil || result.Verification == nil || result.Verification.Status != protocol.Verified {
			flaw = "a PASS without a recipe and verified outputs"
		}
		result.Cause = ""
	case protocol.StatusFail, protocol.StatusTimeout:
		if result.Cause == "" {
			flaw = "a failure without a cause"
		}
	case protocol.StatusUnverified, protocol.StatusSkipped:
	default:
		flaw = fmt.Sprintf("the unknown status %.20q", result.Status)
	}
	if flaw != "" {
		result.Status, result.Cause = protocol.StatusFail, protocol.CauseInternal
		result.Failure = &protocol.Failure{Cause: result.Cause, Message: "node " + record.Node + " reported " + flaw}
	}
	if result.Status != protocol.StatusPass {
		result.Evidence = ""
	}
	return result
}

func attemptOf(result protocol.Result, stored protocol.Object) protocol.Attempt {
	try := protocol.Attempt{
		Status:          result.Status,
		Cause:           protocol.Cause(kv.Shorten(string(result.Cause), maxWordBytes)),
		DurationSeconds: result.DurationSeconds,
		BuildSeconds:    result.DurationSeconds,
		Attempts:        result.Attempts,
		Usage:           result.Usage,
		Evidence:        protocol.Evidence(kv.Shorten(string(result.Evidence), maxWordBytes)),
		BuiltOn:         kv.Shorten(result.BuiltOn, maxWordBytes),
		TestedOn:        kv.Shorten(result.TestedOn, maxWordBytes),
		Result:          &stored,
		Objects:         result.Objects,
	}
	if result.Failure != nil {
		try.Message = kv.Shorten(result.Failure.Message, kv.MaxText)
	} else if result.Status == protocol.StatusUnverified && result.Verification != nil {
		try.Message = kv.Shorten(result.Verification.Reason, kv.MaxText)
	}
	noteContents(&try, result)
	if result.Tests != nil {
		try.Tests = kv.Shorten(result.Tests.Status, maxWordBytes)
		try.TestCounts = result.Tests.Counts
		for _, test := range result.Tests.Cases() {
			if test.Fails == protocol.FailsOnRISCV && len(try.RISCVFailures) < maxTestNames {
				try.RISCVFailures = append(try.RISCVFailures, kv.Shorten(test.Name, maxTestNameBytes))
			}
		}
	}
	for _, repair := range result.Repairs {
		if repair.Kept {
			try.Repairs++
		}
	}
	if result.Optimization != nil {
		try.Optimization = kv.Shorten(result.Optimization.Status, maxWordBytes)
	}
	if result.Recipe != nil {
		flags := result.Recipe.Compiler
		try.Patches, try.CompilerFlags = len(result.Recipe.Patches), len(slices.Concat(flags.Drop, flags.C, flags.CXX, flags.Link))
		for _, concession := range result.Recipe.Concessions[:min(len(result.Recipe.Concessions), maxConcessions)] {
			try.Concessions = append(try.Concessions, kv.Shorten(concession, kv.MaxText/2))
		}
	}
	return try
}

// endClaimWriteLocked writes how a claim ended, and does what follows from that.
func (c *Coordinator) endClaimWriteLocked(ctx context.Context, j *job, end ending, result *protocol.Result) error {
	before := j.record
	end.now, end.ownImage = c.now().UTC(), j.spec.Options.Image != ""
	c.mu.Lock()
	end.stop, end.attached = j.run.record.Stop, j.run.record.Attached
	switch end.verdict.Cause {
	case protocol.CauseEmulator:
		end.boardAvailable = c.boardAvailableLocked(j)
	case protocol.CauseOutOfMemory:
		end.outgrownMB = c.outgrownMemoryLocked(j)
	}
	c.mu.Unlock()
	// This is read before the cache records the attempt that is ending.
	spec, supplied := c.suppliedSpec(j)
	passedBefore := result != nil && supplied && c.cache.HasPassed(spec, before, result.Environment)
	record := c.config.ended(before, end)
	if err := c.saveJobWriteLocked(ctx, j, record); err != nil {
		return err
	}
	faultpoint.Reach("committed")
	if record.State != protocol.JobDone && record.Built == before.Built {
		c.locked(func() { c.stats.Requeued++ })
		c.log.Info("job requeued", "job", record.ID, "node", before.Node, "cause", end.verdict.Cause)
	}
	c.countFaultWriteLocked(ctx, j, before, end.verdict, passedBefore)
	c.warn(c.settleWriteLocked(ctx, j, result), "cannot record a result in the cache", "job", record.ID)
	c.dropBatch(ctx, before.Node, before.ClaimID)
	return nil
}

// boardAvailableLocked reports whether a board could take a QEMU job that has no native job for its package in the same run.
func (c *Coordinator) boardAvailableLocked(j *job) bool {
	wanted := needOf(j)
	wanted.lane.Target, wanted.node = protocol.TargetNative, ""
	return c.anyFitsLocked(wanted, func(*node) bool { return true }) && !slices.ContainsFunc(j.run.named[j.record.Name], func(other *job) bool {
		return other.laneName() == wanted.lane
	})
}

// outgrownMemoryLocked returns the memory of the job's node, if one with more could take the job.
func (c *Coordinator) outgrownMemoryLocked(j *job) int {
	n := c.nodes[j.record.Node]
	if n == nil || !c.anyFitsLocked(needOf(j), func(other *node) bool { return other.record.MemoryMB > largerBy*n.record.MemoryMB/100 }) {
		return 0
	}
	return largerBy * n.record.MemoryMB / 100
}

// largerBy is a percentage: boards of one model differ a little in memory, which is not worth a second build.
const largerBy = 110

func (c *Coordinator) anyFitsLocked(wanted need, also func(*node) bool) bool {
	for _, n := range c.nodes {
		if c.fitsLocked(n, wanted) && also(n) {
			return true
		}
	}
	return false
}
