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
	changed := withLock(c, func() bool {
		switch n := c.nodes[before.Node]; {
		case n == nil || n.record.Run != "" || j.run.record.Kind.Aside():
		case verdict.Status == protocol.StatusPass:
			cleared, hadFaults := n.record.Probation && j.run.record.Health, n.record.Streak > 0
			n.record.Probation = n.record.Probation && !cleared
			clearFaultsLocked(n)
			if !slices.Contains(n.passed, before.Platform) {
				n.passed = append(n.passed, before.Platform)
			}
			return cleared || hadFaults
		case !faultedOn(before, before.Node) && c.pointsAtNodeLocked(j, n, verdict.Cause, passedBefore):
			c.noteFaultLocked(n, cmp.Or(verdict.Message, string(verdict.Cause)))
			return true
		}
		return false
	})
	if changed {
		c.conn.Wake(before.Node)
		c.warn(c.saveNode(ctx, before.Node), "cannot save a node", "node", before.Node)
	}
}

// pointsAtNodeLocked reports whether a failure is evidence against the node on which it happened.
func (c *Coordinator) pointsAtNodeLocked(j *job, n *node, cause protocol.Cause, passedBefore bool) bool {
	switch cause {
	case protocol.CauseBadRequest, protocol.CauseLLMUnavailable, protocol.CauseBudget, protocol.CauseTimeout:
		// These follow from the run's settings.
		return false
	case protocol.CauseImage:
		// This counts only if another node has the image. Otherwise one missing image would quarantine every node.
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
