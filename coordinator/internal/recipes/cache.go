package recipes

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/portyard/portyard/coordinator/internal/kv"
	"github.com/portyard/portyard/internal/sandbox/platform"
	"github.com/portyard/portyard/jetstream"
	"github.com/portyard/portyard/protocol"
)

// maxInlineRecipe keeps an entry well under the limit on a record.
const maxInlineRecipe = 128 << 10

// Cache is what the fleet remembers of each project.
type Cache struct {
	objects  *jetstream.Objects
	entries  *table[protocol.CacheEntry]
	setbacks *table[protocol.Setbacks]
}

type cacheKey struct {
	project string
	protocol.Lane
}

func cacheKeyOf(record protocol.JobRecord) cacheKey {
	return cacheKey{cmp.Or(record.Source.Project, record.URL), protocol.Lane{Platform: record.Platform, Target: record.Target}}
}

func (k cacheKey) String() string {
	return kv.Token(k.project) + "." + string(k.Platform) + "." + string(k.Target)
}

// Open reads the whole cache into memory.
func Open(ctx context.Context, store *jetstream.Store) (*Cache, error) {
	entries, entriesErr := openTable[protocol.CacheEntry](ctx, store, "cache")
	setbacks, setbacksErr := openTable[protocol.Setbacks](ctx, store, "setbacks")
	return &Cache{objects: store.Objects, entries: entries, setbacks: setbacks}, errors.Join(entriesErr, setbacksErr)
}

func (cache *Cache) entry(key cacheKey) protocol.CacheEntry { return cache.entries.get(key.String()) }

func (cache *Cache) setbacksOf(key cacheKey) protocol.Setbacks {
	return cache.setbacks.get(key.String())
}

// Advise gives a claimed job what is known of its project: the tune to time against, the repairs that failed,
// and the recipe of the nearest lane. An import that had no URL is found by the package's name.
// Under --force, it gets only the recipe's hand fixes.
func (cache *Cache) Advise(ctx context.Context, job *protocol.Job, record protocol.JobRecord) (err error) {
	if job.Options.Optimize {
		job.PreviousTune = cache.PreviousTune(record)
	}
	// A replay builds its recipe and nothing else.
	if job.IsReplay() {
		return nil
	}
	key := cacheKeyOf(record)
	known, err := cache.nearest(ctx, key)
	if known == nil && err == nil {
		known, err = cache.nearest(ctx, cacheKey{"name:" + record.Name, key.Lane})
	}
	if !job.Options.Force {
		job.Known, job.FailedRepairs = known, cache.setbacksOf(key).Repairs
	} else if known != nil && slices.ContainsFunc(known.AllPatches(), protocol.Patch.IsHandFix) {
		job.HandFixes = &protocol.Recipe{Patches: known.Patches, MergedPatches: known.MergedPatches, RulesVersion: known.RulesVersion}
	}
	return err
}

// Toolchains returns those of the project's recipe and proofs in the job's own lane.
func (cache *Cache) Toolchains(record protocol.JobRecord) []protocol.Toolchain {
	entry := cache.entry(cacheKeyOf(record))
	return append(QueryFor(entry.Proofs).Toolchains, entry.Recipe.Toolchains...)
}

// nearest prefers the same platform, then a proven recipe to an imported one, then the same target.
func (cache *Cache) nearest(ctx context.Context, key cacheKey) (*protocol.Recipe, error) {
	var best protocol.CacheEntry
	bestDistance, cost := -1, map[bool]int{true: 1}
	for _, name := range platform.Names() {
		for _, target := range []protocol.Target{protocol.TargetQEMU, protocol.TargetNative} {
			other := cacheKey{key.project, protocol.Lane{Platform: protocol.Platform(name), Target: target}}
			entry := cache.entry(other)
			distance := cost[other.Platform != key.Platform]*4 + cost[len(entry.Proofs) == 0]*2 + cost[target != key.Target]
			if hasRecipe(entry) && (bestDistance < 0 || distance < bestDistance) {
				best, bestDistance = entry, distance
			}
		}
	}
	if bestDistance < 0 {
		return nil, nil
	}
	best, err := cache.whole(ctx, best)
	if err != nil && len(best.HandFixTitles) > 0 {
		// A patch without a diff applies nowhere, so the port fails and does not pass without the fix.
		lost := protocol.Patch{Title: strings.Join(best.HandFixTitles, ", ") + " (damaged in the store)", Origin: protocol.OriginPerson}
		return &protocol.Recipe{Patches: []protocol.Patch{lost}}, err
	} else if err != nil {
		return nil, err
	}
	best.Recipe.Platform = cmp.Or(best.Recipe.Platform, best.Platform)
	return &best.Recipe, nil
}

