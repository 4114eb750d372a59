package coordinator

import (
	"context"
	"crypto/rand"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/portyard/portyard/protocol"
)

// baseLayer is the layer of an Environment that is no toolchain.
const baseLayer = "base"

// question waits for a node to say what it would build with.
type question struct {
	protocol.Question
	need need
	// node is who was asked. If it goes away, the next to be heard from is.
	node     string
	answered chan testimony
}

// testimony is an answer and who gave it.
type testimony struct {
	protocol.Answer
	node protocol.NodeInfo
}

// checkCache asks one node of each kind about the environment, and ends the jobs for which nothing has changed.
func (c *Coordinator) checkCache(ctx context.Context, hopeful []planned) error {
	type setting struct {
		need    need
		image   string
		refresh time.Time
	}
	groups := map[setting][]planned{}
	c.locked(func() {
		slices.SortFunc(hopeful, func(a, b planned) int { return rank(a.job, b.job) })
		for _, p := range hopeful {
			p.job.planning = planningCache
			key := setting{need: p.need, image: p.spec.Options.Image}
			// What an image holds does not depend on the size of the node.
			key.need.memoryMB, key.need.extensions = 0, ""
			if p.spec.Options.RefreshImage {
				key.refresh = p.spec.AskedAt
			}
			groups[key] = append(groups[key], p)
		}
	})
	var asking errgroup.Group
	for key, jobs := range groups {
		asking.Go(func() error {
			query := queryFor(jobs)
			query.Platform, query.Image, query.RefreshBefore = key.need.lane.Platform, key.image, key.refresh
			today, err := c.ask(ctx, key.need, query)
			if err != nil {
				return err
			}
			var writes errgroup.Group
			writes.SetLimit(concurrentWrites)
			for _, p := range jobs {
				writes.Go(func() error { return c.standInOrQueue(ctx, p, today) })
			}
			return writes.Wait()
		})
	}
	return asking.Wait()
}

func queryFor(jobs []planned) protocol.EnvironmentQuery {
	toolchains, packages := map[protocol.Toolchain]bool{}, map[string]bool{}
	for _, p := range jobs {
		for _, proof := range p.proofs {
			for layer := range proof.Environment.Layers {
				toolchains[protocol.Toolchain(layer)] = true
			}
			for name := range proof.Environment.Packages {
				packages[name] = true
			}
		}
	}
	delete(toolchains, baseLayer)
	return protocol.EnvironmentQuery{Version: protocol.Version, Toolchains: slices.Sorted(maps.Keys(toolchains)), Packages: slices.Sorted(maps.Keys(packages))}
}

func (c *Coordinator) standInOrQueue(ctx context.Context, p planned, today testimony) error {
	for _, proof := range p.proofs {
		if !stillHolds(proof, today) {
			continue
		}
		verdict, whole, err := c.standIn(ctx, p, proof)
		if err != nil {
			return err
		}
		if whole {
			return c.decide(ctx, p, verdict)
		}
	}
	return c.enqueue(ctx, p)
}

func stillHolds(proof protocol.Proof, today testimony) bool {
	within := func(then, now map[string]string) bool {
		for name, version := range then {
			if now[name] != version {
				return false
			}
		}
		return true
	}
	if today.Error != "" || (proof.Attempt.EmulatedBoard && !today.node.EmulatedBoard) {
		return false
	}
	if proof.Attempt.Status != protocol.StatusPass && proof.Model != today.node.Model {
		return false
	}
	return within(proof.Environment.Layers, today.Environment.Layers) && within(proof.Environment.Packages, today.Environment.Packages)
}

// standIn makes a verdict of a proof, and reports whether the objects that the job needs are still stored.
func (c *Coordinator) standIn(ctx context.Context, p planned, proof protocol.Proof) (protocol.Attempt, bool, error) {
	verdict := proof.Attempt
	verdict.Source, verdict.From = p.record.Source, proof.Job
	verdict.Cached = verdict.Status == protocol.StatusPass
	verdict.Carried = !verdict.Cached
	verdict.StartedAt, verdict.DurationSeconds, verdict.Attempts, verdict.Usage = time.Time{}, 0, 0, protocol.Usage{}
	if stored, err := c.store.Objects.Has(ctx, *verdict.Result); !stored {
		return verdict, false, err
	}
	verdict.Objects = map[string]protocol.Object{}
	for kind, object := range proof.Attempt.Objects {
		stored, err := c.store.Objects.Has(ctx, object)
		if err != nil {
			return verdict, false, err
		}
		if stored {
			verdict.Objects[kind] = object
		}
	}
	_, hasOutputs := verdict.Objects[protocol.ObjectOutputs]
	return verdict, hasOutputs || verdict.Carried || !p.spec.Options.Package, nil
}

// ask waits until a node that meets a need has answered.
func (c *Coordinator) ask(ctx context.Context, wanted need, query protocol.EnvironmentQuery) (testimony, error) {
	q := &question{Question: protocol.Question{ID: rand.Text(), Query: query}, need: wanted, answered: make(chan testimony, 1)}
	var asked string
	c.locked(func() {
		c.questions[q.ID] = q
		for name, n := range c.nodes {
			// The least busy node answers soonest, and the name settles a tie the same way each night.
			if c.fits(n, wanted) && (asked == "" || len(c.held[name]) < len(c.held[asked]) || (len(c.held[name]) == len(c.held[asked]) && name < asked)) {
				asked = name
			}
		}
		q.node = asked
	})
	defer c.locked(func() { delete(c.questions, q.ID) })
	if asked != "" {
		c.conn.Wake(asked)
	}
	select {
	case answer := <-q.answered:
		if answer.Error != "" {
			c.log.Info("cached results cannot be checked, so they are built again", "node", answer.node.Name, "error", answer.Error)
		}
		return answer, nil
	case <-ctx.Done():
		return testimony{}, ctx.Err()
	}
}

// questionsFor returns the open questions that are the node's to answer. The caller holds mu.
func (c *Coordinator) questionsFor(n *node) []protocol.Question {
	var questions []protocol.Question
	for _, q := range c.questions {
		if asked := c.nodes[q.node]; (asked == nil || !c.fits(asked, q.need)) && c.fits(n, q.need) {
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
			q.answered <- testimony{answer, n.record.NodeInfo}
		}
	})
	return nothing{}, nil
}
