// Package usage marks an error as a mistake in the command line, the settings or a list.
package usage

import (
	"errors"
	"fmt"
)

type mistake struct{ error }

func (m mistake) Unwrap() error { return m.error }

// Errorf formats an error as fmt.Errorf does, and marks it.
func Errorf(format string, args ...any) error { return mistake{fmt.Errorf(format, args...)} }

// Mark marks an error, and leaves nil alone.
func Mark(err error) error {
	if err == nil {
		return nil
	}
	return mistake{err}
}

// Is reports whether err, or an error that it wraps, is marked.
func Is(err error) bool { return errors.As(err, new(mistake)) }
