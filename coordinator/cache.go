package coordinator

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/portyard/portyard/internal/platform"
	"github.com/portyard/portyard/jetstream"
	"github.com/portyard/portyard/protocol"
)

const (
	// maxInlineRecipe keeps an entry well under the limit on a record.
	maxInlineRecipe = 128 << 10
	maxImported     = 512 << 10
)

// recipeCache is what the fleet remembers of each project.
type recipeCache struct {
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
	return keyToken(k.project) + "." + string(k.Platform) + "." + string(k.Target)
}

func openRecipeCache(ctx context.Context, store *jetstream.Store) (*recipeCache, error) {
	entries, entriesErr := openTable[protocol.CacheEntry](ctx, store, "cache")
	setbacks, setbacksErr := openTable[protocol.Setbacks](ctx, store, "setbacks")
	return &recipeCache{objects: store.Objects, entries: entries, setbacks: setbacks}, errors.Join(entriesErr, setbacksErr)
}

func (cache *recipeCache) entry(key cacheKey) protocol.CacheEntry {
	entry, _ := cache.entries.get(key.String())
	return entry
}

func (cache *recipeCache) setbacksOf(key cacheKey) protocol.Setbacks {
	setbacks, _ := cache.setbacks.get(key.String())
	return setbacks
}

// known returns the project's recipe from the nearest lane, preferring a proven one to an imported one.
// An import that had no URL is found by the package's name.
func (cache *recipeCache) known(ctx context.Context, key cacheKey, name string) (*protocol.Recipe, error) {
	recipe, err := cache.nearest(ctx, key)
	if recipe != nil || err != nil {
		return recipe, err
	}
	return cache.nearest(ctx, cacheKey{"name:" + name, key.Lane})
}

func (cache *recipeCache) nearest(ctx context.Context, key cacheKey) (*protocol.Recipe, error) {
	var best protocol.CacheEntry
	bestDistance := -1
	for _, name := range platform.Names() {
		for _, target := range []protocol.Target{protocol.TargetQEMU, protocol.TargetNative} {
			other := cacheKey{key.project, protocol.Lane{Platform: protocol.Platform(name), Target: target}}
			entry := cache.entry(other)
			distance := 4*count(other.Platform != key.Platform) + 2*count(len(entry.Proofs) == 0) + count(target != key.Target)
			if (len(entry.Recipe.Steps) > 0 || entry.RecipeObject != nil) && (bestDistance < 0 || distance < bestDistance) {
				best, bestDistance = entry, distance
			}
		}
	}
	if bestDistance < 0 {
		return nil, nil
	}
	best, err := cache.whole(ctx, best)
	if err != nil {
		return nil, err
	}
	best.Recipe.Platform = cmp.Or(best.Recipe.Platform, best.Platform)
	return &best.Recipe, nil
}

func count(condition bool) int { return compareBool(condition, false) }

// whole returns an entry with its recipe inline.
func (cache *recipeCache) whole(ctx context.Context, entry protocol.CacheEntry) (protocol.CacheEntry, error) {
	object := entry.RecipeObject
	if object == nil {
		return entry, nil
	}
	entry.RecipeObject = nil
	err := jetstream.ReadJSON(cache.objects.Open(ctx, *object), &entry.Recipe)
	return entry, err
}

// storable returns a recipe as an entry holds it: inline, or as an object.
func (cache *recipeCache) storable(ctx context.Context, recipe protocol.Recipe) (protocol.Recipe, *protocol.Object, error) {
	data, err := json.Marshal(recipe)
	if err != nil || len(data) <= maxInlineRecipe {
		return recipe, nil, err
	}
	object, err := cache.objects.PutBytes(ctx, data)
	return protocol.Recipe{}, &object, err
}

// unsettled are the statuses of performance mode that more time, or a cooler board, could change.
var unsettled = []string{
	protocol.OptimizationNotConfirmed, protocol.OptimizationNotMeasured, protocol.OptimizationSkipped, protocol.OptimizationError,
}

// candidates returns the proofs that would stand in for a job if the environment were unchanged.
func (cache *recipeCache) candidates(run protocol.Run, spec protocol.JobSpec, record protocol.JobRecord) []protocol.Proof {
	if spec.Options.Force || run.Health {
		return nil
	}
	key, options := cacheKeyOf(record), spec.Options
	answers := func(proof protocol.Proof, inputs string) bool {
		try := proof.Attempt
		return proof.Inputs == inputs && try.Source.Revision == record.Source.Revision && try.Result != nil &&
			(options.Node == "" || options.Node == try.Node) && (options.Core == "" || strings.EqualFold(options.Core, try.Core))
	}
	var proofs []protocol.Proof
	inputs := inputsOf(spec)
	for _, proof := range cache.entry(key).Proofs {
		if answers(proof, inputs) && (proof.Tested || options.NoTests) && !slices.Contains(unsettled, proof.Attempt.Optimization) {
			proofs = append(proofs, proof)
		}
	}
	// A person who retries wants a build, not last night's answer.
	maxAge := time.Duration(run.MaxAgeSeconds) * time.Second
	if last := cache.setbacksOf(key).Last; last != nil && spec.Round == 0 && time.Since(last.Attempt.FinishedAt) < maxAge &&
		last.Attempt.Cause != protocol.CauseBudget && answers(*last, effortOf(spec)) {
		proofs = append(proofs, *last)
	}
	return proofs
}

