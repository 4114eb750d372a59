package sandbox

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/portyard/portyard/internal/base/fileutil"
	"github.com/portyard/portyard/internal/sandbox/engine"
)

// No engine can limit a bind mount's size, so the disk limit is watched. Measuring walks the whole
// tree, which is done seldom, or as soon as the file system's free space says that it may be needed.
const (
	diskGlance  = time.Second
	diskMeasure = time.Minute
)

// watchDisk returns a context that ends when the box uses too much disk, and a function that ends the
// watch and reports whether that happened.
func (c *container) watchDisk(ctx context.Context) (context.Context, func() bool) {
	watched, cancel := context.WithCancelCause(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		ticker := time.NewTicker(diskGlance)
		defer ticker.Stop()
		for {
			select {
			case <-watched.Done():
				return
			case <-ticker.C:
				if c.overDisk(watched) {
					cancel(errDiskLimit)
				}
			}
		}
	}()
	return watched, func() bool {
		cancel(nil)
		<-done
		return errors.Is(context.Cause(watched), errDiskLimit)
	}
}

// diskReading is a box's use of disk, and the free space at that time.
type diskReading struct {
	at         time.Time
	used, free int64
}

func (c *container) overDisk(ctx context.Context) bool {
	c.mu.Lock()
	last := c.disk
	c.mu.Unlock()
	free, _ := fileutil.FreeSpace(c.spec.Dir) // if unknown, the timed measure remains
	if last.used+last.free-free <= c.pool.cfg.Disk && time.Since(last.at) < diskMeasure {
		return false
	}
	// Errors are ignored, since du complains of files that a build removes under it.
	rootSize, _ := c.engine.Output(ctx, "container", "inspect", "--size", "--format", "{{.SizeRw}}", c.name)
	folders, _ := engine.Capture(ctx, c.engine.Host, nil, "du", "-skx", c.engine.Host.Path(c.spec.Dir), c.engine.Host.Path(c.scratch))
	if ctx.Err() != nil {
		return false
	}
	used := leadingNumber(rootSize)
	for line := range strings.Lines(folders) {
		used += leadingNumber(line) << 10
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.disk = diskReading{at: time.Now(), used: used, free: free}
	return used > c.pool.cfg.Disk
}

func leadingNumber(text string) int64 {
	first, _, _ := strings.Cut(strings.TrimSpace(text), "\t")
	number, _ := strconv.ParseInt(first, 10, 64)
	return number
}
