package retention

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/portyard/portyard/coordinator/internal/kv"
	"github.com/portyard/portyard/jetstream"
	"github.com/portyard/portyard/protocol"
)

const (
	// deleteGrace protects an object between its storing and the write of the record that names it.
	// evictGrace is for an object that a record already names: deleting one just as it is reused costs only a build.
	deleteGrace = 10 * time.Minute
	evictGrace  = time.Minute
	// Past highWater percent of its size, the store is pruned to lowWater.
	highWater = 90
	lowWater  = 80
)

// Retention limits what the store keeps. Zero is no limit. Recipes are never removed.
type Retention struct {
	MaxAge time.Duration `json:"max_age,omitempty"`
	// MaxBytes is for all stored objects together.
	MaxBytes int64 `json:"max_bytes,omitempty"`
}

// Pruned is what one pass of retention removed.
type Pruned struct {
	Runs    int   `json:"runs"`
	Objects int   `json:"objects"`
	Bytes   int64 `json:"bytes"`
	// Leaks counts the writes that a crash left unfinished.
	Leaks int `json:"leaks"`
}

// Fleet is the owner of the runs.
type Fleet interface {
	// Runs returns every run, newest first.
	Runs(ctx context.Context) ([]protocol.Run, error)
	Schedules(ctx context.Context) ([]protocol.Schedule, error)
	// AddUses adds the objects that runs name, and returns which runs have not ended.
	AddUses(uses Uses) (unfinished map[string]bool)
	DeleteRun(ctx context.Context, id string) error
}

// Pruner removes runs and objects from a store.
type Pruner struct {
	Fleet Fleet
	Cache interface {
		Records() ([]protocol.CacheEntry, []protocol.Setbacks)
	}
	Objects *jetstream.Objects
	// Misreads is that of the store.
	Misreads func() int64
	// Jobs and Names are the buckets of job records and of kv.NamedObject.
	Jobs, Names *jetstream.Bucket
	pruning     sync.Mutex
}

// Prune makes one pass over the store. DiskShort is the bytes by which the disk lacks its reserve.
func (pruner *Pruner) Prune(ctx context.Context, retention Retention, diskShort int64, now time.Time) (Pruned, error) {
	pruner.pruning.Lock()
	defer pruner.pruning.Unlock()
	p := &pass{Pruner: pruner, now: now, diskShort: diskShort}
	if retention.MaxAge > 0 {
		p.cutOff = now.Add(-retention.MaxAge)
	}
	runs, err := p.expendableRuns(ctx)
	if err != nil {
		return Pruned{}, err
	}
	expired := len(runs)
	if at := slices.IndexFunc(runs, func(run protocol.Run) bool { return !lastActive(run).Before(p.cutOff) }); at >= 0 {
		expired = at
	}
	if err := p.deleteRuns(ctx, runs[:expired]); err != nil {
		return p.pruned, err
	}
	if p.pruned.Leaks, err = p.Objects.SweepChunks(ctx); err != nil {
		return p.pruned, err
	}
	stored, err := p.Objects.Bytes(ctx)
	if err != nil {
		return p.pruned, err
	}
	if retention.MaxBytes > 0 && stored > retention.MaxBytes/100*highWater {
		p.excess = stored - retention.MaxBytes/100*lowWater
	}
	for runs = runs[expired:]; ; {
		if err := p.evict(ctx); err != nil {
			return p.pruned, err
		}
		// Stop if enough is freed, or if deleting every run would not make the store fit.
		if p.pruned.Bytes+p.spared >= p.excess || len(runs) == 0 || p.essential > retention.MaxBytes+p.ofRuns {
			return p.pruned, p.forgetNames(ctx)
		}
		// Only essential objects are left, so the oldest tenth of the runs go.
		tenth := (len(runs) + 9) / 10
		if err := p.deleteRuns(ctx, runs[:tenth]); err != nil {
			return p.pruned, err
		}
		runs = runs[tenth:]
	}
}

func lastActive(run protocol.Run) time.Time {
	if run.FinishedAt.IsZero() {
		return run.CreatedAt
	}
	return run.FinishedAt
}

