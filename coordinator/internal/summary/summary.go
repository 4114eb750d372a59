// Package summary holds what the dashboard shows of a whole run, so that a page need not read every record.
//
// A summary is derived data. Each part names the runs that it was made from, and is made again when they change.
package summary

import (
	"fmt"
	"slices"

	"github.com/portyard/portyard/protocol"
)

// format rises when a summary comes to hold something else, such as a new trait. Older ones are then made again.
const format = 1

// Summary is the object that is stored for a large run.
type Summary struct {
	Version  int       `json:"version"`
	Index    *Index    `json:"index"`
	Overview *Overview `json:"overview"`
}

// Basis tells the state of the runs that something was made from.
type Basis []string

// BasisOf rests on this: no verdict of a run changes unless its round or its tally does.
func BasisOf(runs ...protocol.Run) (basis Basis) {
	for _, run := range runs {
		basis = append(basis, fmt.Sprint(format, " ", run.ID, " ", run.Round, " ", run.Tally))
	}
	return basis
}

// Holds reports whether it is still that of the first of these runs.
func (b Basis) Holds(runs ...protocol.Run) bool {
	return len(b) > 0 && len(b) <= len(runs) && slices.Equal(b, BasisOf(runs[:len(b)]...))
}
