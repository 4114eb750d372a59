package retention

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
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

// ErrReopened is what Fleet.DeleteRun returns for a run that a retry has taken up again.
var ErrReopened = errors.New("the run has not ended")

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
	Log     *slog.Logger
	// Misreads is that of the store.
	Misreads func() int64
	// Jobs and Names are the buckets of job records and of kv.NamedObject.
	Jobs, Names *jetstream.Bucket
	pruning     sync.Mutex
}

// Prune makes one pass over the store. DiskShort is the bytes by which the disk lacks its reserve.
func (pruner *Pruner) Prune(ctx context.Context, retention Retention, diskShort int64, now time.Time) (Pruned, error) {
	return (&pass{Pruner: pruner, now: now, diskShort: diskShort}).run(ctx, retention)
}

// run goes on past a run that cannot be deleted, and reports it at the end.
func (p *pass) run(ctx context.Context, retention Retention) (Pruned, error) {
	p.pruning.Lock()
	defer p.pruning.Unlock()
	if retention.MaxAge > 0 {
		p.cutOff = p.now.Add(-retention.MaxAge)
	}
	runs, err := p.expendableRuns(ctx)
	if err != nil {
		return Pruned{}, err
	}
	expired := len(runs)
	if at := slices.IndexFunc(runs, func(run protocol.Run) bool { return !run.FinishedAt.Before(p.cutOff) }); at >= 0 {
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
			return p.pruned, errors.Join(p.undeleted, p.forgetNames(ctx))
		}
		// Only essential objects are left, so the oldest tenth of the runs go.
		tenth := (len(runs) + 9) / 10
		if err := p.deleteRuns(ctx, runs[:tenth]); err != nil {
			return p.pruned, err
		}
		runs = runs[tenth:]
	}
}

// expendableRuns returns the runs that may go, oldest first. The last to have ended of each
// schedule stays, as the next one is compared with it.
func (p *pass) expendableRuns(ctx context.Context) ([]protocol.Run, error) {
	schedules, scheduleErr := p.Fleet.Schedules(ctx)
	runs, err := p.Fleet.Runs(ctx)
	if at := slices.IndexFunc(runs, func(run protocol.Run) bool { return run.Ended() && !run.Health && !run.Kind.Aside() }); at >= 0 {
		p.newestBegan = runs[at].CreatedAt
	}
	keepLatest := map[string]bool{}
	for _, schedule := range schedules {
		keepLatest[schedule.Name] = true
	}
	var expendable []protocol.Run
	for _, run := range runs {
		if run.Ended() && keepLatest[run.Schedule] {
			delete(keepLatest, run.Schedule)
		} else if run.Ended() || run.Kind == protocol.KindProbe && run.State == protocol.RunInterrupted {
			expendable = append(expendable, run)
		}
	}
	slices.SortFunc(expendable, func(a, b protocol.Run) int { return a.FinishedAt.Compare(b.FinishedAt) })
	return expendable, errors.Join(scheduleErr, err)
}

// pass is one call of Prune.
type pass struct {
	*Pruner
	now, cutOff time.Time
	// newestBegan is when the newest run that has ended was submitted.
	newestBegan time.Time
	// excess and diskShort are the bytes to free. Headroom is freed beyond diskShort, from older runs only.
	excess, diskShort, headroom int64
	undeleted                   error
	pruned                      Pruned
	// These are bytes, as of the last eviction. Spared objects are within their grace, and can go
	// soon. ofRuns is the part of the essential objects that deleting their runs would free.
	spared, essential, ofRuns int64
}

func (p *pass) deleteRuns(ctx context.Context, runs []protocol.Run) error {
	for _, run := range runs {
		switch err := p.Fleet.DeleteRun(ctx, run.ID); {
		case err == nil:
			p.pruned.Runs++
		case errors.Is(err, jetstream.ErrUnavailable) || ctx.Err() != nil:
			return err
		case !errors.Is(err, ErrReopened) && !errors.Is(err, jetstream.ErrNotFound):
			p.undeleted = errors.Join(p.undeleted, fmt.Errorf("delete run %s: %w", run.ID, err))
		}
	}
	return nil
}

// The ranks of objects, in the order in which they are evicted.
const (
	rankUnused = iota
	rankOldOutputs
	rankOld
	rankNewestOutputs
	rankNewest
)

func (p *pass) rank(use Use, used bool) int {
	newest, outputs := !p.newestBegan.IsZero() && !use.LastUsed.Before(p.newestBegan), use.Kind == protocol.ObjectOutputs
	switch {
	case !used || use.LastUsed.Before(p.cutOff):
		return rankUnused
	case newest && outputs:
		return rankNewestOutputs
	case newest:
		return rankNewest
	case outputs:
		return rankOldOutputs
	}
	return rankOld
}

// wantsGone reports whether to evict an object of a rank. NewestOutputs is the size of those not yet looked at.
func (p *pass) wantsGone(rank int, newestOutputs int64) bool {
	freed := p.pruned.Bytes + p.spared
	switch {
	case rank == rankUnused || freed < p.excess:
		return true
	case rank == rankOldOutputs:
		return freed < p.diskShort+p.headroom
	}
	// The newest run gives up its outputs only if that ends the shortage.
	return rank == rankNewestOutputs && freed < p.diskShort && freed+newestOutputs >= p.diskShort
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
		use, used := uses[object.Name]
		return p.rank(use, used)
	}
	var newestOutputs int64
	for _, object := range objects {
		if rank(object) == rankNewestOutputs && !uses[object.Name].Essential {
			newestOutputs += object.Size
		}
	}
	slices.SortFunc(objects, func(a, b jetstream.StoredObject) int {
		return cmp.Or(rank(a)-rank(b), uses[a.Name].LastUsed.Compare(uses[b.Name].LastUsed))
	})
	p.spared, p.essential, p.ofRuns = 0, 0, 0
	for _, object := range objects {
		use, used := uses[object.Name]
		if use.Essential {
			p.essential += object.Size
			if use.Kind == "result" || use.Kind == "manifest" || use.DependedOn && use.Kind != kv.NamedPublished {
				p.ofRuns += object.Size
			}
			continue
		}
		wanted := p.wantsGone(rank(object), newestOutputs)
		if rank(object) == rankNewestOutputs {
			newestOutputs -= object.Size
		}
		if !wanted {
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
		if deleted && rank(object) != rankUnused {
			p.Log.Warn("evicted to make room", "kind", use.Kind, "object", object.Name, "bytes", object.Size, "used", use.LastUsed)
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