// passed reports whether this very revision has passed with these inputs.
func (cache *recipeCache) passed(key cacheKey, revision, inputs string) bool {
	return slices.ContainsFunc(cache.entry(key).Proofs, func(proof protocol.Proof) bool {
		return proof.Attempt.Source.Revision == revision && proof.Inputs == inputs
	})
}

// previousTune returns the last tune of another revision on the same kind of machine as a running job's.
func (cache *recipeCache) previousTune(record protocol.JobRecord) *protocol.Tune {
	for _, tune := range cache.entry(cacheKeyOf(record)).Tunes {
		if tune.Core == record.Core && tune.EmulatedBoard == record.EmulatedBoard && tune.Source.Revision != record.Source.Revision {
			return &tune
		}
	}
	return nil
}

// inputsOf digests all that a PASS depends on, besides the source and the environment.
func inputsOf(spec protocol.JobSpec) string {
	pkg, options := spec.Package, spec.Options
	inputs := map[string]any{
		"verifier": protocol.VerifierVersion, "name": pkg.Name, "expect": slices.Sorted(slices.Values(pkg.Expect)),
		"recipe": pkg.Recipe, "patches": pkg.Patches, "isa": cmp.Or(options.ISA, "rv64gc"), "image": options.Image,
		"require_tests": options.RequireTests, "no_accel": options.NoAccel, "no_repair": options.NoRepair, "cpu": options.EmulateCPU,
	}
	if optimizes(spec) {
		inputs["workload"] = pkg.Workload
	}
	return digest(inputs)
}

// effortOf adds all that could make a failed port go better.
func effortOf(spec protocol.JobSpec) string {
	pkg, options := spec.Package, spec.Options
	return digest([]any{
		inputsOf(spec), protocol.RulesVersion, options.NoLLM, options.Model, options.JobBudgetUSD, options.JobBudgetTokens,
		cmp.Or(options.MaxAttempts, pkg.MaxAttempts), cmp.Or(options.TimeoutSeconds, pkg.TimeoutSeconds),
		options.NoTests, options.TestTimeoutSeconds, pkg.Requires,
	})
}

func digest(value any) string {
	data, _ := json.Marshal(value) // All of it came from JSON.
	return keyToken(string(data))
}

func (cache *recipeCache) list(ctx context.Context, _ nothing) ([]protocol.CacheEntry, error) {
	entries := cache.entries.all()
	for i, entry := range entries {
		var err error
		if entries[i], err = cache.whole(ctx, entry); err != nil {
			return nil, fmt.Errorf("read the recipe of %s: %w", entry.Name, err)
		}
	}
	slices.SortFunc(entries, func(a, b protocol.CacheEntry) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Project, b.Project), cmp.Compare(a.Platform, b.Platform), cmp.Compare(b.Target, a.Target))
	})
	return entries, nil
}

// importEntries stores plans to try. None brings proof, and none replaces a proven recipe.
func (cache *recipeCache) importEntries(ctx context.Context, entries []protocol.CacheEntry) (nothing, error) {
	for i, entry := range entries {
		var platformErr, sizeErr error
		entries[i].Platform, platformErr = canonicalPlatform(entry.Platform)
		_, targetErr := canonicalTarget(entry.Target)
		if entry.Project == "" || len(entry.Imported) > maxImported {
			sizeErr = fmt.Errorf("it needs a project, and at most %d KiB of imported fields", maxImported>>10)
		}
		if err := errors.Join(platformErr, targetErr, sizeErr); err != nil {
			return nothing{}, fmt.Errorf("cache entry %q: %w", entry.Name, err)
		}
	}
	for _, entry := range entries {
		entry.Version, entry.AskedAt, entry.Proofs, entry.Tunes = protocol.Version, time.Time{}, nil, nil
		var err error
		if entry.Recipe, entry.RecipeObject, err = cache.storable(ctx, entry.Recipe); err != nil {
			return nothing{}, err
		}
		key := cacheKey{entry.Project, protocol.Lane{Platform: entry.Platform, Target: entry.Target}}
		err = cache.entries.change(ctx, key.String(), func(stored *protocol.CacheEntry) bool {
			before := digest(*stored)
			if len(stored.Proofs) == 0 {
				*stored = entry
			} else if len(entry.Imported) > 0 {
				stored.Imported = entry.Imported
			}
			return digest(*stored) != before
		})
		if err != nil {
			return nothing{}, err
		}
	}
	return nothing{}, nil
}
