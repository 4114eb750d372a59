package engine

import (
	"cmp"
	"context"
	"errors"
	"io"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/portyard/portyard/internal/base/wait"
	"github.com/portyard/portyard/protocol"
)

const (
	defaultStallLimit = 5 * time.Minute
	// stallGlances is how many looks in a row must find a download stalled.
	stallGlances = 5
	// hostPatience multiplies the limit outside a container, where output is the only sign of progress.
	hostPatience = 6
	// leastBytes, received between two looks, is more than an idle link's chatter.
	leastBytes = 4 << 10
	// busyTick is how often a container must use a clock tick of 10 ms to count as working.
	busyTick = 200 * time.Millisecond
)

// downloader matches the programs that, when they are idle and have no child, wait for the network.
// The names are the kernel's, cut to 15 bytes; http and https are apt's.
var downloader = regexp.MustCompile(`^(?:https?|apk|go|cargo|rustup|curl|wget|git-remote-.*|pip[\d.]*|npm.*)$`)

// activityScript prints the network's counters, and the state of each process but its own.
const activityScript = `cat /proc/net/dev; for p in /proc/[0-9]*; do [ "$p" = /proc/$$ ] || cat "$p/stat" 2>/dev/null; done; true`

// activity is what a container has done so far.
type activity struct {
	received, cpuTicks int64
	// waiter is a downloader that has no child, if there is one.
	waiter string
}

func parseActivity(text string) (a activity) {
	downloaders, parents := map[string]string{}, map[string]bool{}
	number := func(text string) int64 { n, _ := strconv.ParseInt(text, 10, 64); return n }
	for line := range strings.Lines(text) {
		pid, rest, isProcess := strings.Cut(line, " (")
		if end := strings.LastIndex(rest, ") "); isProcess && end >= 0 {
			// The fields are proc(5)'s from the third on: state, parent, and at 11 to 14 the CPU times.
			if fields := strings.Fields(rest[end+2:]); len(fields) > 14 && fields[0] != "Z" {
				parents[fields[1]] = true
				a.cpuTicks += number(fields[11]) + number(fields[12]) + number(fields[13]) + number(fields[14])
				if downloader.MatchString(rest[:end]) {
					downloaders[pid] = rest[:end]
				}
			}
		} else if _, counters, ok := strings.Cut(line, ":"); ok {
			bytes, _, _ := strings.Cut(strings.TrimSpace(counters), " ")
			a.received += number(bytes)
		}
	}
	for pid, name := range downloaders {
		if !parents[pid] {
			a.waiter = name
		}
	}
	return a
}

// StallWatch ends a command whose download has stopped. The command's output must be written to it too.
type StallWatch struct {
	spoke  atomic.Bool
	ctx    context.Context
	cancel context.CancelCauseFunc
	done   chan struct{}
}

// WatchDownloads returns a context that ends when a container prints nothing, receives nothing and uses
// no CPU while a downloader waits in it. Without a container, a longer silence ends it.
func (e *Engine) WatchDownloads(ctx context.Context, container string) (context.Context, *StallWatch) {
	w := &StallWatch{done: make(chan struct{})}
	w.ctx, w.cancel = context.WithCancelCause(ctx)
	limit := cmp.Or(e.StallLimit, defaultStallLimit)
	if container == "" {
		limit *= hostPatience
	}
	go func() {
		defer close(w.done)
		glance := limit / stallGlances
		var last activity
		for stalled := 0; wait.For(w.ctx, glance); {
			now := activity{}
			if !w.spoke.Swap(false) {
				now = e.activityOf(w.ctx, container)
			}
			moved := now.received-last.received >= leastBytes || now.cpuTicks-last.cpuTicks > int64(glance/busyTick)
			if last, stalled = now, stalled+1; now.waiter == "" || moved {
				stalled = 0
			} else if stalled == stallGlances {
				w.cancel(protocol.Errorf(protocol.CauseNetwork, "%w for %s (%s): check the node's network", errStalled, limit, now.waiter))
			}
		}
	}()
	return w.ctx, w
}

var errStalled = errors.New("a download made no progress")

func (e *Engine) activityOf(ctx context.Context, container string) activity {
	if container == "" {
		return activity{waiter: "an image"}
	}
	text, _ := e.Output(ctx, "exec", container, "/bin/sh", "-c", activityScript) // What cannot be seen is not called stalled.
	return parseActivity(text)
}

func (w *StallWatch) Write(text []byte) (int, error) {
	w.spoke.Store(true)
	return len(text), nil
}

// End stops the watch. It returns an error if the watch ended the command.
func (w *StallWatch) End() error {
	w.cancel(nil)
	<-w.done
	if err := context.Cause(w.ctx); errors.Is(err, errStalled) {
		return err
	}
	return nil
}

// StreamDownload is Stream for a process that downloads, in the named container or on the host.
func (e *Engine) StreamDownload(ctx context.Context, container string, process Process) error {
	watched, watch := e.WatchDownloads(ctx, container)
	process.Stderr = io.MultiWriter(watch, cmp.Or(process.Stderr, io.Discard))
	process.Stdout = io.MultiWriter(watch, cmp.Or(process.Stdout, io.Discard))
	err := Stream(watched, e.Host, process)
	return cmp.Or(watch.End(), err)
}
