// Package port takes one package from its pinned source to a verdict. It knows nothing of NATS.
package port

import (
	"context"
	"io"

	"github.com/portyard/portyard/protocol"
)

// Session is a port's link to whoever asked for it.
type Session interface {
	// Dir is an empty scratch folder that the caller removes afterwards.
	Dir() string
	// Log receives the text that becomes protocol.ObjectLog.
	Log() io.Writer
	// Event adds to what becomes protocol.ObjectTrace.
	Event(event protocol.Event)
	// Download copies a stored object to a local path.
	Download(ctx context.Context, object protocol.Object, path string) error
	// Checkpoint saves the progress of a repair.
	Checkpoint(ctx context.Context, checkpoint protocol.Checkpoint) error
	// Fixes returns the fleet's stored fixes for a role, at most a hundred.
	Fixes(ctx context.Context, role string) ([]protocol.Fix, error)
	// Spend adds usage to the run's total, and returns that total.
	Spend(ctx context.Context, usage protocol.Usage) (protocol.Usage, error)
}

// Outcome is a finished port.
type Outcome struct {
	Result protocol.Result
	// Outputs is the file that becomes protocol.ObjectOutputs; empty when there is none.
	Outputs string
	// removed closes once the port's containers are gone.
	removed <-chan struct{}
}

// AwaitCleanup waits for the port's containers to go, which they do while the caller uploads its files.
// It comes before the result is committed.
func (o Outcome) AwaitCleanup() {
	if o.removed != nil {
		<-o.removed
	}
}
