package coordinator

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/portyard/portyard/coordinator/internal/recipes"
	"github.com/portyard/portyard/protocol"
)

// question waits for a node to say what it would build with.
type question struct {
	protocol.Question
	need need
	// node is who was asked. If it goes away, the next node to send a heartbeat is asked.
	node     string
	answered chan recipes.NodeAnswer
}

// checkCache asks one node of each kind about the environment, and ends the jobs for which nothing has changed.
func (c *Coordinator) checkCache(ctx context.Context, cacheCandidates []planned) error {
	type setting struct {
		need    need
		image   string
		refresh time.Time
	}
	groups := map[setting][]planned{}
	c.mu.Lock()
	slices.SortFunc(cacheCandidates, func(a, b planned) int { return rank(a.job, b.job) })
	for _, p := range cacheCandidates {
		p.job.planning = planningCache
		p.job.requireLocked(protocol.ToolchainFeatures(recipes.QueryFor(p.proofs).Toolchains))
		p.need.features = p.job.features
		key := setting{need: p.need, image: p.spec.Options.Image}
		// What an image holds does not depend on the size of the node.
		key.need.memoryMB, key.need.extensions = 0, ""
		if p.spec.Options.RefreshImage {
			key.refresh = p.spec.AskedAt
		}
		groups[key] = append(groups[key], p)
	}
	c.mu.Unlock()
	var asking errgroup.Group
	for key, jobs := range groups {
		asking.Go(func() error {
			var proofs []protocol.Proof
			for _, p := range jobs {
				proofs = append(proofs, p.proofs...)
			}
			query := recipes.QueryFor(proofs)
			query.Platform, query.Image, query.RefreshBefore = key.need.lane.Platform, key.image, key.refresh
			today, err := c.ask(ctx, key.need, query)
			if err != nil {
				return err
			}
			var writes errgroup.Group
			writes.SetLimit(concurrentWrites)
			for _, p := range jobs {
				writes.Go(func() error { return c.reuseOrEnqueue(ctx, p, today) })
			}
			return writes.Wait()
		})
	}
	return asking.Wait()
}

func (c *Coordinator) reuseOrEnqueue(ctx context.Context, p planned, today recipes.NodeAnswer) error {
	verdict, err := c.cache.Reuse(ctx, p.proofs, today, p.spec.Options.Package || p.spec.DependedOn)
	if err != nil {
		c.release(p)
		return err
	} else if verdict == nil {
		return c.enqueue(ctx, p)
	}
	verdict.Source = p.record.Source
	return c.decide(ctx, p, *verdict)
}

// ask waits until a node that meets a need has answered.
func (c *Coordinator) ask(ctx context.Context, wanted need, query protocol.EnvironmentQuery) (recipes.NodeAnswer, error) {
	q := &question{Question: protocol.Question{ID: rand.Text(), Query: query}, need: wanted, answered: make(chan recipes.NodeAnswer, 1)}
	asked := withLock(c, func() string {
		c.questions[q.ID] = q
		for name, n := range c.nodes {
			// The least busy node answers soonest, and the name settles a tie the same way each night.
			if c.fitsLocked(n, wanted) && (q.node == "" || cmp.Or(len(c.held[name])-len(c.held[q.node]), cmp.Compare(name, q.node)) < 0) {
				q.node = name
			}
		}
		return q.node
	})
	defer c.locked(func() { delete(c.questions, q.ID) })
	if asked != "" {
		c.conn.Wake(asked)
	}
	select {
	case answer := <-q.answered:
		if answer.Error != "" {
			c.log.Info("cached results cannot be checked, so they are built again", "node", answer.Node.Name, "error", answer.Error)
		}
		return answer, nil
	case <-ctx.Done():
		return recipes.NodeAnswer{}, ctx.Err()
	}
}

// questionsForLocked returns the open questions that are the node's to answer.
func (c *Coordinator) questionsForLocked(n *node) []protocol.Question {
	var questions []protocol.Question
	for _, q := range c.questions {
		if asked := c.nodes[q.node]; (asked == nil || !c.fitsLocked(asked, q.need)) && c.fitsLocked(n, q.need) {
			q.node = n.record.Name
		}
		if q.node == n.record.Name {
			questions = append(questions, q.Question)
		}
	}
	return questions
}

func (c *Coordinator) answer(_ context.Context, name string, answer protocol.Answer) (nothing, error) {
	c.locked(func() {
		if q, n := c.questions[answer.ID], c.nodes[name]; q != nil && n != nil && q.node == name {
			delete(c.questions, answer.ID)
			q.answered <- recipes.NodeAnswer{Answer: answer, Node: n.record.NodeInfo}
		}
	})
	return nothing{}, nil
}
