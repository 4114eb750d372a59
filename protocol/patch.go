package protocol

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"slices"
)

// PatchHome says where a person's patch is kept, and so where it can be changed or removed.
type PatchHome string

// The homes of patches. The first release gave none; its stored patches count as PatchInCache.
const (
	// PatchInList came with the job: in a list entry or a supplied recipe.
	PatchInList PatchHome = "list"
	// PatchInCache is a hand fix, which every later port of the project gets.
	PatchInCache PatchHome = "cache"
)

// Fit says what it took to apply a person's patch. It is empty for one whose lines all matched.
type Fit string

// The fits, from the closest to the loosest.
const (
	FitWhiteSpace   Fit = "white-space"
	FitFuzz         Fit = "fuzz"
	FitPartlyMerged Fit = "partly-merged"
	FitMerged       Fit = "merged"
	FitFailed       Fit = "failed"
)

// Phrase completes a sentence that starts with the patch.
func (f Fit) Phrase() string {
	return cmp.Or(map[Fit]string{
		"": "applied", FitWhiteSpace: "applied despite changed white space", FitFuzz: "applied with fuzz",
		FitPartlyMerged: "partly merged upstream", FitMerged: "merged upstream", FitFailed: "does not apply",
	}[f], string(f))
}

// ByPerson reports whether the patch is part of what was asked for, and not one of Portyard's repairs.
func (p Patch) ByPerson() bool { return p.Origin != OriginRule && p.Origin != OriginLLM }

// IsHandFix reports whether a patch of a stored recipe has its home there.
func (p Patch) IsHandFix() bool { return p.ByPerson() && p.Home != PatchInList }

// AsGiven returns the patch as its author wrote it.
func (p Patch) AsGiven() Patch {
	p.Diff, p.Given, p.Fit = cmp.Or(p.Given, p.Diff), "", ""
	return p
}

// ID names the patch, whichever revision it has been fitted to.
func (p Patch) ID() string {
	sum := sha256.Sum256([]byte(p.AsGiven().Diff))
	return hex.EncodeToString(sum[:6])
}

// AllPatches returns the patches that upstream has merged, and then those that are applied.
func (r Recipe) AllPatches() []Patch { return slices.Concat(r.MergedPatches, r.Patches) }
