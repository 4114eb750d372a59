package coordinator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/portyard/portyard/jetstream"
	"github.com/portyard/portyard/protocol"
)

const (
	// firstQuarantine doubles, up to sixteen times, each time the node's next job fails too.
	firstQuarantine = 15 * time.Minute
	// attachPatience is how long an attached run's nodes may take to announce themselves.
	attachPatience = 15 * time.Second
)

// node is a node that has been heard from, now or before a restart. It is under Coordinator.mu.
type node struct {
	claiming sync.Mutex

	record protocol.Node
	boot   string
	// retired are the boots that a newer process has replaced.
	retired []string
	heard   time.Time
	savedAt time.Time
	// stopping and left are the node's own word.
	stopping bool
	left     bool
}

func (c *Coordinator) loadNodes(ctx context.Context) error {
	return c.nodeRecords.Each(ctx, ">", func(stored jetstream.Record) error {
		n := &node{}
		c.nodes[stored.Key] = n
		return stored.Decode(&n.record)
	})
}

// saveNode stores a node of the fleet. Those of an attached run come and go with their command.
func (c *Coordinator) saveNode(ctx context.Context, name string) error {
	c.nodeWrite.Lock()
	defer c.nodeWrite.Unlock()
	var record protocol.Node
	c.locked(func() {
		if n := c.nodes[name]; n != nil {
			record, n.savedAt = n.record, time.Now()
		}
	})
	if record.Name == "" || record.Run != "" {
		return nil
	}
	return c.nodeRecords.Put(ctx, name, record)
}

func (c *Coordinator) nodeNamed(name string) *node {
	if c.nodes[name] == nil {
		c.nodes[name] = &node{record: protocol.Node{Version: protocol.Version, NodeInfo: protocol.NodeInfo{Name: name}}}
	}
	return c.nodes[name]
}

func (c *Coordinator) online(n *node) bool {
	return n != nil && !n.left && !n.heard.IsZero() && time.Since(n.heard) < c.config.Lease
}

func (c *Coordinator) nodeState(n *node) protocol.NodeState {
	switch {
	case !c.online(n) || n.record.Trouble != "":
		return protocol.NodeAbsent
	case n.record.Drained || n.stopping:
		return protocol.NodeDraining
	case n.record.Probation:
		return protocol.NodeProbation
	case !n.record.QuarantinedUntil.IsZero() && time.Now().Before(n.record.QuarantinedUntil):
		return protocol.NodeQuarantined
	}
	return protocol.NodeReady
}

// interrupted reports whether an attached run has lost its nodes.
func (c *Coordinator) interrupted(r *run) bool {
	if !r.record.Attached || r.record.Ended() || (!r.askedAt.IsZero() && time.Since(r.askedAt) < attachPatience) {
		return false
	}
	for _, n := range c.nodes {
		if n.record.Run == r.record.ID && c.online(n) {
			return false
		}
	}
	return true
}

func (c *Coordinator) forgetDepartedNodes() {
	maps.DeleteFunc(c.nodes, func(name string, n *node) bool {
		return n.record.Run != "" && !c.online(n) && len(c.held[name]) == 0
	})
}

// coreKinds lists the cores of the boards that could work now.
func (c *Coordinator) coreKinds() []string {
	kinds := map[string]bool{}
	for _, n := range c.nodes {
		if n.record.Core != "" && n.record.Run == "" && c.nodeState(n) == protocol.NodeReady {
			kinds[n.record.Core] = true
		}
	}
	return slices.Sorted(maps.Keys(kinds))
}

func (c *Coordinator) listNodes(context.Context, nothing) ([]protocol.Node, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.forgetDepartedNodes()
	nodes := make([]protocol.Node, 0, len(c.nodes))
	for _, name := range slices.Sorted(maps.Keys(c.nodes)) {
		nodes = append(nodes, c.nodeView(c.nodes[name]))
	}
	return nodes, nil
}

func (c *Coordinator) nodeView(n *node) protocol.Node {
	view := n.record
	switch view.State = c.nodeState(n); {
	case view.LastContact.IsZero():
		view.Reason = "it has never connected"
	case view.State == protocol.NodeAbsent && c.online(n):
		view.Reason = view.Trouble
	case view.State == protocol.NodeAbsent && n.left:
		view.Reason = "it was stopped"
	case view.State == protocol.NodeAbsent:
		view.Reason = "it does not answer"
	case view.State == protocol.NodeDraining && n.stopping:
		view.Reason = "it is stopping"
	case view.State == protocol.NodeDraining:
		view.Reason = "an operator drained it"
	case view.State == protocol.NodeProbation:
		view.Reason = "it has not passed its health job"
	case view.State == protocol.NodeQuarantined:
		view.Reason = fmt.Sprintf("%d faults in a row, the last: %s", view.Streak, view.LastFault)
	}
	for j := range c.held[view.Name] {
		view.Jobs = append(view.Jobs, j.record.ID)
	}
	slices.Sort(view.Jobs)
	return view
}

