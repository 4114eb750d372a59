package coordinator

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/portyard/portyard/coordinator/internal/kv"
	"github.com/portyard/portyard/jetstream"
	"github.com/portyard/portyard/protocol"
)

const (
	maxHeartbeatInterval = 10 * time.Second
	// contactSaveInterval is how stale a node's last contact may be after a restart.
	contactSaveInterval = 5 * time.Minute
	maxRetiredBoots     = 8
	maxExtensions       = 256
)

// heartbeat renews a node's leases. They live in memory, on the coordinator's clock alone.
func (c *Coordinator) heartbeat(ctx context.Context, name string, beat protocol.Heartbeat) (orders protocol.Orders, err error) {
	if err := checkNodeInfo(beat.Info); err != nil {
		return orders, err
	}
	beat.Info = boundedNodeInfo(name, beat.Info)
	for _, platform := range beat.Info.Platforms {
		if err := c.store.Queue.Open(ctx, protocol.Lane{Platform: platform, Target: beat.Info.Target}); err != nil {
			return orders, err
		}
	}
	orders, save, err := c.acceptHeartbeat(name, beat)
	if save {
		c.warn(c.saveNode(ctx, name), "cannot save a node", "node", name)
	}
	return orders, err
}

// acceptHeartbeat also reports whether the node's stored record is out of date.
func (c *Coordinator) acceptHeartbeat(name string, beat protocol.Heartbeat) (orders protocol.Orders, save bool, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	n := c.nodeNamedLocked(name)
	if slices.Contains(n.retired, beat.Boot) {
		return orders, false, jetstream.Errorf(jetstream.ErrStale, "another process has joined as node %s: give each node a name of its own", name)
	}
	if beat.Info.Run != "" && n.record.Run == "" && c.onlineLocked(n) {
		return orders, false, fmt.Errorf("%s is at work for this home's fleet: send the run there, with --server", name)
	}
	save = n.boot != beat.Boot || beat.Leaving || c.now().Sub(n.savedAt) > contactSaveInterval
	c.recordHeartbeatLocked(n, beat)
	return c.ordersForLocked(n, beat), save, nil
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

// boundedNodeInfo bounds what a node says of itself.
func boundedNodeInfo(name string, info protocol.NodeInfo) protocol.NodeInfo {
	info.Name = name
	info.Core, info.Release = kv.Shorten(info.Core, maxWordBytes), kv.Shorten(info.Release, maxWordBytes)
	info.ISA, info.Model = kv.Shorten(info.ISA, 2*kv.MaxText), kv.Shorten(info.Model, kv.MaxText)
	info.Platforms = slices.Compact(slices.Sorted(slices.Values(info.Platforms)))
	info.Extensions = info.Extensions[:min(len(info.Extensions), maxExtensions)]
	for i, extension := range info.Extensions {
		info.Extensions[i] = strings.ToLower(kv.Shorten(extension, maxWordBytes))
	}
	return info
}

func (c *Coordinator) recordHeartbeatLocked(n *node, beat protocol.Heartbeat) {
	name, now := beat.Info.Name, c.now()
	arrived := n.boot != beat.Boot || !c.onlineLocked(n)
	if n.boot != beat.Boot && n.boot != "" {
		n.retired = append(n.retired[max(0, len(n.retired)+1-maxRetiredBoots):], n.boot)
	}
	n.boot, n.heard, n.stopping, n.left = beat.Boot, now, beat.Draining, beat.Leaving
	n.record.NodeInfo, n.record.Vitals, n.record.LastContact = beat.Info, beat.Vitals, now.UTC()
	n.record.Trouble = kv.Shorten(n.record.Trouble, kv.MaxText)
	for j := range c.held[name] {
		// A process that has gone will not renew its leases, so they expire at once.
		if j.record.Boot != beat.Boot || beat.Leaving {
			j.expires = time.Time{}
		}
	}
	switch r := c.active[beat.Info.Run]; {
	case r != nil && beat.Leaving:
		r.askedAt = time.Time{}
		r.tickLocked()
	case r != nil && arrived:
		c.wakeLocked(r)
	}
	if arrived && !beat.Leaving {
		c.log.Info("node joined", "node", name, "target", beat.Info.Target, "slots", beat.Info.Slots)
		c.requestOffers()
	}
}

func (c *Coordinator) ordersForLocked(n *node, beat protocol.Heartbeat) protocol.Orders {
	state := c.nodeStateLocked(n)
	orders := protocol.Orders{
		Interval:  min(c.config.Lease/4, maxHeartbeatInterval),
		Idle:      state != protocol.NodeReady && !c.healthJobWaitsForLocked(n),
		Questions: c.questionsForLocked(n),
	}
	for _, held := range beat.Held {
		j := c.activeJobLocked(held.Job)
		if j == nil || !holds(j.record, n.record.Name, held.Fence) || j.record.Boot != beat.Boot {
			orders.Lost = append(orders.Lost, held.Lease)
			continue
		}
		if !beat.Leaving {
			j.expires = c.now().Add(c.config.Lease)
		}
		if phase := kv.Shorten(held.Phase, maxWordBytes); phase != j.phase {
			j.phase = phase
			j.touchLocked()
		}
		if j.run.record.Stop != "" {
			orders.Stop = append(orders.Stop, held.Lease)
		}
	}
	return orders
}

func (c *Coordinator) healthJobWaitsForLocked(n *node) bool {
	for _, r := range c.active {
		if r.record.Health && r.record.Options.Node == n.record.Name {
			return c.usableLocked(n, need{health: true})
		}
	}
	return false
}
