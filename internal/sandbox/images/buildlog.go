package images

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/portyard/portyard/internal/base/wait"
)

const buildLogInterval = 5 * time.Second

// buildLog shows the latest line of a build's output at a steady pace, even while the build is silent.
type buildLog struct {
	// Stop returns once nothing more is shown.
	Stop func()

	mu     sync.Mutex
	latest string
}

func showBuildLog(interval time.Duration, show func(line string)) *buildLog {
	ctx, cancel := context.WithCancel(context.Background())
	var showing sync.WaitGroup
	log := &buildLog{latest: "starting", Stop: func() { cancel(); showing.Wait() }}
	showing.Go(func() {
		for started := time.Now(); wait.For(ctx, interval); {
			log.mu.Lock()
			line := log.latest
			log.mu.Unlock()
			show(fmt.Sprintf("%s: %.100s", time.Since(started).Round(time.Second), line))
		}
	})
	return log
}

func (l *buildLog) Write(data []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if line, _, _ := strings.Cut(strings.TrimSpace(string(data)), "\n"); line != "" && !strings.Contains(line, "hook") {
		l.latest = strings.TrimPrefix(line, "I: ")
	}
	return len(data), nil
}