// expendableRuns returns the runs that may go, oldest first. The last to have ended of each
// schedule stays, as the next one is compared with it.
func (pruner *Pruner) expendableRuns(ctx context.Context) ([]protocol.Run, error) {
	schedules, scheduleErr := pruner.Fleet.Schedules(ctx)
	runs, err := pruner.Fleet.Runs(ctx)
	keepLatest := map[string]bool{}
	for _, schedule := range schedules {
		keepLatest[schedule.Name] = true
	}
	var expendable []protocol.Run
	for _, run := range runs {
		if run.Ended() && keepLatest[run.Schedule] {
			delete(keepLatest, run.Schedule)
		} else if run.State != protocol.RunRunning {
			expendable = append(expendable, run)
		}
	}
	slices.SortFunc(expendable, func(a, b protocol.Run) int { return lastActive(a).Compare(lastActive(b)) })
	return expendable, errors.Join(scheduleErr, err)
}

// pass is one call of Prune.
type pass struct {
	*Pruner
	now, cutOff time.Time
	// excess and diskShort are the bytes to free.
	excess, diskShort int64
	pruned            Pruned
	// These are bytes, as of the last eviction. Spared objects are within their grace, and can go
	// soon. ofRuns is the part of the essential objects that deleting their runs would free.
	spared, essential, ofRuns int64
}

func (p *pass) deleteRuns(ctx context.Context, runs []protocol.Run) error {
	for _, run := range runs {
		if err := p.Fleet.DeleteRun(ctx, run.ID); errors.Is(err, jetstream.ErrUnavailable) || ctx.Err() != nil {
			return err
		} else if err == nil { // Otherwise a retry has reopened it.
			p.pruned.Runs++
		}
	}
	return nil
}

func (p *pass) evict(ctx context.Context) error {
	objects, err := p.Objects.List(ctx)
	if err != nil {
		return err
	}
	uses, err := p.FindUses(ctx)
	if err != nil {
		return err
	}
	rank := func(object jetstream.StoredObject) int {
		switch use, used := uses[object.Name]; {
		case !used || use.LastUsed.Before(p.cutOff):
			return 0
		case use.Kind == protocol.ObjectOutputs:
			return 1
		}
		return 2
	}
	slices.SortFunc(objects, func(a, b jetstream.StoredObject) int {
		return cmp.Or(rank(a)-rank(b), uses[a.Name].LastUsed.Compare(uses[b.Name].LastUsed))
	})
	p.spared, p.essential, p.ofRuns = 0, 0, 0
	for _, object := range objects {
		use, used := uses[object.Name]
		if use.Essential {
			p.essential += object.Size
			if use.Kind == "result" || use.Kind == "manifest" {
				p.ofRuns += object.Size
			}
			continue
		}
		if freed := p.pruned.Bytes + p.spared; rank(object) > 0 && freed >= p.excess && (rank(object) > 1 || freed >= p.diskShort) {
			continue
		}
		grace := deleteGrace
		if used {
			grace = evictGrace
		}
		deleted, err := p.Objects.Delete(ctx, object.Name, time.Since(p.now.Add(-grace)))
		if err != nil {
			return err
		}
		if deleted {
			p.pruned.Objects++
			p.pruned.Bytes += object.Size
		} else {
			p.spared += object.Size
		}
	}
	return nil
}

// forgetNames removes the old names of sources and images whose objects have gone.
func (p *pass) forgetNames(ctx context.Context) error {
	objects, err := p.Objects.List(ctx)
	if err != nil {
		return err
	}
	stored := map[string]bool{}
	for _, object := range objects {
		stored[object.Name] = true
	}
	return p.Names.Each(ctx, ">", func(record jetstream.Record) error {
		var named kv.NamedObject
		if err := record.Decode(&named); err != nil || stored[named.Object.Name] || named.At.After(p.now.Add(-deleteGrace)) {
			return err
		}
		return p.Names.Delete(ctx, record.Key)
	})
}
