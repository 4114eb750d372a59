package recipes

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/portyard/portyard/jetstream"
	"github.com/portyard/portyard/protocol"
)

// ObservedTwin returns how the twin of a board's job behaved on a QEMU node, or nil if none has built it.
// Gate is the QEMU job that the board's waited for, if any, which may not be in the cache yet.
func (cache *Cache) ObservedTwin(ctx context.Context, job protocol.Job, gate protocol.Attempt) (*protocol.Observations, error) {
	key := cacheKey{cmp.Or(job.Source.Project, job.Package.URL), protocol.Lane{Platform: job.Platform, Target: protocol.TargetQEMU}}
	proofs := []protocol.Proof{{Attempt: gate}}
	if last := cache.setbacksOf(key).Last; last != nil && last.Attempt.Cause == protocol.CauseBehavesDifferently {
		proofs = append(proofs, *last)
	}
	planned := cmp.Or(job.Package.Recipe, job.Known, &protocol.Recipe{})
	for _, proof := range append(proofs, cache.entry(key).Proofs...) {
		if proof.Attempt.Source.Revision != job.Source.Revision || proof.Attempt.Result == nil {
			continue
		}
		var result protocol.Result
		if err := jetstream.ReadJSON(cache.objects.Open(ctx, *proof.Attempt.Result), &result); errors.Is(err, jetstream.ErrNotFound) {
			continue
		} else if err != nil {
			return nil, err
		}
		// A twin is built with people's patches, so with other ones it is another program.
		if result.Twin == nil || result.Twin.Observed == nil || result.Recipe == nil ||
			!slices.Equal(diffsByPeople(result.Recipe.AllPatches()), diffsByPeople(patchesAskedOf(job))) {
			continue
		}
		if !slices.EqualFunc(result.Supplied, job.Supplies, func(then protocol.Supplied, now protocol.Supply) bool { return then.Revision == now.Revision }) {
			continue
		}
		if test := cmp.Or(job.Package.Test, planned.Test); test != "" && (result.Tests == nil || result.Tests.Command != test) {
			result.Twin.Observed.Tests = nil
		}
		return result.Twin.Observed, nil
	}
	return nil, nil
}

func patchesAskedOf(job protocol.Job) []protocol.Patch {
	stored := cmp.Or(job.HandFixes, job.Known, &protocol.Recipe{}).AllPatches()
	stored = slices.DeleteFunc(stored, func(patch protocol.Patch) bool { return !patch.IsHandFix() })
	return slices.Concat(cmp.Or(job.Package.Recipe, &protocol.Recipe{}).AllPatches(), job.Package.Patches, stored)
}

func diffsByPeople(patches []protocol.Patch) (diffs []string) {
	for _, patch := range patches {
		if patch.ByPerson() {
			diffs = append(diffs, patch.AsGiven().Diff)
		}
	}
	slices.Sort(diffs)
	return slices.Compact(diffs)
}
