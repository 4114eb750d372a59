// Package heap keeps a large heap from doubling.
package heap

import (
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// roomy is the memory up to which garbage may be as large as what is in use, as is Go's default.
const roomy = 800 << 20

// Bound has the garbage collector run sooner as a process nears a gigabyte, unless GOMEMLIMIT is set. The limit
// stays above what is in use, so that a process which needs more gets it. Bound never returns.
func Bound() {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	for range time.Tick(time.Second / 2) {
		if metrics.Read(live); os.Getenv("GOMEMLIMIT") == "" {
			debug.SetMemoryLimit(max(roomy, int64(live[0].Value.Uint64())*4/3))
		}
	}
}
