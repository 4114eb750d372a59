package coordinator

import "time"

// A job waits for the node that has its compile cache for half of the time that its last build took,
// within these bounds.
const (
	leastWarmWait = time.Second
	mostWarmWait  = 2 * time.Minute
)

// warmQueue is how many jobs may wait for each slot of such a node. A longer queue would leave others idle.
const warmQueue = 3

// waitsForWarmNodeLocked reports whether a node should leave a job to the one that last built its
// project, since that one is free soon. Ahead counts the jobs before it that are left to each node.
func (c *Coordinator) waitsForWarmNodeLocked(j *job, n *node, ahead map[*node]int, now time.Time) bool {
	if len(c.nodes) < 2 || j.spec.Options.Force || j.record.Source.Untrusted {
		return false
	}
	name, took := c.cache.LastBuild(j.record)
	warm := c.nodes[name]
	if warm == nil || warm == n || ahead[warm] >= warmQueue*warm.record.Slots || !c.fitsLocked(warm, needOf(j)) || c.avoidsNodeLocked(j, warm) {
		return false
	}
	if j.warmUntil.IsZero() {
		j.warmUntil = now.Add(min(max(took/2, leastWarmWait), mostWarmWait))
	}
	if !now.Before(j.warmUntil) {
		return false
	}
	ahead[warm]++
	for held := range c.held[name] {
		if _, takes := c.cache.LastBuild(held.record); takes > 0 && held.record.StartedAt.Add(takes).Before(j.warmUntil) {
			return true
		}
	}
	return len(c.held[name]) < warm.record.Slots
}
