package coordinator

import (
	"cmp"
	"maps"
	"slices"

	"github.com/portyard/portyard/protocol"
)

// Stats returns the state of the fleet in numbers.
func (c *Coordinator) Stats() protocol.Stats {
	c.mu.Lock()
	defer c.mu.Unlock()
	stats := c.stats
	stats.Finished, stats.Nodes, stats.ActiveRuns = maps.Clone(stats.Finished), map[protocol.NodeState]int{}, len(c.active)
	lanes := map[protocol.Lane]*protocol.LaneStats{}
	laneNamed := func(name protocol.Lane) *protocol.LaneStats {
		if lanes[name] == nil {
			lanes[name] = &protocol.LaneStats{Lane: name}
		}
		return lanes[name]
	}
	for _, n := range c.nodes {
		state := c.nodeStateLocked(n)
		stats.Nodes[state]++
		for _, platform := range n.record.Platforms {
			laneNamed(protocol.Lane{Platform: platform, Target: n.record.Target}).Slots += n.record.Slots * count(state == protocol.NodeReady)
		}
	}
	for _, r := range c.active {
		if c.interruptedLocked(r) {
			continue
		}
		for _, j := range r.jobs {
			l := laneNamed(j.laneName())
			l.Running += count(j.record.State == protocol.JobRunning)
			l.Waiting += count(j.record.State == protocol.JobPending || j.record.State == protocol.JobQueued)
		}
	}
	for _, l := range lanes {
		stats.Lanes = append(stats.Lanes, *l)
	}
	slices.SortFunc(stats.Lanes, func(a, b protocol.LaneStats) int { return cmp.Compare(a.String(), b.String()) })
	return stats
}

func count(condition bool) int {
	if condition {
		return 1
	}
	return 0
}
