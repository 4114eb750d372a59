package coordinator

import (
	"context"
	"errors"
	"time"

	"github.com/portyard/portyard/coordinator/internal/recipes"
	"github.com/portyard/portyard/jetstream"
	"github.com/portyard/portyard/protocol"
)

const (
	// A node that found nothing for itself rests, so that the offer reaches the others.
	restPerNode = 50 * time.Millisecond
	maxRest     = 2 * time.Second
)

func (c *Coordinator) claim(ctx context.Context, name string, claim protocol.Claim) (protocol.Grant, error) {
	if err := protocol.CheckName("claim", claim.ID); err != nil {
		return protocol.Grant{}, err
	}
	n := withLock(c, func() *node { return c.nodes[name] })
	if withLock(c, func() bool { return !c.onlineLocked(n) || n.boot != claim.Boot }) {
		c.conn.Wake(name)
		return protocol.Grant{}, jetstream.Errorf(jetstream.ErrUnavailable, "node %s must send a heartbeat first", name)
	}
	// A repeated claim must find the first one finished.
	n.claiming.Lock()
	defer n.claiming.Unlock()
	c.mu.Lock()
	info := n.record.NodeInfo
	j, rest := c.pickLocked(n, claim)
	c.mu.Unlock()
	if j == nil {
		return protocol.Grant{Rest: rest}, nil
	}
	j.write.Lock()
	defer j.write.Unlock()
	if j.record.State != protocol.JobRunning || j.record.ClaimID != claim.ID {
		record, err := claimed(j.record, info, claim, c.now().UTC())
		if err != nil {
			return protocol.Grant{}, nil
		}
		if err := c.saveJobWriteLocked(ctx, j, record); err != nil {
			c.locked(func() { c.installLocked(j, j.record, j.revision) })
			return protocol.Grant{}, err
		}
		c.log.Debug("job claimed", "job", record.ID, "node", name, "fence", record.Fence)
	}
	job, err := c.jobMessageWriteLocked(ctx, j)
	return protocol.Grant{Job: &job, Fence: j.record.Fence}, err
}

// pickLocked takes the lane's best job for a node out of the lane, or finds the one that the claim already won.
func (c *Coordinator) pickLocked(n *node, claim protocol.Claim) (*job, time.Duration) {
	for j := range c.held[n.record.Name] {
		if j.record.ClaimID == claim.ID {
			return j, 0
		}
	}
	l := c.lanes[claim.Lane]
	if l == nil {
		return nil, 0
	}
	delete(l.offers, claim.Offer.Job)
	c.requestOffers()
	now, forOthers, ahead := c.now(), false, map[*node]int{}
	for _, j := range l.ready {
		if !c.mayStartLocked(j, now) {
			continue
		}
		if c.fitsLocked(n, needOf(j)) && !c.avoidsNodeLocked(j, n) && !c.waitsForWarmNodeLocked(j, n, ahead, now) {
			c.leaveLaneLocked(j)
			return j, 0
		}
		forOthers = true
	}
	if !forOthers {
		return nil, 0
	}
	return nil, min(time.Duration(len(c.nodes))*restPerNode, maxRest)
}

// jobMessageWriteLocked gathers all that a node needs for a job.
func (c *Coordinator) jobMessageWriteLocked(ctx context.Context, j *job) (protocol.Job, error) {
	spec, supplied := c.suppliedSpec(j)
	if !supplied {
		return protocol.Job{}, jetstream.Errorf(jetstream.ErrUnavailable, "a dependency of job %s is being retried", j.record.ID)
	}
	record, spec := j.record, recipes.Effective(spec)
	job := protocol.Job{
		Version:   protocol.Version,
		ID:        record.ID,
		Run:       record.Run,
		CreatedAt: spec.AskedAt,
		Package:   spec.Package,
		Source:    record.Source,
		Platform:  record.Platform,
		Target:    record.Target,
		Options:   spec.Options,
		Supplies:  spec.Supplies,
	}
	givePart(&job, record)
	knownErr := c.cache.Advise(ctx, &job, record)
	var twinErr, checkpointErr error
	if job.Target == protocol.TargetNative {
		var gate protocol.Attempt
		c.locked(func() {
			if record.Built != nil {
				gate = *record.Built
			} else if j.gate != nil {
				gate = j.gate.record.Attempt
			}
		})
		job.Twin, twinErr = c.cache.ObservedTwin(ctx, job, gate)
	}
	if record.Checkpoint != nil {
		checkpointErr = jetstream.ReadJSON(c.store.Objects.Open(ctx, *record.Checkpoint), &job.Checkpoint)
	}
	err := errors.Join(knownErr, twinErr, checkpointErr)
	if !errors.Is(err, jetstream.ErrUnavailable) && ctx.Err() == nil {
		// The job can do without any of them.
		c.warn(err, "a job starts without its stored recipe or twin", "job", record.ID)
		err = nil
	}
	return job, err
}

func (c *Coordinator) checkpoint(ctx context.Context, name string, request protocol.SaveCheckpoint) (nothing, error) {
	j, err := c.lockLeasedJob(name, request.Lease)
	if err != nil {
		return nothing{}, err
	}
	defer j.write.Unlock()
	request.Checkpoint.Version = protocol.Version
	object, err := c.store.Objects.PutJSON(ctx, request.Checkpoint)
	if err != nil {
		return nothing{}, err
	}
	record := j.record
	record.Checkpoint = &object
	c.locked(func() { j.requireLocked(protocol.ToolchainFeatures(request.Checkpoint.Recipe.Toolchains)) })
	return nothing{}, c.saveJobWriteLocked(ctx, j, record)
}

// spend returns what the whole run has spent.
func (c *Coordinator) spend(ctx context.Context, name string, request protocol.Spend) (total protocol.Usage, err error) {
	j, err := c.lockLeasedJob(name, request.Lease)
	if err != nil {
		return total, err
	}
	defer j.write.Unlock()
	if record := spent(j.record, request.Usage); record.Spent != j.record.Spent {
		err = c.saveJobWriteLocked(ctx, j, record)
	}
	return withLock(c, func() protocol.Usage { return c.runViewLocked(j.run).Usage }), err
}
