package coordinator

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/portyard/portyard/jetstream"
	"github.com/portyard/portyard/protocol"
)

// attachPatience is how long an attached run's nodes may take to announce themselves.
const attachPatience = 15 * time.Second

// node is a node that has been heard from, now or before a restart. It is under Coordinator.mu.
type node struct {
	claiming sync.Mutex

	record protocol.Node
	boot   string
	// retired are the boots that a newer process has replaced.
	retired []string
	heard   time.Time
	savedAt time.Time
	// stopping and left are what its last heartbeat said.
	stopping bool
	left     bool
	// passed holds the platforms on which it has passed a job since the coordinator started.
	passed []protocol.Platform
}

// saveNode stores a node of the fleet. Those of an attached run come and go with their command.
func (c *Coordinator) saveNode(ctx context.Context, name string) error {
	c.nodeWrite.Lock()
	defer c.nodeWrite.Unlock()
	var record protocol.Node
	c.mu.Lock()
	if n := c.nodes[name]; n != nil {
		record, n.savedAt = n.record, c.now()
	}
	c.mu.Unlock()
	if record.Name == "" || record.Run != "" {
		return nil
	}
	return c.nodeRecords.Put(ctx, name, record)
}

func (c *Coordinator) nodeNamedLocked(name string) *node {
	if c.nodes[name] == nil {
		c.nodes[name] = &node{record: protocol.Node{Version: protocol.Version, NodeInfo: protocol.NodeInfo{Name: name}}}
	}
	return c.nodes[name]
}

func (c *Coordinator) onlineLocked(n *node) bool {
	return n != nil && !n.left && !n.heard.IsZero() && c.now().Sub(n.heard) < c.config.Lease
}

func (c *Coordinator) nodeStateLocked(n *node) protocol.NodeState {
	switch {
	case !c.onlineLocked(n) || n.record.Trouble != "":
		return protocol.NodeAbsent
	case n.record.Drained || n.stopping:
		return protocol.NodeDraining
	case n.record.Probation:
		return protocol.NodeProbation
	case !n.record.QuarantinedUntil.IsZero() && c.now().Before(n.record.QuarantinedUntil):
		return protocol.NodeQuarantined
	}
	return protocol.NodeReady
}

// interruptedLocked reports whether an attached run has lost its nodes.
func (c *Coordinator) interruptedLocked(r *run) bool {
	if !r.record.Attached || r.record.Ended() || (!r.askedAt.IsZero() && c.now().Sub(r.askedAt) < attachPatience) {
		return false
	}
	for _, n := range c.nodes {
		if n.record.Run == r.record.ID && c.onlineLocked(n) {
			return false
		}
	}
	return true
}

func (c *Coordinator) forgetDepartedNodesLocked() {
	maps.DeleteFunc(c.nodes, func(name string, n *node) bool {
		return n.record.Run != "" && !c.onlineLocked(n) && len(c.held[name]) == 0
	})
}

// coreKindsLocked lists the cores of the boards that could work now.
func (c *Coordinator) coreKindsLocked() []string {
	kinds := map[string]bool{}
	for _, n := range c.nodes {
		if n.record.Core != "" && n.record.Run == "" && c.nodeStateLocked(n) == protocol.NodeReady {
			kinds[n.record.Core] = true
		}
	}
	return slices.Sorted(maps.Keys(kinds))
}

func (c *Coordinator) listNodes(context.Context) ([]protocol.Node, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.forgetDepartedNodesLocked()
	nodes := make([]protocol.Node, 0, len(c.nodes))
	for _, name := range slices.Sorted(maps.Keys(c.nodes)) {
		nodes = append(nodes, c.nodeViewLocked(c.nodes[name]))
	}
	return nodes, nil
}

func (c *Coordinator) nodeViewLocked(n *node) protocol.Node {
	view := n.record
	switch view.State = c.nodeStateLocked(n); {
	case view.LastContact.IsZero():
		view.Reason = "it has never connected"
	case view.State == protocol.NodeAbsent && c.onlineLocked(n):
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

func (c *Coordinator) drain(ctx context.Context, request drainRequest) error {
	n := withLock(c, func() *node { return c.nodes[request.Node] })
	if n == nil {
		return jetstream.Errorf(ErrNotFound, "there is no node %q: 'portyard nodes' lists them", request.Node)
	}
	c.locked(func() {
		if n.record.Drained = request.Drained; !request.Drained {
			clearFaultsLocked(n)
		}
	})
	c.conn.Wake(request.Node)
	return c.saveNode(ctx, request.Node)
}

func (c *Coordinator) enrol(ctx context.Context, name string) error {
	if err := protocol.CheckName("node", name); err != nil {
		return err
	}
	c.locked(func() { c.nodeNamedLocked(name).record.Probation = true })
	return c.saveNode(ctx, name)
}

func (c *Coordinator) removeNode(ctx context.Context, name string) error {
	if err := protocol.CheckName("node", name); err != nil {
		return err
	}
	c.nodeWrite.Lock()
	defer c.nodeWrite.Unlock()
	c.locked(func() {
		delete(c.nodes, name)
		for j := range c.held[name] {
			j.expires = time.Time{}
		}
	})
	return c.nodeRecords.Delete(ctx, name)
}
