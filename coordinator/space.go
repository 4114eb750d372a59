package coordinator

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/sys/unix"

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
	var stat unix.Statfs_t
	if err := unix.Statfs(d.Dir, &stat); err != nil {
		return 0, fmt.Errorf("measure the disk of %s: %w", d.Dir, err)
	}
	return int64(stat.Bavail) * stat.Bsize, nil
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

// spaceKeeper pauses the fleet while the store is full, and prunes it.
type spaceKeeper struct {
	c         *Coordinator
	retention Retention
	disk      *Disk

	// Only guard uses paused, and only pruneIfDue prunedAt.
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
func (k *spaceKeeper) admit(size int64) error {
	if size <= recordLikeBytes {
		return nil
	}
	if free, err := k.disk.free(); err != nil || free-size >= k.disk.Reserve {
		return err
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.refused, k.refusedAt = size, time.Now()
	return jetstream.Errorf(jetstream.ErrFull, "the coordinator's disk has no room for %s", sizeInWords(size))
}

func (k *spaceKeeper) guard(ctx context.Context) error {
	var reason string
	var short int64
	if k.disk != nil {
		k.c.store.Objects.AdmitWith(k.admit)
		free, err := k.disk.Balance()
		if err != nil {
			return err
		}
		if short = k.disk.Reserve + k.awaited() - free; short > 0 {
			reason = fmt.Sprintf("the store is full: the disk of %s is down to the %s kept for job records; free some space there, or lower --reserve", k.disk.Dir, sizeInWords(k.disk.Reserve))
			k.pause(reason)
		}
		if err := k.c.store.Staging.Refuse(ctx, free < k.disk.Reserve); err != nil {
			return err
		}
	}
	stored, err := k.c.store.Objects.Bytes(ctx)
	if err != nil {
		return err
	}
	limit := k.retention.MaxBytes
	if reason == "" && limit > 0 && stored >= limit {
		reason = fmt.Sprintf("the store is full: it has reached its size of %s, and what is in use cannot be removed; raise --store-size", sizeInWords(limit))
	}
	k.pause(reason)
	k.mu.Lock()
	defer k.mu.Unlock()
	k.diskShort, k.crowded = max(short, 0), limit > 0 && stored > limit/100*highWater
	return nil
}

func (k *spaceKeeper) awaited() int64 {
	k.mu.Lock()
	defer k.mu.Unlock()
	if time.Since(k.refusedAt) > refusalMemory {
		return 0
	}
	return k.refused
}

func (k *spaceKeeper) pause(reason string) {
	if reason == k.paused {
		return
	}
	k.paused = reason
	k.c.Pause(reason)
	if reason == "" {
		k.c.log.Info("the store has room again, and work goes on")
	} else {
		k.c.log.Error("work is paused", "reason", reason)
	}
}

func (k *spaceKeeper) pruneIfDue(ctx context.Context) error {
	k.mu.Lock()
	short, interval := k.diskShort, pruneInterval
	if short > 0 || k.crowded {
		interval = urgentPruneInterval
	}
	k.mu.Unlock()
	if time.Since(k.prunedAt) < interval {
		return nil
	}
	if short > 0 {
		short += k.disk.Reserve // Or the next upload would pause the fleet again.
	}
	pruned, err := k.c.prune(ctx, k.retention, short, time.Now())
	k.prunedAt = time.Now()
	if pruned != (Pruned{}) {
		k.c.log.Info("store pruned", "runs", pruned.Runs, "objects", pruned.Objects, "bytes", pruned.Bytes, "leaks", pruned.Leaks)
	}
	return err
}

func sizeInWords(bytes int64) string { return humanize.IBytes(uint64(bytes)) }
