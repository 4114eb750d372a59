package coordinator

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/portyard/portyard/protocol"
)

// Everything here runs under Coordinator.mu.

// need is what a job asks of a node. Jobs with the same need have the same outlook.
type need struct {
	lane protocol.Lane
	// run is set for an attached run, which has nodes of its own.
	run        string
	node       string
	core       string
	memoryMB   int
	extensions string
	health     bool
}

func needOf(j *job) need {
	n := need{
		lane:       j.laneName(),
		node:       j.spec.Options.Node,
		core:       j.spec.Options.Core,
		memoryMB:   max(j.spec.Package.Requires.MemoryMB, j.record.MinMemoryMB),
		extensions: strings.ToLower(strings.Join(j.spec.Package.Requires.Extensions, ",")),
		health:     j.run.record.Health,
	}
	if j.run.record.Attached {
		n.run = j.record.Run
	}
	return n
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
	if len(wants) == 0 {
		return n.lane.String()
	}
	return n.lane.String() + " with " + strings.Join(wants, " and ")
}

// usable reports whether a node may be given work of this need now.
func (c *Coordinator) usable(n *node, wanted need) bool {
	state := c.nodeState(n)
	return state == protocol.NodeReady || (wanted.health && (state == protocol.NodeProbation || state == protocol.NodeQuarantined))
}

func (c *Coordinator) fits(n *node, wanted need) bool {
	return wanted.servedBy(&n.record.NodeInfo) && wanted.suits(&n.record.NodeInfo) && c.usable(n, wanted)
}

// mayStart reports whether anything but the lack of a node holds a queued job back.
func (c *Coordinator) mayStart(j *job, now time.Time) bool {
	return j.run.awake && j.run.record.Stop == "" && c.stats.Paused == "" && !now.Before(j.record.NotBefore) &&
		(j.gate == nil || (j.gate.record.State == protocol.JobDone && opensGate(j.gate.record)))
}

// troubled jobs have met faults, and so are choosier than their need says.
func troubled(j *job) bool { return j.record.Faults+j.record.Losses > 0 }

// shuns reports whether a job should wait for another node than one that fits it.
func (c *Coordinator) shuns(j *job, n *node) bool {
	if !troubled(j) {
		return false
	}
	// Jobs that died together are kept apart, so that only the guilty one dies again.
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
		if c.fits(other, wanted) && !faultedOn(j.record, name) {
			return true
		}
	}
	return false
}

// outlook counts the nodes that could take a job; each of the first four counts narrows the one before.
type outlook struct {
	present, suited, usable, free int
	// rivals pull from the same lane, but cannot have the job.
	rivals int
	// lack says why no node is usable.
	lack string
}

// worthOffering keeps an offer from going round among idle nodes that cannot use it.
func (o outlook) worthOffering() bool { return o.free > 0 || (o.usable > 0 && o.rivals == 0) }

// survey remembers outlooks for as long as the mutex is held.
type survey struct {
	c     *Coordinator
	known map[need]outlook
}

func (c *Coordinator) survey() *survey { return &survey{c: c} }

func (s *survey) outlook(j *job) outlook {
	wanted := needOf(j)
	if troubled(j) {
		return s.c.outlookOf(j, wanted)
	}
	o, found := s.known[wanted]
	if !found {
		if s.known == nil {
			s.known = map[need]outlook{}
		}
		o = s.c.outlookOf(j, wanted)
		s.known[wanted] = o
	}
	return o
}

func (c *Coordinator) outlookOf(j *job, wanted need) outlook {
	var o outlook
	var unusable *node
	for name, n := range c.nodes {
		info := &n.record.NodeInfo
		served := wanted.servedBy(info)
		suited := served && wanted.suits(info)
		if suited && c.usable(n, wanted) && !c.shuns(j, n) {
			o.present, o.suited, o.usable = o.present+1, o.suited+1, o.usable+1
			if len(c.held[name]) < info.Slots {
				o.free++
			}
			continue
		}
		if suited && (unusable == nil || name < unusable.record.Name) {
			unusable = n
		}
		if !c.online(n) {
			continue
		}
		if served {
			o.present++
		}
		if suited {
			o.suited++
		}
		if info.Target == wanted.lane.Target && c.nodeState(n) == protocol.NodeReady {
			o.rivals++
		}
	}
	switch {
	case o.usable > 0:
	case unusable == nil:
		o.lack = "no node for " + wanted.String()
	case c.usable(unusable, wanted):
		o.lack = "waiting for a node that holds no other suspect job"
	default:
		o.lack = fmt.Sprintf("no node for %s: %s is %s", wanted, unusable.record.Name, describeState(c.nodeState(unusable)))
	}
	return o
}

func describeState(state protocol.NodeState) string {
	if state == protocol.NodeProbation {
		return "waiting for its health job"
	}
	return string(state)
}

// whyWaiting explains a pending or queued job.
func (c *Coordinator) whyWaiting(j *job, fleet *survey, now time.Time) string {
	record := &j.record
	switch {
	case j.run.record.Stop != "":
		return "the run is stopping"
	case !j.run.awake:
		return "no coordinator is working on the run: start one with 'portyard coordinator'"
	case record.State == protocol.JobPending && j.planning != planningCache:
		return planningSource
	case c.stats.Paused != "":
		return "the fleet is paused: " + c.stats.Paused
	case record.State == protocol.JobQueued && j.gate != nil && j.gate.record.State != protocol.JobDone:
		return "waiting for its pass on QEMU"
	case now.Before(record.NotBefore) && len(record.Earlier) > 0:
		last := record.Earlier[len(record.Earlier)-1]
		return fmt.Sprintf("trying again at %s, after a fault on %s (%s)", record.NotBefore.UTC().Format("15:04:05 MST"), last.Node, last.Cause)
	}
	switch o := fleet.outlook(j); {
	case o.usable == 0 && o.present == 0 && j.run.record.Attached:
		return "waiting for its node to start"
	case o.usable == 0:
		return o.lack
	case record.State == protocol.JobPending:
		return planningCache
	}
	return "waiting for a free slot on " + j.laneName().String()
}
