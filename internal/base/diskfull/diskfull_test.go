package diskfull

import (
	"errors"
	"io/fs"
	"syscall"
	"testing"
)

func TestIs(t *testing.T) {
	for err, want := range map[error]bool{
		&fs.PathError{Op: "write", Path: "a", Err: syscall.ENOSPC}: true,
		&fs.PathError{Op: "write", Path: "a", Err: syscall.EDQUOT}: true,
		errors.New("fatal: write error: No space left on device"):  true,
		&fs.PathError{Op: "write", Path: "a", Err: syscall.EIO}:    false,
		nil: false,
	} {
		if got := Is(err); got != want {
			t.Errorf("Is(%v) = %t, want %t", err, got, want)
		}
	}
}
