package report

import (
	"cmp"

	"github.com/portyard/portyard/protocol"
)

// PatchRow is a recipe's patch without its diff.
type PatchRow struct {
	ID     string          `json:"id"`
	Title  string          `json:"title"`
	Origin protocol.Origin `json:"origin"`
	Fit    protocol.Fit    `json:"fit,omitempty"`
}

func patchRows(recipe *protocol.Recipe) []PatchRow {
	if recipe == nil {
		return nil
	}
	return each(recipe.AllPatches(), func(patch protocol.Patch) PatchRow {
		return PatchRow{patch.ID(), patch.Title, cmp.Or(patch.Origin, protocol.OriginPerson), patch.Fit}
	})
}
