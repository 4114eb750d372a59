package coordinator

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/portyard/portyard/protocol"
)

// need is what a job asks of a node. Jobs with the same need have the same capacity.
type need struct {
	lane protocol.Lane
	// run is set for an attached run, which has nodes of its own.
	run        string
	node       string
	core       string
	memoryMB   int
	extensions string
	features   string
	health     bool
}

func needOf(j *job) need {
	n := need{
		lane:       j.laneName(),
		node:       j.spec.Options.Node,
		core:       j.spec.Options.Core,
		memoryMB:   max(j.spec.Package.Requires.MemoryMB, j.record.MinMemoryMB),
		extensions: strings.ToLower(strings.Join(j.spec.Package.Requires.Extensions, ",")),
		features:   j.features,
		health:     j.run.record.Health,
	}
	// Those two choose the board.
	if n.lane.Target != j.record.Target {
		n.node, n.core = "", ""
	}
	if j.run.record.Attached {
		n.run = j.record.Run
	}
	return n
}

// requireLocked adds to a job's features. Those of the first release are left out, since every node has them.
func (j *job) requireLocked(features []protocol.Feature) {
	for _, feature := range slices.DeleteFunc(features, protocol.NodeInfo{}.Has) {
		names := append(strings.FieldsFunc(j.features, func(r rune) bool { return r == ',' }), string(feature))
		j.features = strings.Join(slices.Compact(slices.Sorted(slices.Values(names))), ",")
	}
}

func (n need) servedBy(info *protocol.NodeInfo) bool {
	return info.Run == n.run && info.Target == n.lane.Target && slices.Contains(info.Platforms, n.lane.Platform)
}

func (n need) suits(info *protocol.NodeInfo) bool {
	if (n.node != "" && n.node != info.Name) || (n.core != "" && !strings.EqualFold(n.core, info.Core)) {
		return false
	}
	if info.MemoryMB != 0 && info.MemoryMB < n.memoryMB {
		return false
	}
	for feature := range strings.SplitSeq(n.features, ",") {
		if feature != "" && !info.Has(protocol.Feature(feature)) {
			return false
		}
	}
	if n.extensions == "" || (info.Target == protocol.TargetQEMU && len(info.Extensions) == 0) {
		return true
	}
	for extension := range strings.SplitSeq(n.extensions, ",") {
		if !slices.Contains(info.Extensions, extension) {
			return false
		}
	}
	return true
}

func (n need) String() string {
	var wants []string
	if n.node != "" {
		wants = append(wants, "the name "+n.node)
	}
	if n.core != "" {
		wants = append(wants, "core "+n.core)
	}
	if n.memoryMB > 0 {
		wants = append(wants, fmt.Sprintf("%d MB of memory", n.memoryMB))
	}
	if n.extensions != "" {
		wants = append(wants, "extensions "+n.extensions)
	}
	if n.features != "" {
		wants = append(wants, fmt.Sprintf("a release that has %.200s", n.features))
	}
	if len(wants) == 0 {
		return n.lane.String()
	}
	return n.lane.String() + " with " + strings.Join(wants, " and ")
}

// usableLocked reports whether a node may be given work of this need now.
func (c *Coordinator) usableLocked(n *node, wanted need) bool {
	state := c.nodeStateLocked(n)
	return state == protocol.NodeReady || (wanted.health && (state == protocol.NodeProbation || state == protocol.NodeQuarantined))
}

func (c *Coordinator) fitsLocked(n *node, wanted need) bool {
	return wanted.servedBy(&n.record.NodeInfo) && wanted.suits(&n.record.NodeInfo) && c.usableLocked(n, wanted)
}

// mayStartLocked reports whether anything but the lack of a node holds a queued job back.
func (c *Coordinator) mayStartLocked(j *job, now time.Time) bool {
	return j.run.awake && j.run.record.Stop == "" && c.stats.Paused == "" && !now.Before(j.record.NotBefore) &&
		(j.gate == nil || (j.gate.record.State == protocol.JobDone && releasesBoardJob(j.gate.record)))
}

// hasFaults reports whether a job has met a fault or lost a node, so that it may avoid nodes that fit it.
func hasFaults(j *job) bool { return j.record.Faults+j.record.Losses > 0 }

