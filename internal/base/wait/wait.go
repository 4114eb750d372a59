// Package wait has the pause that a context can cut short.
package wait

import (
	"context"
	"time"
)

// For waits, and reports whether ctx outlived the wait.
func For(ctx context.Context, duration time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(duration):
		return true
	}
}
