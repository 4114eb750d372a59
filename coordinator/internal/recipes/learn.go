package recipes

import (
	"context"
	"slices"

	"github.com/portyard/portyard/coordinator/internal/kv"
	"github.com/portyard/portyard/protocol"
)

// How much is remembered of one project in one lane.
const (
	maxProofs        = 8
	maxTunes         = 60
	maxFailedRepairs = 200
)

func proofOf(record protocol.JobRecord, result protocol.Result, inputs string) protocol.Proof {
	environment := protocol.Environment{Layers: result.Environment.Layers, Packages: result.Environment.Packages}
	return protocol.Proof{Job: record.ID, Name: record.Name, Attempt: record.Attempt, Inputs: inputs, Environment: environment}
}

func proves(proof protocol.Proof, record protocol.JobRecord) bool {
	return proof.Job == record.ID && proof.Attempt.Round == record.Round
}

// ShouldLearn reports whether a finished job was built, says something about its package, and is not recorded yet.
// A job's proof is the last thing written, so a crash before it makes the job count as new.
func (cache *Cache) ShouldLearn(record protocol.JobRecord) bool {
	ofPackage := record.Status == protocol.StatusPass || record.Status == protocol.StatusUnverified ||
		record.Cause.Blame() == protocol.BlamePackage
	if record.Cached || record.Carried || record.Restored || record.Result == nil || !ofPackage {
		return false
	}
	key := cacheKeyOf(record)
	if last := cache.setbacksOf(key).Last; last != nil && proves(*last, record) {
		return false
	}
	return !slices.ContainsFunc(cache.entry(key).Proofs, func(proof protocol.Proof) bool { return proves(proof, record) })
}

// RecordPass stores a verified port's recipe, proof and tune. A job never replaces the recipe of one asked for later,
// unless it saves a hand fix.
func (cache *Cache) RecordPass(ctx context.Context, spec protocol.JobSpec, record protocol.JobRecord, result protocol.Result) error {
	key := cacheKeyOf(record)
	if err := cache.recordSetbacks(ctx, key, spec, result, nil); err != nil {
		return err
	}
	verifier, _ := result.Versions()
	proof := proofOf(record, result, inputsOf(spec, verifier))
	proof.Tested = !spec.Options.NoTests
	return cache.edit(ctx, key, func(entry *protocol.CacheEntry) (bool, error) {
		newest := !spec.AskedAt.Before(entry.AskedAt) || savesHandFix(spec)
		if result.Optimization != nil {
			entry.Tunes = withTune(entry.Tunes, record, *result.Optimization)
		}
		if !newest {
			return result.Optimization != nil, nil
		}
		if reusable, err := cache.learnRecipe(ctx, entry, spec, record, *result.Recipe); err != nil {
			return false, err
		} else if !reusable {
			proof.Inputs = ""
		}
		entry.Version, entry.Project, entry.Platform, entry.Target = protocol.Version, key.project, key.Platform, key.Target
		entry.Name, entry.URL = record.Name, record.URL
		entry.AskedAt, entry.BuiltAt, entry.BuildSeconds = spec.AskedAt, record.FinishedAt, record.BuildSeconds
		entry.Proofs = newestFirst(proof, entry.Proofs, maxProofs, func(old protocol.Proof) bool {
			return old.Inputs == proof.Inputs && old.Attempt.Core == record.Core
		})
		return true, nil
	})
}

// withTune adds a tune, unless a later one of the same core and revision is there.
func withTune(tunes []protocol.Tune, record protocol.JobRecord, optimization protocol.Optimization) []protocol.Tune {
	tune := protocol.Tune{
		Job: record.ID, Core: record.Core, EmulatedBoard: record.EmulatedBoard, Source: record.Source, At: record.FinishedAt,
		Status: record.Optimization, Headline: kv.Shorten(optimization.Headline, kv.MaxText), Result: *record.Result,
	}
	if outputs, packed := record.Objects[protocol.ObjectOutputs]; packed {
		tune.Outputs = &outputs
	}
	same := func(old protocol.Tune) bool {
		return old.Core == tune.Core && old.EmulatedBoard == tune.EmulatedBoard && old.Source.Revision == tune.Source.Revision
	}
	if slices.ContainsFunc(tunes, func(old protocol.Tune) bool { return same(old) && !old.At.Before(tune.At) }) {
		return tunes
	}
	return newestFirst(tune, tunes, maxTunes, same)
}

// newestFirst returns a new list that starts with item, without those it replaces.
func newestFirst[T any](item T, older []T, limit int, replaced func(T) bool) []T {
	all := append([]T{item}, slices.DeleteFunc(slices.Clone(older), replaced)...)
	return all[:min(len(all), limit)]
}

// RecordFailure remembers a package's failure, and the model that could not repair it.
func (cache *Cache) RecordFailure(ctx context.Context, spec protocol.JobSpec, record protocol.JobRecord, result protocol.Result, model string) error {
	verifier, rules := result.Versions()
	proof := proofOf(record, result, effortOf(spec, verifier, rules))
	proof.Model = model
	return cache.recordSetbacks(ctx, cacheKeyOf(record), spec, result, &proof)
}

// recordSetbacks remembers the repairs that were undone, and the failure if there was one.
func (cache *Cache) recordSetbacks(ctx context.Context, key cacheKey, spec protocol.JobSpec, result protocol.Result, failure *protocol.Proof) error {
	superseded := spec.AskedAt.Before(cache.entry(key).AskedAt)
	return cache.setbacks.change(ctx, key.String(), func(setbacks *protocol.Setbacks) bool {
		changed := false
		for _, repair := range result.Repairs {
			failed := protocol.FailedRepair{
				Signature: kv.Shorten(repair.Failure.Signature, kv.MaxText),
				Digest:    kv.Shorten(repair.Digest, kv.MaxText),
				Summary:   kv.Shorten(repair.Summary, kv.MaxText),
			}
			same := func(old protocol.FailedRepair) bool {
				return old.Signature == failed.Signature && old.Digest == failed.Digest
			}
			switch remembered := slices.ContainsFunc(setbacks.Repairs, same); {
			case repair.Kept && remembered:
				setbacks.Repairs, changed = slices.DeleteFunc(slices.Clone(setbacks.Repairs), same), true
			case !repair.Kept && !remembered && failed.Digest != "":
				setbacks.Repairs, changed = newestFirst(failed, setbacks.Repairs, maxFailedRepairs, same), true
			}
		}
		if !superseded && !spec.AskedAt.Before(setbacks.AskedAt) && (failure != nil || setbacks.Last != nil) {
			setbacks.AskedAt, setbacks.Last, changed = spec.AskedAt, failure, true
		}
		setbacks.Version = protocol.Version
		return changed
	})
}
