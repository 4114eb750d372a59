package retention

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/portyard/portyard/coordinator/internal/kv"
	"github.com/portyard/portyard/jetstream"
	"github.com/portyard/portyard/protocol"
)

// Use is why an object is kept.
type Use struct {
	// Kind is manifest, result, log, trace, outputs, checkpoint, recipe, source or image.
	Kind string
	// Essential objects are recipes, the manifests and results of stored runs, all that unfinished runs
	// name, and what is published or depended on. The rest may be evicted, and cost at most a build.
	Essential bool
	// DependedOn objects are essential for as long as their runs are stored.
	DependedOn bool
	// LastUsed is the time of the newest record that names it.
	LastUsed time.Time
}

// Uses holds the objects that records name, by name.
type Uses map[string]Use

// Add notes that a record names an object, which may be nil.
func (uses Uses) Add(object *protocol.Object, kind string, essential bool, at time.Time) {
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

// AddSupply notes the objects that other jobs are built against.
func (uses Uses) AddSupply(supply protocol.Supply, at time.Time) {
	for kind, object := range map[string]*protocol.Object{"result": &supply.Result, protocol.ObjectOutputs: &supply.Outputs, kv.NamedSource: supply.Source} {
		if object != nil && object.Name != "" {
			uses.Add(object, kind, true, at)
			use := uses[object.Name]
			use.DependedOn = true
			uses[object.Name] = use
		}
	}
}

func (uses Uses) addAttempt(try protocol.Attempt, keepResult, keepAll bool) {
	uses.Add(try.Result, "result", keepResult, try.FinishedAt)
	uses.Add(try.Source.Object, kv.NamedSource, keepAll, try.FinishedAt)
	for kind, object := range try.Objects {
		uses.Add(&object, kind, keepAll, try.FinishedAt)
	}
}

// addCache notes the objects of the recipe cache. Only its recipes are essential.
func (uses Uses) addCache(entries []protocol.CacheEntry, allSetbacks []protocol.Setbacks) {
	for _, entry := range entries {
		uses.Add(entry.RecipeObject, "recipe", true, entry.BuiltAt)
		for _, edition := range entry.History {
			uses.Add(edition.Object, "recipe", true, edition.At)
		}
		for _, proof := range entry.Proofs {
			uses.addAttempt(proof.Attempt, false, false)
		}
		for _, tune := range entry.Tunes {
			uses.Add(&tune.Result, "result", false, tune.At)
			uses.Add(tune.Outputs, protocol.ObjectOutputs, false, tune.At)
		}
	}
	for _, setbacks := range allSetbacks {
		if setbacks.Last != nil {
			uses.addAttempt(setbacks.Last.Attempt, false, false)
		}
	}
}

// FindUses returns every object that a record names. Any other may be deleted, with a grace that
// covers the time since this call began.
func (pruner *Pruner) FindUses(ctx context.Context) (Uses, error) {
	uses, misreads := Uses{}, pruner.Misreads()
	unfinished := pruner.Fleet.AddUses(uses)
	jobsErr := kv.Each(ctx, pruner.Jobs, ">", func(record protocol.JobRecord, _ jetstream.Record) {
		uses.Add(record.Checkpoint, "checkpoint", true, record.StartedAt)
		if record.Built != nil {
			uses.addAttempt(*record.Built, true, true)
		}
		for _, try := range append(record.Earlier, record.Attempt) {
			uses.addAttempt(try, true, unfinished[record.Run])
		}
		if record.DependedOn && record.Installs != "" {
			uses.AddSupply(protocol.Supply{Outputs: record.Objects[protocol.ObjectOutputs], Source: record.Source.Object}, record.FinishedAt)
		}
	})
	uses.addCache(pruner.Cache.Records())
	namesErr := kv.Each(ctx, pruner.Names, ">", func(named kv.NamedObject, stored jetstream.Record) {
		kind, _, _ := strings.Cut(stored.Key, ".")
		uses.Add(&named.Object, kind, kind == kv.NamedPublished, named.At)
	})
	if pruner.Misreads() != misreads {
		return nil, jetstream.Errorf(jetstream.ErrDamaged, "a record cannot be read, so no object is removed: see `portyard fsck`")
	}
	return uses, errors.Join(jobsErr, namesErr)
}
