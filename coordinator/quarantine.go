package coordinator

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/portyard/portyard/protocol"
)

// A quarantine doubles each time the node's next job fails too.
const (
	firstQuarantine = 15 * time.Minute
	maxDoublings    = 4
)

// countFaultWriteLocked keeps the streak of faults that leads to quarantine. Before is the job as the node held it.
func (c *Coordinator) countFaultWriteLocked(ctx context.Context, j *job, before protocol.JobRecord, verdict protocol.Attempt, passedBefore bool) {
	changed := false
	c.locked(func() {
		switch n := c.nodes[before.Node]; {
		case n == nil || n.record.Run != "":
		case verdict.Status == protocol.StatusPass:
			cleared := n.record.Probation && j.run.record.Health
			changed = cleared || n.record.Streak > 0
			n.record.Probation = n.record.Probation && !cleared
			clearFaultsLocked(n)
			if !slices.Contains(n.passed, before.Platform) {
				n.passed = append(n.passed, before.Platform)
			}
		case !faultedOn(before, before.Node) && c.pointsAtNodeLocked(j, n, verdict.Cause, passedBefore):
			changed = true
			c.noteFaultLocked(n, cmp.Or(verdict.Message, string(verdict.Cause)))
		}
	})
	if changed {
		c.conn.Wake(before.Node)
		c.warn(c.saveNode(ctx, before.Node), "cannot save a node", "node", before.Node)
	}
}

// pointsAtNodeLocked reports whether a failure is evidence against the node on which it happened.
func (c *Coordinator) pointsAtNodeLocked(j *job, n *node, cause protocol.Cause, passedBefore bool) bool {
	switch cause {
	case protocol.CauseLLMUnavailable, protocol.CauseBudget, protocol.CauseTimeout:
		// These follow from the run's settings.
		return false
	case protocol.CauseImage:
		// An image that is out of everyone's reach must not take the fleet from its other platforms.
		return j.spec.Options.Image == "" && c.anyFitsLocked(needOf(j), func(other *node) bool {
			return other != n && slices.Contains(other.passed, j.spec.Platform)
		})
	}
	return cause.Blame() == protocol.BlameInfrastructure || (cause.Blame() != protocol.BlameNobody && passedBefore)
}

func (c *Coordinator) noteFaultLocked(n *node, fault string) {
	n.record.Streak++
	n.record.LastFault = fault
	if over := n.record.Streak - c.config.QuarantineAfter; over >= 0 && c.now().After(n.record.QuarantinedUntil) {
		n.record.QuarantinedUntil = c.now().UTC().Add(firstQuarantine << min(over, maxDoublings))
		c.log.Warn("node quarantined", "node", n.record.Name, "until", n.record.QuarantinedUntil, "fault", fault)
	}
}

func clearFaultsLocked(n *node) {
	n.record.Streak, n.record.LastFault, n.record.QuarantinedUntil = 0, "", time.Time{}
}