// avoidsNodeLocked reports whether a job should wait for another node than one that fits it.
func (c *Coordinator) avoidsNodeLocked(j *job, n *node) bool {
	if !hasFaults(j) {
		return false
	}
	// Jobs that have lost a node run on separate nodes, so that one which crashes its node takes no other with it.
	for other := range c.held[n.record.Name] {
		if j.record.Losses > 0 && other.record.Losses > 0 {
			return true
		}
	}
	if !faultedOn(j.record, n.record.Name) {
		return false
	}
	wanted := needOf(j)
	for name, other := range c.nodes {
		if c.fitsLocked(other, wanted) && !faultedOn(j.record, name) {
			return true
		}
	}
	return false
}

// capacity counts the nodes that could take a job; each of the first four counts narrows the one before.
type capacity struct {
	present, suited, usable, free int
	// otherPullers pull from the same lane, but cannot have the job.
	otherPullers int
	// whyNone says why no node is usable.
	whyNone string
}

// worthOffering keeps an offer from going round among idle nodes that cannot use it.
func (o capacity) worthOffering() bool { return o.free > 0 || (o.usable > 0 && o.otherPullers == 0) }

// capacityCache remembers the capacity for each need. It is valid only while the mutex stays held.
type capacityCache struct {
	c     *Coordinator
	known map[need]capacity
}

func (c *Coordinator) newCapacityCache() *capacityCache {
	return &capacityCache{c, map[need]capacity{}}
}

func (s *capacityCache) capacityLocked(j *job) capacity {
	wanted := needOf(j)
	if hasFaults(j) {
		return s.c.countCapacityLocked(j, wanted)
	}
	o, found := s.known[wanted]
	if !found {
		o = s.c.countCapacityLocked(j, wanted)
		s.known[wanted] = o
	}
	return o
}

func (c *Coordinator) countCapacityLocked(j *job, wanted need) capacity {
	var o capacity
	var unusable *node
	for name, n := range c.nodes {
		info := &n.record.NodeInfo
		served := wanted.servedBy(info)
		suited := served && wanted.suits(info)
		if suited && c.usableLocked(n, wanted) && !c.avoidsNodeLocked(j, n) {
			o.present, o.suited, o.usable = o.present+1, o.suited+1, o.usable+1
			if len(c.held[name]) < info.Slots {
				o.free++
			}
			continue
		}
		if suited && (unusable == nil || name < unusable.record.Name) {
			unusable = n
		}
		if !c.onlineLocked(n) {
			continue
		}
		if served {
			o.present++
		}
		if suited {
			o.suited++
		}
		if info.Target == wanted.lane.Target && c.nodeStateLocked(n) == protocol.NodeReady {
			o.otherPullers++
		}
	}
	switch {
	case o.usable > 0:
	case unusable == nil:
		o.whyNone = "no node for " + wanted.String()
	case c.usableLocked(unusable, wanted):
		o.whyNone = "waiting for a node that holds no other suspect job"
	default:
		o.whyNone = fmt.Sprintf("no node for %s: %s is %s", wanted, unusable.record.Name, describeState(c.nodeStateLocked(unusable)))
	}
	return o
}

func describeState(state protocol.NodeState) string {
	if state == protocol.NodeProbation {
		return "waiting for its health job"
	}
	return string(state)
}

// whyWaitingLocked explains a pending or queued job.
func (c *Coordinator) whyWaitingLocked(j *job, fleet *capacityCache, now time.Time) string {
	record := &j.record
	switch {
	case j.run.record.Stop != "":
		return "the run is stopping"
	case !j.run.awake:
		return "no coordinator is working on the run: start one with 'portyard coordinator'"
	case record.State == protocol.JobPending && j.planning == planningDependencies:
		return planningDependencies
	case record.State == protocol.JobPending && j.planning != planningCache:
		return planningSource
	case c.stats.Paused != "":
		return "the fleet is paused: " + c.stats.Paused
	case record.State == protocol.JobQueued && j.gate != nil && j.gate.record.State != protocol.JobDone:
		return "waiting for its pass on QEMU"
	case now.Before(record.NotBefore) && len(record.Earlier) > 0:
		last := record.LastTry()
		return fmt.Sprintf("trying again at %s, after a fault on %s (%s)", record.NotBefore.UTC().Format("15:04:05 MST"), last.Node, last.Cause)
	}
	switch o := fleet.capacityLocked(j); {
	case o.usable == 0 && o.present == 0 && j.run.record.Attached:
		return "waiting for its node to start"
	case o.usable == 0:
		return o.whyNone
	case record.State == protocol.JobPending:
		return planningCache
	}
	return "waiting for a free slot on " + j.laneName().String()
}
