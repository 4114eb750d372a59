package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/portyard/portyard/internal/base/plain"
	"github.com/portyard/portyard/protocol"
)

// writeModelNotice says which parts of a recipe a model wrote, if any.
func writeModelNotice(out *page, port Port) {
	var parts, titles []string
	for index, patch := range port.recipe().Patches {
		if patch.Origin == protocol.OriginLLM {
			parts = append(parts, fmt.Sprintf("Patch %d: %s", index+1, text(patch.Title)))
			titles = append(titles, patch.Title)
		}
	}
	for _, made := range port.Result.Repairs {
		isPatch := slices.ContainsFunc(titles, func(title string) bool { return strings.HasPrefix(made.Summary, title) })
		if made.Kept && made.Origin == protocol.OriginLLM && !isPatch {
			parts = append(parts, "Repair: "+text(made.Summary))
		}
	}
	if len(parts) > 0 {
		out.para("**A language model wrote these parts of the recipe. Read them before you ship this port or send a patch upstream:** " +
			"a build and its tests cannot show that they are right.")
		out.bullets(parts...)
	}
}

const maxShownDiffBytes = 16 << 10

// shownDiff cuts a long diff between lines, and says so.
func shownDiff(diff string) string {
	if len(diff) <= maxShownDiffBytes {
		return diff
	}
	kept := diff[:strings.LastIndexByte(diff[:maxShownDiffBytes], '\n')+1]
	rest := len(slices.Collect(strings.Lines(diff[len(kept):])))
	return fmt.Sprintf("%s(and %s: recipe.json has the whole patch)", kept, plain.Count(rest, "more line"))
}
