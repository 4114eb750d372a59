package coordinator

import (
	"cmp"
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/portyard/portyard/internal/base/wait"
	"github.com/portyard/portyard/protocol"
)

const (
	// offerWindow is how many offers a lane's queue holds. The rest of its jobs wait in the
	// coordinator, so that a cancelled run leaves little to drain.
	offerWindow   = 256
	auditInterval = 2 * time.Second
	restPerJob    = 5 * time.Microsecond
)

// lane holds the queued jobs of one platform and target, best first.
type lane struct {
	ready []*job
	// offers are the jobs named by the queue's messages. A claim may be given another job than its
	// offer's, so only their number must be right.
	offers map[string]bool
}

// rank orders jobs: a person's before a schedule's, the older request first, then those that the
// last deadline cut off, then the longest, so that a run does not end on one long build.
func rank(a, b *job) int {
	return cmp.Or(
		cmp.Compare(b.spec.Priority, a.spec.Priority),
		a.spec.AskedAt.Compare(b.spec.AskedAt),
		cmp.Compare(count(b.spec.CutOff), count(a.spec.CutOff)),
		cmp.Compare(b.spec.ExpectedSeconds, a.spec.ExpectedSeconds),
		cmp.Compare(a.record.Index, b.record.Index),
		cmp.Compare(a.record.Run, b.record.Run),
	)
}

func (c *Coordinator) enterLaneLocked(j *job) {
	l := c.lanes[j.laneName()]
	if l == nil {
		l = &lane{offers: map[string]bool{}}
		c.lanes[j.laneName()] = l
	}
	at, _ := slices.BinarySearchFunc(l.ready, j, rank)
	l.ready, j.lane = slices.Insert(l.ready, at, j), l
}

func (c *Coordinator) leaveLaneLocked(j *job) {
	l := j.lane
	if l == nil {
		return
	}
	j.lane = nil
	if at, _ := slices.BinarySearchFunc(l.ready, j, rank); at > len(l.ready)/2 {
		l.ready = slices.Delete(l.ready, at, at+1)
	} else {
		// Most jobs leave near the front, so only those before them are moved.
		copy(l.ready[1:], l.ready[:at])
		l.ready[0] = nil
		l.ready = l.ready[1:]
	}
}

func (c *Coordinator) requestOffers() {
	select {
	case c.offersDue <- struct{}{}:
	default:
	}
}

type offer struct {
	lane protocol.Lane
	job  string
}

// publishOffers keeps an offer in the queue for each job that a node could start.
func (c *Coordinator) publishOffers() {
	for audited := time.Now(); ; {
		select {
		case <-c.ctx.Done():
			return
		case <-c.offersDue:
		}
		if time.Since(audited) > auditInterval {
			c.auditLanes(c.ctx)
			audited = time.Now()
		}
		var group errgroup.Group
		group.SetLimit(concurrentWrites)
		c.mu.Lock()
		offers, passedOver := c.dueOffersLocked()
		c.mu.Unlock()
		for _, o := range offers {
			group.Go(func() error {
				err := c.store.Queue.Offer(c.ctx, o.lane, o.job)
				if err != nil {
					c.locked(func() { delete(c.lanes[o.lane].offers, o.job) })
				}
				return err
			})
		}
		if err := group.Wait(); err != nil {
			c.warn(err, "cannot offer jobs")
			wait.For(c.ctx, time.Second)
		}
		// A backlog that no node can take is searched to its end, which must not be done for every change.
		if passedOver > largeRun {
			wait.For(c.ctx, min(time.Duration(passedOver)*restPerJob, tendInterval))
		}
	}
}

// dueOffersLocked also counts the jobs that it found no node could start.
func (c *Coordinator) dueOffersLocked() (offers []offer, passedOver int) {
	now, fleet := c.now(), c.newCapacityCache()
	for name, l := range c.lanes {
		// Topping up in batches keeps a long backlog from being scanned at every claim.
		if len(l.offers) > offerWindow/2 {
			continue
		}
		var unoffered []string
		startable := 0
		for _, j := range l.ready {
			if !c.mayStartLocked(j, now) || !fleet.capacityLocked(j).worthOffering() {
				passedOver++
				continue
			}
			if !l.offers[j.record.ID] {
				unoffered = append(unoffered, j.record.ID)
			}
			if startable++; startable == offerWindow {
				break
			}
		}
		for _, id := range unoffered[:max(0, startable-len(l.offers))] {
			l.offers[id] = true
			offers = append(offers, offer{name, id})
		}
	}
	return offers, passedOver
}

// auditLanes forgets the offers that the queue no longer holds, so that they are made again.
func (c *Coordinator) auditLanes(ctx context.Context) {
	var waiting []protocol.Lane
	c.mu.Lock()
	for name, l := range c.lanes {
		if len(l.offers) > 0 && len(l.ready) > 0 {
			waiting = append(waiting, name)
		}
	}
	c.mu.Unlock()
	for _, name := range waiting {
		if depth, err := c.store.Queue.Depth(ctx, name); err == nil && depth == 0 {
			c.locked(func() { clear(c.lanes[name].offers) })
		}
	}
}
