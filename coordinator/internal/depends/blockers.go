package depends

import (
	"cmp"
	"slices"

	"github.com/portyard/portyard/protocol"
)

// shownBlockers is how many a run's record names.
const shownBlockers = 10

// Blockers counts the jobs that each entry blocks, by their entries. The zero value is empty.
type Blockers struct{ jobs map[string]map[string]int }

// Count adds a record with a step of 1, and takes it away with -1.
func (b *Blockers) Count(record *protocol.JobRecord, step int) {
	for _, name := range record.BlockedBy {
		if b.jobs == nil {
			b.jobs = map[string]map[string]int{}
		}
		if b.jobs[name] == nil {
			b.jobs[name] = map[string]int{}
		}
		if b.jobs[name][record.Name] += step; b.jobs[name][record.Name] == 0 {
			delete(b.jobs[name], record.Name)
		}
	}
}

// Worst returns the entries that block the most others, in that order.
func (b *Blockers) Worst() (worst []protocol.Blocker) {
	for name, blocked := range b.jobs {
		if len(blocked) > 0 {
			worst = append(worst, protocol.Blocker{Name: name, Packages: len(blocked)})
		}
	}
	slices.SortFunc(worst, func(a, b protocol.Blocker) int { return cmp.Or(b.Packages-a.Packages, cmp.Compare(a.Name, b.Name)) })
	return worst[:min(len(worst), shownBlockers)]
}
