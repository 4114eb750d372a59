package coordinator

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/portyard/portyard/jetstream"
	"github.com/portyard/portyard/protocol"
)

// objectUse is why an object is kept.
type objectUse struct {
	// Kind is manifest, result, log, trace, outputs, checkpoint, recipe, source or image.
	Kind string
	// Essential objects are recipes, the manifests and results of stored runs, and all that
	// unfinished runs name. The rest may be evicted, and cost at most a build.
	Essential bool
	// LastUsed is the time of the newest record that names it.
	LastUsed time.Time
}

type objectUses map[string]objectUse

func (uses objectUses) add(object *protocol.Object, kind string, essential bool, at time.Time) {
	if object == nil {
		return
	}
	use := uses[object.Name]
	use.Kind, use.Essential = kind, use.Essential || essential
	if at.After(use.LastUsed) {
		use.LastUsed = at
	}
	uses[object.Name] = use
}

func (uses objectUses) addAttempt(try protocol.Attempt, keepResult, keepAll bool) {
	uses.add(try.Result, "result", keepResult, try.FinishedAt)
	uses.add(try.Source.Object, namedSource, keepAll, try.FinishedAt)
	for kind, object := range try.Objects {
		uses.add(&object, kind, keepAll, try.FinishedAt)
	}
}

// findUses returns every object that a record names, by name. Any other may be deleted, with a
// grace that covers the time since this call began.
func (c *Coordinator) findUses(ctx context.Context) (map[string]objectUse, error) {
	uses := objectUses{}
	unfinished := map[string]bool{}
	c.locked(func() {
		for id, r := range c.runs {
			uses.add(&r.record.Manifest, "manifest", true, r.record.CreatedAt)
			unfinished[id] = !r.record.Ended()
			for _, j := range r.jobs {
				if j.spec.Pin != nil {
					uses.add(j.spec.Pin.Source.Object, namedSource, true, j.spec.AskedAt)
				}
			}
		}
	})
	err := c.eachStoredJob(ctx, ">", func(record protocol.JobRecord, _ uint64) {
		uses.add(record.Checkpoint, "checkpoint", true, record.StartedAt)
		for _, try := range append(record.Earlier, record.Attempt) {
			uses.addAttempt(try, true, unfinished[record.Run])
		}
	})
	if err != nil {
		return nil, err
	}
	entries, allSetbacks := c.cache.Records()
	for _, entry := range entries {
		uses.add(entry.RecipeObject, "recipe", true, entry.BuiltAt)
		for _, proof := range entry.Proofs {
			uses.addAttempt(proof.Attempt, false, false)
		}
		for _, tune := range entry.Tunes {
			uses.add(&tune.Result, "result", false, tune.At)
			uses.add(tune.Outputs, protocol.ObjectOutputs, false, tune.At)
		}
	}
	for _, setbacks := range allSetbacks {
		if setbacks.Last != nil {
			uses.addAttempt(setbacks.Last.Attempt, false, false)
		}
	}
	return uses, c.eachNamed(ctx, ">", func(kind string, named namedObject) { uses.add(&named.Object, kind, false, named.At) })
}

func (c *Coordinator) eachNamed(ctx context.Context, pattern string, visit func(kind string, named namedObject)) error {
	return c.names.Each(ctx, pattern, func(stored jetstream.Record) error {
		var named namedObject
		kind, _, _ := strings.Cut(stored.Key, ".")
		err := stored.Decode(&named)
		visit(kind, named)
		return err
	})
}

// deleteRun removes the records of a run that has ended or was interrupted. Its objects stay until
// they are found to have no use.
func (c *Coordinator) deleteRun(ctx context.Context, id string) error {
	var r *run
	c.locked(func() { r = c.runs[id] })
	if r == nil {
		return jetstream.Errorf(ErrNotFound, "there is no run %q", id)
	}
	var abandoned bool
	c.locked(func() { abandoned = c.interruptedLocked(r) })
	if abandoned {
		if _, err := c.cancelRun(ctx, id); err != nil {
			return err
		}
	}
	r.write.Lock()
	defer r.write.Unlock()
	if !r.record.Ended() {
		return fmt.Errorf("run %s has not ended: cancel it first", id)
	}
	// The run's own record goes last, so that a crash leaves something to delete again.
	if err := c.jobRecords.Delete(ctx, runKey(id)+".>"); err != nil {
		return err
	}
	if err := c.runRecords.Delete(ctx, runKey(id)); err != nil {
		return err
	}
	c.locked(func() { delete(c.runs, id) })
	return nil
}