// whole returns an entry with its recipe inline.
func (cache *Cache) whole(ctx context.Context, entry protocol.CacheEntry) (protocol.CacheEntry, error) {
	object := entry.RecipeObject
	if object == nil {
		return entry, nil
	}
	entry.RecipeObject = nil
	err := jetstream.ReadJSON(cache.objects.Open(ctx, *object), &entry.Recipe)
	return entry, err
}

// storable returns a recipe as an entry holds it: inline, or as an object.
func (cache *Cache) storable(ctx context.Context, recipe protocol.Recipe) (protocol.Recipe, *protocol.Object, error) {
	data, err := json.Marshal(recipe)
	if err != nil || len(data) <= maxInlineRecipe {
		return recipe, nil, err
	}
	object, err := cache.objects.PutBytes(ctx, data)
	return protocol.Recipe{}, &object, err
}

// PreviousTune returns the last tune of another revision on the same kind of machine as a running job's.
func (cache *Cache) PreviousTune(record protocol.JobRecord) *protocol.Tune {
	for _, tune := range cache.entry(cacheKeyOf(record)).Tunes {
		if tune.Core == record.Core && tune.EmulatedBoard == record.EmulatedBoard && tune.Source.Revision != record.Source.Revision {
			return &tune
		}
	}
	return nil
}

// List returns every entry with its recipe inline, by name.
func (cache *Cache) List(ctx context.Context) ([]protocol.CacheEntry, error) {
	entries := cache.entries.all()
	for i, entry := range entries {
		var err error
		if entries[i], err = cache.whole(ctx, entry); err != nil {
			return nil, fmt.Errorf("read the recipe of %s: %w", entry.Name, err)
		}
	}
	slices.SortFunc(entries, func(a, b protocol.CacheEntry) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Project, b.Project),
			cmp.Compare(a.Platform, b.Platform), cmp.Compare(b.Target, a.Target))
	})
	return entries, nil
}

// Import stores recipes to try. They come without proofs, and never replace a proven, pinned or edited recipe.
func (cache *Cache) Import(ctx context.Context, entries []protocol.CacheEntry) error {
	for _, entry := range entries {
		entry.Version, entry.AskedAt, entry.Proofs, entry.Tunes = protocol.Version, time.Time{}, nil, nil
		entry.Edition, entry.History, entry.Pinned = protocol.Edition{}, nil, false
		var err error
		if entry.Recipe, entry.RecipeObject, err = cache.storable(ctx, entry.Recipe); err != nil {
			return err
		}
		key := cacheKey{entry.Project, protocol.Lane{Platform: entry.Platform, Target: entry.Target}}
		err = cache.entries.change(ctx, key.String(), func(stored *protocol.CacheEntry) bool {
			before := digest(*stored)
			if len(stored.Proofs) == 0 && !stored.Pinned && len(stored.History) == 0 {
				*stored = entry
			} else if len(entry.Imported) > 0 {
				stored.Imported = entry.Imported
			}
			return digest(*stored) != before
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// Records returns all that is stored, for retention to find the objects that it names.
func (cache *Cache) Records() ([]protocol.CacheEntry, []protocol.Setbacks) {
	return cache.entries.all(), cache.setbacks.all()
}
