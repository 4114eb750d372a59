package compare

import (
	"maps"
	"slices"

	"github.com/portyard/portyard/protocol"
)

// The kinds of InputChange.
const (
	ChangeSource  = "source"
	ChangeURL     = "url"
	ChangeImage   = "image"
	ChangePackage = "package"
	ChangeTool    = "tool"
	ChangePatch   = "patch"
	ChangeModel   = "model"
	// ChangeDependency is another entry, by the digest of what it installs.
	ChangeDependency = "dependency"
)

// InputChange is one input of a build that differs from the build before.
type InputChange struct {
	Kind string `json:"kind"`
	// Name is the layer, system package, tool or patch.
	Name   string `json:"name,omitempty"`
	Before string `json:"before"`
	After  string `json:"after"`
}

func sourceChanges(before, after protocol.Source) []InputChange {
	var changes []InputChange
	// A source that could not be resolved has no revision to compare.
	if before.Revision == "" || after.Revision == "" {
		return nil
	}
	if before.Revision != after.Revision {
		changes = append(changes, InputChange{Kind: ChangeSource, Before: before.Revision, After: after.Revision})
	}
	if before.URL != after.URL {
		changes = append(changes, InputChange{Kind: ChangeURL, Before: before.URL, After: after.URL})
	}
	return changes
}

// BuildChanges compares what two results were built with.
func BuildChanges(before, after protocol.Result) []InputChange {
	old, now := before.Environment, after.Environment
	changes := slices.Concat(
		versionChanges(ChangeImage, old.Layers, now.Layers),
		versionChanges(ChangeTool, old.Tools, now.Tools),
		versionChanges(ChangePackage, old.Packages, now.Packages),
		versionChanges(ChangeDependency, suppliedDigests(before), suppliedDigests(after)))
	for _, title := range after.DroppedPatches {
		changes = append(changes, InputChange{Kind: ChangePatch, Name: title, Before: "applied", After: "no longer applies"})
	}
	if before.Model != after.Model && before.Attempts+after.Attempts > 0 {
		changes = append(changes, InputChange{Kind: ChangeModel, Before: before.Model, After: after.Model})
	}
	return changes
}

func suppliedDigests(result protocol.Result) map[string]string {
	digests := map[string]string{}
	for _, supplied := range result.Supplied {
		digests[supplied.Name] = supplied.Digest
	}
	return digests
}

// versionChanges leaves out what only one side has, since a build that stops early installs less.
func versionChanges(kind string, before, after map[string]string) []InputChange {
	var changes []InputChange
	for _, name := range slices.Sorted(maps.Keys(after)) {
		if old, both := before[name]; both && old != after[name] {
			changes = append(changes, InputChange{Kind: kind, Name: name, Before: old, After: after[name]})
		}
	}
	return changes
}
