package coordinator

import (
	"context"
	"errors"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/portyard/portyard/coordinator/internal/depends"
	"github.com/portyard/portyard/coordinator/internal/kv"
	"github.com/portyard/portyard/jetstream"
	"github.com/portyard/portyard/protocol"
)

// maxMissing bounds what a record says that its build lacks.
const maxMissing = 5

// noteContents adds to a try what other jobs need to know of its result.
func noteContents(try *protocol.Attempt, result protocol.Result) {
	if result.Status != protocol.StatusPass {
		for _, name := range result.Missing[:min(len(result.Missing), maxMissing)] {
			try.Missing = append(try.Missing, kv.Shorten(name, maxTestNameBytes))
		}
	}
	if contents := result.Contents; contents != nil && result.Status == protocol.StatusPass {
		try.Provides, try.Unshippable = len(contents.Provides), kv.Shorten(contents.Problem, kv.MaxText/2)
		if contents.Problem == "" && contents.Files+contents.Wheels > 0 {
			try.Installs = kv.Shorten(contents.Digest, maxWordBytes)
		}
	}
}

// nameProvidersWriteLocked ends the message of each job that lacked a file with the entry that has it. Only at the
// end of a run is that known of every entry. The caller holds r.write, so no job is reopened meanwhile.
func (c *Coordinator) nameProvidersWriteLocked(ctx context.Context, r *run) error {
	var lacking, providing []*job
	platforms := map[protocol.Platform]depends.Providers{}
	c.locked(func() {
		for _, j := range r.jobs {
			if len(j.record.Missing) > 0 {
				lacking, platforms[j.record.Platform] = append(lacking, j), depends.Providers{}
			} else if j.record.Provides > 0 && j.record.Result != nil {
				providing = append(providing, j)
			}
		}
	})
	if len(lacking) == 0 {
		return nil
	}
	var mu sync.Mutex
	var group errgroup.Group
	group.SetLimit(concurrentWrites)
	for _, j := range providing {
		record := withLock(c, func() protocol.JobRecord { return j.record })
		if providers := platforms[record.Platform]; providers != nil {
			group.Go(func() error {
				result, err := localFleet{c}.ReadResult(ctx, *record.Result)
				if err == nil && result.Contents != nil {
					mu.Lock()
					defer mu.Unlock()
					providers.Add(record.Name, result.Contents.Provides)
				}
				return err
			})
		}
	}
	if err := group.Wait(); errors.Is(err, jetstream.ErrUnavailable) || ctx.Err() != nil {
		return err
	} else if err != nil {
		// "No entry provides it" might be untrue, and the run must still end.
		c.warn(err, "cannot tell which entries provide what others lack", "run", r.record.ID)
		return nil
	}
	var writes errgroup.Group
	writes.SetLimit(concurrentWrites)
	for _, j := range lacking {
		writes.Go(func() error { return c.explainLack(ctx, j, platforms) })
	}
	return writes.Wait()
}

// explainLack rewrites a record that is done, which is no second ending of its job.
func (c *Coordinator) explainLack(ctx context.Context, j *job, platforms map[protocol.Platform]depends.Providers) error {
	j.write.Lock()
	defer j.write.Unlock()
	record := j.record
	explanation := platforms[record.Platform].Explain(&record, j.spec.Package.Depends)
	record.Message, record.Missing = kv.Shorten(record.Message, kv.MaxText/2)+" ("+kv.Shorten(explanation, kv.MaxText/2)+")", nil
	return c.swapJobWriteLocked(ctx, j, record)
}
