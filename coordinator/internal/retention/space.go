package retention

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/sys/unix"

	"github.com/portyard/portyard/internal/base/fileutil"
	"github.com/portyard/portyard/jetstream"
)

const (
	pruneInterval       = time.Hour
	urgentPruneInterval = 20 * time.Second
	// refusalMemory outlasts the wait between a node's tries at a commit.
	refusalMemory = 15 * time.Second
	// recordLikeBytes is the size up to which an object, such as a result, may use the reserve.
	recordLikeBytes = 256 << 10
	ballastFile     = "reserve"
	maxBallast      = 64 << 20
)

// Disk is the disk under an embedded server's store.
type Disk struct {
	Dir string
	// Reserve is the free space that uploads must leave for job records.
	Reserve int64
}

// free returns the bytes left on the disk.
func (d Disk) free() (int64, error) {
	free, err := fileutil.FreeSpace(d.Dir)
	if err != nil {
		return 0, fmt.Errorf("measure the disk of %s: %w", d.Dir, err)
	}
	return free, nil
}

// Balance holds a part of the reserve as a file, which no other program can take, and gives it up
// when the disk is nearly full. It returns the free space.
func (d Disk) Balance() (int64, error) {
	free, err := d.free()
	if err != nil {
		return 0, err
	}
	path, size := filepath.Join(d.Dir, ballastFile), min(d.Reserve/2, maxBallast)
	switch _, err := os.Stat(path); {
	case err == nil && free < size:
		if err := os.Remove(path); err != nil {
			return 0, err
		}
		return d.free()
	case errors.Is(err, fs.ErrNotExist) && size > 0 && free > d.Reserve+2*size:
		file, err := os.OpenFile(path, os.O_CREATE|os.O_WRONLY, 0o600)
		if err != nil {
			return free, err
		}
		_ = unix.Fallocate(int(file.Fd()), 0, 0, size) // Where it is not supported, the reserve is only watched.
		return free - size, file.Close()
	}
	return free, nil
}

// SpaceKeeper pauses the fleet while the store is full, and prunes it.
type SpaceKeeper struct {
	Pruner    *Pruner
	Staging   *jetstream.Staging
	Retention Retention
	// Disk is nil when the server is external.
	Disk *Disk
	// Pause keeps jobs from starting, until it is called with an empty reason.
	Pause func(reason string)
	Log   *slog.Logger
	Now   func() time.Time

	// Only Guard uses paused, and only PruneIfDue uses prunedAt.
	paused   string
	prunedAt time.Time

	mu sync.Mutex
	// refused is the size of the last object that the disk had no room for.
	refused   int64
	refusedAt time.Time
	diskShort int64
	crowded   bool
}

// admit refuses an object that would eat into the reserve. Its node waits, and tries again.
func (k *SpaceKeeper) admit(size int64) error {
	if size <= recordLikeBytes {
		return nil
	}
	if free, err := k.Disk.free(); err != nil || free-size >= k.Disk.Reserve {
		return err
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.refused, k.refusedAt = size, k.Now()
	return jetstream.Errorf(jetstream.ErrFull, "the coordinator's disk has no room for %s", sizeInWords(size))
}

// Guard measures the disk and the store, and pauses or resumes the fleet.
func (k *SpaceKeeper) Guard(ctx context.Context) error {
	var reason string
	var short int64
	if k.Disk != nil {
		k.Pruner.Objects.AdmitWith(k.admit)
		free, err := k.Disk.Balance()
		if err != nil {
			return err
		}
		if short = k.Disk.Reserve + k.refusedBytes() - free; short > 0 {
			reason = fmt.Sprintf("the store is full: the disk of %s is down to the %s kept for job records; "+
				"free some space there, or lower --reserve", k.Disk.Dir, sizeInWords(k.Disk.Reserve))
			k.setPause(reason)
		}
		if err := k.Staging.Refuse(ctx, free < k.Disk.Reserve); err != nil {
			return err
		}
	}
	stored, err := k.Pruner.Objects.Bytes(ctx)
	if err != nil {
		return err
	}
	limit := k.Retention.MaxBytes
	if reason == "" && limit > 0 && stored >= limit {
		reason = fmt.Sprintf("the store is full: it has reached its size of %s, and what is in use cannot be removed; "+
			"raise --store-size", sizeInWords(limit))
	}
	k.setPause(reason)
	k.mu.Lock()
	defer k.mu.Unlock()
	k.diskShort, k.crowded = max(short, 0), limit > 0 && stored > limit/100*highWater
	return nil
}

func (k *SpaceKeeper) refusedBytes() int64 {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.Now().Sub(k.refusedAt) > refusalMemory {
		return 0
	}
	return k.refused
}

func (k *SpaceKeeper) setPause(reason string) {
	if reason == k.paused {
		return
	}
	k.paused = reason
	k.Pause(reason)
	if reason == "" {
		k.Log.Info("the store has room again, and work goes on")
	} else {
		k.Log.Error("work is paused", "reason", reason)
	}
}

// PruneIfDue prunes every hour, and more often while Guard finds space short.
func (k *SpaceKeeper) PruneIfDue(ctx context.Context) error {
	k.mu.Lock()
	short, interval := k.diskShort, pruneInterval
	if short > 0 || k.crowded {
		interval = urgentPruneInterval
	}
	k.mu.Unlock()
	if k.Now().Sub(k.prunedAt) < interval {
		return nil
	}
	p := &pass{Pruner: k.Pruner, now: k.Now(), diskShort: short}
	if short > 0 {
		p.headroom = k.Disk.Reserve // Or the next upload would pause the fleet again.
	}
	pruned, err := p.run(ctx, k.Retention)
	k.prunedAt = k.Now()
	if pruned != (Pruned{}) {
		k.Log.Info("store pruned", "runs", pruned.Runs, "objects", pruned.Objects, "bytes", pruned.Bytes, "leaks", pruned.Leaks)
	}
	return err
}

func sizeInWords(bytes int64) string { return humanize.IBytes(uint64(bytes)) }
