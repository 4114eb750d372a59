package port

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/portyard/portyard/internal/port/buildsys"
	"github.com/portyard/portyard/internal/port/patch"
	"github.com/portyard/portyard/protocol"
)

func indexOfPatch(patches []protocol.Patch, wanted protocol.Patch) int {
	id := wanted.ID()
	return slices.IndexFunc(patches, func(p protocol.Patch) bool { return p.ID() == id })
}

// storedPatches returns the stored recipe's hand fixes, with the repairs that they may rest on.
func (p *porting) storedPatches() []protocol.Patch {
	stored := cmp.Or(p.job.HandFixes, p.job.Known)
	if stored == nil {
		return nil
	}
	return slices.DeleteFunc(stored.AllPatches(), func(change protocol.Patch) bool {
		return change.Origin == protocol.OriginRule && stored.RulesVersion < soundRules
	})
}

// askedPatches returns the patches by people that every recipe of this job must have, in order.
func (p *porting) askedPatches() []protocol.Patch {
	var asked []protocol.Patch
	add := func(change protocol.Patch, home protocol.PatchHome) {
		change.Origin, change.Home = cmp.Or(change.Origin, protocol.OriginPerson), cmp.Or(change.Home, home)
		if indexOfPatch(asked, change) < 0 {
			asked = append(asked, change.AsGiven())
		}
	}
	if supplied := p.job.Package.Recipe; supplied != nil {
		for _, change := range supplied.AllPatches() {
			if change.ByPerson() {
				add(change, protocol.PatchInList)
			}
		}
	}
	var saving []protocol.Patch
	for _, change := range p.job.Package.Patches {
		if change.Home == protocol.PatchInCache {
			saving = append(saving, change)
		} else {
			add(change, protocol.PatchInList)
		}
	}
	for _, change := range slices.Concat(p.storedPatches(), saving) {
		if change.IsHandFix() {
			add(change, protocol.PatchInCache)
		}
	}
	for _, change := range slices.Clone(asked) {
		asked = slices.DeleteFunc(asked, func(old protocol.Patch) bool { return old.ID() == change.Replaces })
	}
	return asked
}

// withAsked returns the repairs among patches and all that is asked for, keeping the order of patches.
func withAsked(patches, asked []protocol.Patch) (all []protocol.Patch) {
	for _, change := range slices.Concat(patches, asked) {
		at := indexOfPatch(asked, change)
		if at >= 0 && indexOfPatch(all, change) < 0 {
			all = append(all, asked[at])
		} else if at < 0 && !change.ByPerson() {
			all = append(all, change)
		}
	}
	return all
}

// fitting is what came of applying some patches in one order.
type fitting struct {
	// patches holds those that failed too.
	patches, merged, dropped []protocol.Patch
	// failure is about the first patch by a person that does not apply.
	failure error
	// cost grows with all that did not simply apply.
	cost int
}

func (p *porting) fit(patches, asked []protocol.Patch) (f fitting, err error) {
	const droppedCost, inexactCost, failedCost = 1, 1 << 10, 1 << 20
	tree, err := patch.NewOverlay(p.bench.Pristine)
	if err != nil {
		return f, err
	}
	defer tree.Close()
	for _, change := range patches {
		if indexOfPatch(asked, change) < 0 {
			if tree.Apply(change) != nil && !p.job.Options.NoRepair {
				f.dropped, f.cost = append(f.dropped, change), f.cost+droppedCost
			} else {
				f.patches = append(f.patches, change)
			}
			continue
		}
		fitted, err := tree.Fit(change)
		if err != nil {
			f.failure, f.cost = cmp.Or(f.failure, fmt.Errorf("%w; %s", err, p.remedyFor(change))), f.cost+failedCost
		} else if fitted.Fit != "" {
			f.cost += inexactCost
		}
		if fitted.Fit == protocol.FitMerged {
			f.merged = append(f.merged, fitted)
		} else {
			f.patches = append(f.patches, fitted)
		}
	}
	return f, nil
}

