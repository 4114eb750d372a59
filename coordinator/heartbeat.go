package coordinator

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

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
	beat.Info = tidied(name, beat.Info)
	for _, platform := range beat.Info.Platforms {
		if err := c.store.Queue.Open(ctx, protocol.Lane{Platform: platform, Target: beat.Info.Target}); err != nil {
			return orders, err
		}
	}
	save := false
	c.locked(func() {
		n := c.nodeNamed(name)
		if slices.Contains(n.retired, beat.Boot) {
			err = jetstream.Errorf(jetstream.ErrStale, "another process has joined as node %s: give each node a name of its own", name)
			return
		}
		if beat.Info.Run != "" && n.record.Run == "" && c.online(n) {
			err = fmt.Errorf("%s is at work for this home's fleet: send the run there, with --server", name)
			return
		}
		save = n.boot != beat.Boot || beat.Leaving || time.Since(n.savedAt) > contactSaveInterval
		c.hear(n, beat)
		orders = c.ordersFor(n, beat)
	})
	if save {
		c.warn(c.saveNode(ctx, name), "cannot save a node", "node", name)
	}
	return orders, err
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

// tidied bounds what a node says of itself.
func tidied(name string, info protocol.NodeInfo) protocol.NodeInfo {
	info.Name = name
	info.Core, info.Release = shorten(info.Core, maxWordBytes), shorten(info.Release, maxWordBytes)
	info.ISA, info.Model = shorten(info.ISA, 2*maxMessageBytes), shorten(info.Model, maxMessageBytes)
	info.Platforms = slices.Compact(slices.Sorted(slices.Values(info.Platforms)))
	info.Extensions = info.Extensions[:min(len(info.Extensions), maxExtensions)]
	for i, extension := range info.Extensions {
		info.Extensions[i] = strings.ToLower(shorten(extension, maxWordBytes))
	}
	return info
}

func (c *Coordinator) hear(n *node, beat protocol.Heartbeat) {
	name, now := beat.Info.Name, time.Now()
	arrived := n.boot != beat.Boot || !c.online(n)
	if n.boot != beat.Boot && n.boot != "" {
		n.retired = append(n.retired[max(0, len(n.retired)+1-maxRetiredBoots):], n.boot)
	}
	n.boot, n.heard, n.stopping, n.left = beat.Boot, now, beat.Draining, beat.Leaving
	n.record.NodeInfo, n.record.Vitals, n.record.LastContact = beat.Info, beat.Vitals, now.UTC()
	n.record.Trouble = shorten(n.record.Trouble, maxMessageBytes)
	for j := range c.held[name] {
		// A process that has gone will not renew its leases, so nobody need wait for them.
		if j.record.Boot != beat.Boot || beat.Leaving {
			j.expires = time.Time{}
		}
	}
	switch r := c.active[beat.Info.Run]; {
	case r != nil && beat.Leaving:
		r.askedAt = time.Time{}
		r.tick()
	case r != nil && arrived:
		c.wake(r)
	}
	if arrived && !beat.Leaving {
		c.log.Info("node joined", "node", name, "target", beat.Info.Target, "slots", beat.Info.Slots)
		c.askToFeed()
	}
}

func (c *Coordinator) ordersFor(n *node, beat protocol.Heartbeat) protocol.Orders {
	state := c.nodeState(n)
	orders := protocol.Orders{
		Interval:  min(c.config.Lease/4, maxHeartbeatInterval),
		Idle:      state != protocol.NodeReady && !c.healthJobWaitsFor(n),
		Questions: c.questionsFor(n),
	}
	for _, held := range beat.Held {
		j := c.activeJob(held.Job)
		if j == nil || !holds(j.record, n.record.Name, held.Fence) || j.record.Boot != beat.Boot {
			orders.Lost = append(orders.Lost, held.Lease)
			continue
		}
		if !beat.Leaving {
			j.expires = time.Now().Add(c.config.Lease)
		}
		if phase := shorten(held.Phase, maxWordBytes); phase != j.phase {
			j.phase = phase
			j.touch()
		}
		if j.run.record.Stop != "" {
			orders.Stop = append(orders.Stop, held.Lease)
		}
	}
	return orders
}

func (c *Coordinator) healthJobWaitsFor(n *node) bool {
	for _, r := range c.active {
		if r.record.Health && r.record.Options.Node == n.record.Name {
			return c.usable(n, need{health: true})
		}
	}
	return false
}
