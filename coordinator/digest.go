package coordinator

import (
	"context"
	"slices"

	"github.com/portyard/portyard/protocol"
)

// digestWaiting is how many jobs a digest names for each reason to wait.
const digestWaiting = 20

// Digest is the part of a run that needs a person's eye.
type Digest struct {
	// Jobs leaves out the passes that have no concession or failed test, and most jobs that wait.
	Jobs []protocol.JobRecord `json:"jobs"`
	// MoreWaiting counts the waiting jobs that were left out, by their reason.
	MoreWaiting map[string]int `json:"more_waiting,omitempty"`
}

// digestFilter counts the waiting jobs that it has seen, by their reason.
type digestFilter map[string]int

func (s digestFilter) drops(record *protocol.JobRecord, waiting string) bool {
	if waiting != "" {
		s[waiting]++
		return s[waiting] > digestWaiting
	}
	return record.State == protocol.JobDone && record.Status == protocol.StatusPass && len(record.Concessions) == 0 && record.Tests != protocol.TestsFailed
}

func (c *Coordinator) digestRun(ctx context.Context, id string) (Digest, error) {
	r, err := c.findRun(id)
	if err != nil {
		return Digest{}, err
	}
	digest, seen, active := Digest{MoreWaiting: map[string]int{}}, digestFilter{}, false
	c.locked(func() {
		active = r.jobs != nil
		c.explainWaitsLocked(r, r.jobs)
		interrupted := c.interruptedLocked(r)
		for _, j := range r.jobs {
			if !seen.drops(&j.record, j.waiting) {
				digest.Jobs = append(digest.Jobs, j.viewLocked(interrupted))
			}
		}
	})
	if !active {
		digest.Jobs, err = c.jobsOf(ctx, r)
		digest.Jobs = slices.DeleteFunc(digest.Jobs, func(record protocol.JobRecord) bool { return seen.drops(&record, record.Waiting) })
	}
	for reason, jobs := range seen {
		digest.MoreWaiting[reason] = max(0, jobs-digestWaiting)
	}
	return digest, err
}
