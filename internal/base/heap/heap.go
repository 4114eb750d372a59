// Package heap keeps a large heap from doubling.
package heap

import (
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// slack is the garbage that a large heap may hold, unless that is under a quarter of what is live.
const slack = 200 << 20

// Bound has the garbage collector run sooner as the heap grows, unless GOGC says otherwise. By default, a process
// takes twice the memory that it uses. It never returns.
func Bound() {
	live, current := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}, 100
	for range time.Tick(200 * time.Millisecond) {
		metrics.Read(live)
		if percent := percentFor(live[0].Value.Uint64()); percent != current && os.Getenv("GOGC") == "" {
			current = percent
			debug.SetGCPercent(percent)
		}
	}
}

func percentFor(live uint64) int { return int(min(100, max(25, 100*slack/max(live, 1)))) }