type drainRequest struct {
	Node    string `json:"node"`
	Drained bool   `json:"drained"`
}

func (c *Coordinator) drain(ctx context.Context, request drainRequest) (nothing, error) {
	found := false
	c.locked(func() {
		n := c.nodes[request.Node]
		if found = n != nil; !found {
			return
		}
		if n.record.Drained = request.Drained; !request.Drained {
			forgive(n)
		}
	})
	if !found {
		return nothing{}, jetstream.Errorf(ErrNotFound, "there is no node %q: 'portyard nodes' lists them", request.Node)
	}
	c.conn.Wake(request.Node)
	return nothing{}, c.saveNode(ctx, request.Node)
}

func forgive(n *node) {
	n.record.Streak, n.record.LastFault, n.record.QuarantinedUntil = 0, "", time.Time{}
}

func (c *Coordinator) enrol(ctx context.Context, name string) (nothing, error) {
	if err := protocol.CheckName("node", name); err != nil {
		return nothing{}, err
	}
	c.locked(func() { c.nodeNamed(name).record.Probation = true })
	return nothing{}, c.saveNode(ctx, name)
}

func (c *Coordinator) removeNode(ctx context.Context, name string) (nothing, error) {
	if err := protocol.CheckName("node", name); err != nil {
		return nothing{}, err
	}
	c.nodeWrite.Lock()
	defer c.nodeWrite.Unlock()
	c.locked(func() {
		delete(c.nodes, name)
		for j := range c.held[name] {
			j.expires = time.Time{}
		}
	})
	return nothing{}, c.nodeRecords.Delete(ctx, name)
}

// judgeNode keeps the streak of faults that leads to quarantine. A package's failure counts only
// where the same thing has passed before, and the same job counts once.
func (c *Coordinator) judgeNode(ctx context.Context, j *job, before protocol.JobRecord, verdict protocol.Attempt, passedBefore bool) {
	changed := false
	c.locked(func() {
		n := c.nodes[before.Node]
		if n == nil || n.record.Run != "" {
			return
		}
		blame := verdict.Cause.Blame()
		switch {
		case verdict.Status == protocol.StatusPass:
			cleared := n.record.Probation && j.run.record.Health
			changed = cleared || n.record.Streak > 0
			n.record.Probation = n.record.Probation && !cleared
			forgive(n)
		case faultedOn(before, before.Node) || verdict.Cause == protocol.CauseLLMUnavailable:
		case verdict.Cause == protocol.CauseImage && len(n.record.Platforms) > 1 && n.record.Streak == 0 && !c.othersServe(j, n):
			// One platform's image may be out of everyone's reach, and the node still good for the others.
		case blame == protocol.BlameInfrastructure || (blame != protocol.BlameNobody && passedBefore):
			changed = true
			c.noteFault(n, cmp.Or(verdict.Message, string(verdict.Cause)))
		}
	})
	if changed {
		c.conn.Wake(before.Node)
		c.warn(c.saveNode(ctx, before.Node), "cannot save a node", "node", before.Node)
	}
}

func (c *Coordinator) othersServe(j *job, n *node) bool {
	return c.anyFits(needOf(j), func(other *node) bool { return other != n })
}

func (c *Coordinator) noteFault(n *node, fault string) {
	n.record.Streak++
	n.record.LastFault = fault
	if over := n.record.Streak - c.config.QuarantineAfter; over >= 0 && time.Now().After(n.record.QuarantinedUntil) {
		n.record.QuarantinedUntil = time.Now().UTC().Add(firstQuarantine << min(over, 4))
		c.log.Warn("node quarantined", "node", n.record.Name, "until", n.record.QuarantinedUntil, "fault", fault)
	}
}

func checkNodeInfo(info protocol.NodeInfo) error {
	_, err := canonicalTarget(info.Target)
	for _, name := range info.Platforms {
		if canonical, lookupErr := canonicalPlatform(name); lookupErr != nil || canonical != name {
			err = errors.Join(err, fmt.Errorf("this coordinator has no platform %.64q", name))
		}
	}
	if info.Slots < 1 || len(info.Platforms) == 0 {
		err = errors.Join(err, errors.New("a node needs a slot and a platform"))
	}
	return err
}
