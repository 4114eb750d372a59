package recipes

import (
	"time"

	"github.com/portyard/portyard/protocol"
)

// LastBuild returns the node that last worked on a job's project in its lane, and how long that port took.
func (cache *Cache) LastBuild(record protocol.JobRecord) (node string, took time.Duration) {
	key := cacheKeyOf(record)
	var last protocol.Attempt
	if proofs := cache.entry(key).Proofs; len(proofs) > 0 {
		last = proofs[0].Attempt
	}
	if failed := cache.setbacksOf(key).Last; failed != nil && failed.Attempt.FinishedAt.After(last.FinishedAt) {
		last = failed.Attempt
	}
	if record.Lane().Target != record.Target {
		last.Node = last.BuiltOn
	}
	return last.Node, time.Duration(last.BuildSeconds * float64(time.Second))
}
