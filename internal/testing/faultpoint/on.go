//go:build faults

package faultpoint

import (
	"os"
	"path/filepath"
	"time"
)

// Reach holds its caller if the folder $PORTYARD_FAULT_DIR has a file of the point's name. It renames
// the file to <name>.reached, so that only one caller is held, and goes on when that is removed.
func Reach(name string) {
	dir := os.Getenv("PORTYARD_FAULT_DIR")
	armed := filepath.Join(dir, name)
	if dir == "" || os.Rename(armed, armed+".reached") != nil {
		return
	}
	for {
		if _, err := os.Stat(armed + ".reached"); err != nil {
			return
		}
		time.Sleep(10 * time.Millisecond)
	}
}
