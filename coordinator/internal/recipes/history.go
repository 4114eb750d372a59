package recipes

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/portyard/portyard/coordinator/internal/kv"
	"github.com/portyard/portyard/jetstream"
	"github.com/portyard/portyard/protocol"
)

// maxHistory is how many earlier recipes an entry keeps.
const maxHistory = 30

func hasRecipe(entry protocol.CacheEntry) bool {
	return len(entry.Recipe.Steps) > 0 || entry.RecipeObject != nil
}

// edit is table.change for an edit that can fail.
func (cache *Cache) edit(ctx context.Context, key cacheKey, edit func(*protocol.CacheEntry) (changed bool, err error)) error {
	var editErr error
	err := cache.entries.change(ctx, key.String(), func(entry *protocol.CacheEntry) (changed bool) {
		changed, editErr = edit(entry)
		return changed && editErr == nil
	})
	return errors.Join(editErr, err)
}

// replaceRecipe makes next the entry's recipe. If that is a change, the old one goes into the history.
func (cache *Cache) replaceRecipe(ctx context.Context, entry *protocol.CacheEntry, old, next protocol.Recipe, at time.Time, note string) error {
	unversioned := func(recipe protocol.Recipe) string { recipe.RulesVersion = 0; return digest(recipe) }
	if len(old.Steps) == 0 || unversioned(old) != unversioned(next) {
		edition := protocol.Edition{Number: entry.Edition.Number + 1, At: at, Note: kv.Shorten(note, kv.MaxText)}
		if len(old.Steps) > 0 {
			data, _ := json.Marshal(old) // It came from JSON.
			object, err := cache.objects.PutBytes(ctx, data)
			if err != nil {
				return err
			}
			earlier := entry.CurrentEdition()
			earlier.Object, edition.Number = &object, earlier.Number+1
			entry.History = newestFirst(earlier, entry.History, maxHistory, func(protocol.Edition) bool { return false })
		}
		entry.Edition = edition
	}
	entry.HandFixTitles = nil
	for _, fix := range handFixesLacking(next, protocol.Recipe{}) {
		entry.HandFixTitles = append(entry.HandFixTitles, kv.Shorten(fix.Title, kv.MaxText))
	}
	var err error
	entry.Recipe, entry.RecipeObject, err = cache.storable(ctx, next)
	return err
}

// retireProofs keeps an entry's passes from answering a job, since they were built with another recipe.
func retireProofs(entry *protocol.CacheEntry) {
	entry.Proofs = slices.Clone(entry.Proofs)
	for i := range entry.Proofs {
		entry.Proofs[i].Inputs = ""
	}
}

// handFixesLacking returns the hand fixes of one recipe that another neither has nor replaces.
func handFixesLacking(of, in protocol.Recipe) []protocol.Patch {
	others := in.AllPatches()
	return slices.DeleteFunc(of.AllPatches(), func(fix protocol.Patch) bool {
		id := fix.ID()
		return !fix.IsHandFix() ||
			slices.ContainsFunc(others, func(other protocol.Patch) bool { return other.ID() == id || other.Replaces == id })
	})
}

// learnRecipe stores the recipe of a pass, unless the entry is pinned. It reports whether the pass
// stands for what the next job would build, which is not so if it lacks a hand fix.
func (cache *Cache) learnRecipe(ctx context.Context, entry *protocol.CacheEntry, spec protocol.JobSpec, record protocol.JobRecord, built protocol.Recipe) (bool, error) {
	stored, err := cache.whole(ctx, *entry)
	if errors.Is(err, jetstream.ErrUnavailable) || err != nil && len(entry.HandFixTitles) > 0 {
		return false, err
	}
	lost, added := handFixesLacking(stored.Recipe, built), handFixesLacking(built, stored.Recipe)
	if entry.Pinned {
		return len(lost)+len(added) == 0 && !spec.Options.Force, nil
	}
	note := "passed in run " + record.Run
	if len(added) > 0 {
		retireProofs(entry)
		note += fmt.Sprintf(", with the hand fix %q", added[len(added)-1].Title)
	}
	built.Patches = slices.Concat(built.Patches, lost)
	return len(lost) == 0, cache.replaceRecipe(ctx, entry, stored.Recipe, built, record.FinishedAt, note)
}

func savesHandFix(spec protocol.JobSpec) bool {
	return slices.ContainsFunc(spec.Package.Patches, func(p protocol.Patch) bool { return p.Home == protocol.PatchInCache })
}

func keyOfRef(ref protocol.RecipeRef) cacheKey { return cacheKey{ref.Project, ref.Lane} }

// Edition returns one of an entry's recipes, the current one included.
func (cache *Cache) Edition(ctx context.Context, ref protocol.RecipeRef) (protocol.Recipe, error) {
	return cache.edition(ctx, cache.entry(keyOfRef(ref)), ref.Edition)
}

func (cache *Cache) edition(ctx context.Context, entry protocol.CacheEntry, number int) (recipe protocol.Recipe, err error) {
	if hasRecipe(entry) && number == entry.CurrentEdition().Number {
		entry, err = cache.whole(ctx, entry)
		return entry.Recipe, err
	}
	for _, earlier := range entry.History {
		if earlier.Number == number {
			err = jetstream.ReadJSON(cache.objects.Open(ctx, *earlier.Object), &recipe)
			return recipe, err
		}
	}
	return recipe, fmt.Errorf("there is no edition %d of that recipe: `portyard cache history` lists them", number)
}

// Change carries out a person's change to a stored recipe. It may be repeated.
func (cache *Cache) Change(ctx context.Context, change protocol.RecipeChange, now time.Time) error {
	if err := protocol.CheckVersion("the change", change.Version); err != nil {
		return err
	}
	key := keyOfRef(change.RecipeRef)
	err := cache.edit(ctx, key, func(entry *protocol.CacheEntry) (bool, error) {
		note := fmt.Sprintf("rolled back to edition %d", change.RollBackTo)
		if change.DropPatch != "" {
			note = "dropped the patch " + change.DropPatch
		}
		switch current := entry.CurrentEdition(); {
		case !hasRecipe(*entry):
			return false, errors.New("the cache has no such recipe")
		case current.Number == change.Edition+1 && current.Note == note:
			return false, nil
		case current.Number != change.Edition:
			return false, errors.New("the recipe has just changed: see `portyard cache history`, and try again")
		case change.Pin != nil:
			entry.Pinned = *change.Pin
			return true, nil
		}
		old, err := cache.edition(ctx, *entry, change.Edition)
		if err != nil && (change.DropPatch != "" || errors.Is(err, jetstream.ErrUnavailable)) {
			return false, err
		}
		next := old.Clone()
		if change.DropPatch != "" {
			dropped := func(patch protocol.Patch) bool { return patch.ID() == change.DropPatch }
			next.Patches, next.MergedPatches = slices.DeleteFunc(next.Patches, dropped), slices.DeleteFunc(next.MergedPatches, dropped)
		} else if next, err = cache.edition(ctx, *entry, change.RollBackTo); err != nil {
			return false, err
		}
		// No job that was asked for before the change may undo it.
		entry.AskedAt = now
		retireProofs(entry)
		return true, cache.replaceRecipe(ctx, entry, old, next, now, note)
	})
	if err != nil || change.Pin != nil {
		return err
	}
	return cache.setbacks.change(ctx, key.String(), func(setbacks *protocol.Setbacks) bool {
		carried := setbacks.Last != nil
		setbacks.Last = nil
		return carried
	})
}