func (p *porting) remedyFor(change protocol.Patch) string {
	if change.Home == protocol.PatchInList {
		return "update or remove it in the list entry or its recipe"
	}
	return fmt.Sprintf("it stays stored: make the fix again with `portyard shell --save`, or remove it with `portyard cache drop-patch %s %s`",
		p.job.Package.Name, change.ID())
}

// bestFit tries the asked patches among each list's repairs, since a patch may have been written before
// those or on top of them. It returns the closest fit, and of equal ones the first.
func (p *porting) bestFit(lists ...[]protocol.Patch) (best fitting, err error) {
	asked := p.askedPatches()
	for i, patches := range lists {
		f, err := p.fit(withAsked(patches, asked), asked)
		if err != nil {
			return f, err
		}
		if i == 0 || f.cost < best.cost {
			best = f
		}
		if best.cost == 0 {
			break
		}
	}
	p.merged = append(p.merged, best.merged...)
	return best, nil
}

// patchesFor returns a recipe's patches for this revision: all that people asked for, and the repairs that
// still apply. If a person's patch does not apply, the port ends, and its result keeps the patch.
func (p *porting) patchesFor(recipe protocol.Recipe) ([]protocol.Patch, error) {
	own, asked := recipe.AllPatches(), p.askedPatches()
	lists := [][]protocol.Patch{own, slices.Concat(asked, own)}
	if len(own) == 0 {
		lists = append(lists, upToLastPerson(p.storedPatches()))
		if supplied := p.job.Package.Recipe; supplied != nil {
			lists = append(lists, upToLastPerson(supplied.AllPatches()))
		}
	}
	best, err := p.bestFit(lists...)
	if err != nil {
		return nil, err
	}
	result := &p.outcome.Result
	if best.failure != nil {
		kept := p.recipeToKeep()
		kept.Patches, result.Recipe = best.patches, &kept
		return nil, best.failure
	}
	for _, change := range own {
		switch {
		case indexOfPatch(best.dropped, change) >= 0:
			result.DroppedPatches = append(result.DroppedPatches, change.Title)
			p.journal.Warn("dropped the repair %q, which no longer applies", change.Title)
		case change.Home == protocol.PatchInList && indexOfPatch(asked, change) < 0:
			p.journal.Warn("the stored recipe had the patch %q from a list entry; this job's entry does not have that diff", change.Title)
		}
	}
	return best.patches, nil
}

func upToLastPerson(patches []protocol.Patch) []protocol.Patch {
	for len(patches) > 0 && !patches[len(patches)-1].ByPerson() {
		patches = patches[:len(patches)-1]
	}
	return patches
}

// recipeToKeep returns what the job would have built, for a person to go on from.
func (p *porting) recipeToKeep() protocol.Recipe {
	if given, _ := p.givenRecipe(); given != nil {
		return given.Clone()
	}
	plan, _ := buildsys.Plan(p.bench.Pristine, p.job.Package.Name) // without a plan, the patches are still kept
	plan.Version, plan.Platform = protocol.Version, p.job.Platform
	return plan
}

// checkPatchesKept is the last guard against a port that lacks a person's patch, as one resumed from an
// earlier release's checkpoint could.
func (p *porting) checkPatchesKept() error {
	var lost []error
	for _, change := range p.askedPatches() {
		if indexOfPatch(slices.Concat(p.outcome.Result.Recipe.Patches, p.merged), change) < 0 {
			lost = append(lost, protocol.Errorf(protocol.CausePatch, "the recipe has lost the patch %q: retry the job", change.Title))
		}
	}
	return errors.Join(lost...)
}

// reportPatches puts the merged patches into the result's recipe, and warns of all that did not simply apply.
func (p *porting) reportPatches() {
	result := &p.outcome.Result
	if result.Recipe == nil {
		return
	}
	recipe := result.Recipe.Clone()
	recipe.MergedPatches = nil
	for _, change := range p.merged {
		if indexOfPatch(recipe.AllPatches(), change) < 0 {
			recipe.MergedPatches = append(recipe.MergedPatches, change)
		}
	}
	for _, change := range recipe.AllPatches() {
		if change.Fit != "" && change.Fit != protocol.FitFailed {
			p.journal.Warn("patch %q: %s", change.Title, change.Fit.Phrase())
		}
	}
	result.Recipe = &recipe
}
