// Package jetstream holds all of Portyard's use of NATS: the embedded server, requests to the
// coordinator, the work queue, records, staging and stored objects.
package jetstream

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/nats-io/nats.go"
	natsjs "github.com/nats-io/nats.go/jetstream"
)

// These errors keep their identity when a request fails with them.
var (
	ErrNotFound = errors.New("not found")
	// ErrStale means that the sender's claim, or its name, now belongs to another.
	ErrStale = errors.New("stale")
	// ErrUnavailable means that the same request may succeed later.
	ErrUnavailable = errors.New("the fleet is unavailable")
	// ErrFull means that the store has no room.
	ErrFull = errors.New("the store is full")
	// ErrDamaged means that content does not match its hash or size.
	ErrDamaged = errors.New("damaged content")
)

var (
	// ErrBusy means that another process has the store open.
	ErrBusy = errors.New("another portyard process has the store open")
	// ErrConflict means that a record has changed since it was read.
	ErrConflict = errors.New("the record has changed")
)

// Errorf returns an error that matches kind without repeating its words.
func Errorf(kind error, format string, args ...any) error {
	return &kindError{kind: kind, text: fmt.Sprintf(format, args...)}
}

type kindError struct {
	kind error
	text string
}

func (e *kindError) Error() string { return e.text }
func (e *kindError) Unwrap() error { return e.kind }

// storeError sorts a failure of JetStream into ErrFull and ErrUnavailable.
func storeError(action string, err error) error {
	if err == nil || errors.Is(err, context.Canceled) || errors.Is(err, ErrDeposed) {
		return err
	}
	if errors.Is(err, nats.ErrMaxPayload) {
		return fmt.Errorf("%s: %w", action, err)
	}
	if api, ok := errors.AsType[*natsjs.APIError](err); ok {
		for _, sign := range []string{"maximum bytes exceeded", "message size exceeds", "no space left", "insufficient resources", "insufficient storage", "resource limits exceeded"} {
			if strings.Contains(api.Description, sign) {
				return fmt.Errorf("%s: %w: %w", action, ErrFull, err)
			}
		}
	}
	return fmt.Errorf("%s: %w: %w", action, ErrUnavailable, err)
}
