package atesor

import (
	"encoding/json"
	"reflect"

	"github.com/portyard/portyard/protocol"
)

// Merged is what an import changes.
type Merged struct {
	// Write holds the entries to store.
	Write []protocol.CacheEntry
	// Each imported entry is counted once. Proven ones keep the recipe that Portyard verified.
	Added, Updated, Unchanged, Proven int
}

type cacheKey struct {
	project  string
	platform protocol.Platform
	target   protocol.Target
}

func keyOf(entry protocol.CacheEntry) cacheKey {
	return cacheKey{entry.Project, entry.Platform, entry.Target}
}

// originalOf returns the zero value for an entry that was not imported.
func originalOf(entry protocol.CacheEntry) original {
	var kept original
	_ = json.Unmarshal(entry.Imported, &kept)
	return kept
}

// Merge says how imported entries change the cache. A verified recipe is never replaced.
func Merge(existing, imported []protocol.CacheEntry) Merged {
	stored := map[cacheKey]protocol.CacheEntry{}
	for _, entry := range existing {
		stored[keyOf(entry)] = entry
	}
	var merged Merged
	written := map[cacheKey]int{}
	for _, entry := range imported {
		incoming := originalOf(entry)
		// Atesor can hold one project under two names. The second is kept for export, under a key that no job has.
		if other := originalOf(stored[keyOf(entry)]); other.Package != "" && (other.Package != incoming.Package || other.Sandbox != incoming.Sandbox) {
			entry.Project += "#" + incoming.Package + "/" + incoming.Sandbox
		}
		key := keyOf(entry)
		current, found := stored[key]
		switch {
		case !found:
			merged.Added++
		case sameJSON(current.Imported, entry.Imported):
			merged.Unchanged++
			continue
		case len(current.Proofs) > 0:
			merged.Proven++
			current.Imported = entry.Imported
			entry = current
		default:
			merged.Updated++
		}
		stored[key] = entry
		if index, again := written[key]; again {
			merged.Write[index] = entry
		} else {
			written[key], merged.Write = len(merged.Write), append(merged.Write, entry)
		}
	}
	return merged
}

func sameJSON(a, b json.RawMessage) bool {
	var left, right any
	return json.Unmarshal(a, &left) == nil && json.Unmarshal(b, &right) == nil && reflect.DeepEqual(left, right)
}
