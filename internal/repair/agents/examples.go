package agents

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/portyard/portyard/internal/llm"
	"github.com/portyard/portyard/protocol"
)

const (
	maxExamples = 3
	// leastLikeness keeps out a fix that shares no more than its cause and build system.
	leastLikeness = 0.35
)

// similarFixes returns the stored fixes most like wanted. Examples are a help, not a need, so a
// store that does not answer gives none.
func (t *Team) similarFixes(ctx context.Context, role llm.Role, wanted protocol.Fix) []protocol.Fix {
	if t.cfg.Fixes == nil {
		return nil
	}
	stored, err := t.cfg.Fixes(ctx, string(role))
	if err != nil {
		return nil
	}
	fixes := slices.DeleteFunc(slices.Clone(stored), func(fix protocol.Fix) bool { return likeness(fix, wanted) < leastLikeness })
	slices.SortStableFunc(fixes, func(a, b protocol.Fix) int { return cmp.Compare(likeness(b, wanted), likeness(a, wanted)) })
	return fixes[:min(len(fixes), maxExamples)]
}

func likeness(fix, wanted protocol.Fix) float64 {
	sameSystem := fix.BuildSystem != "" && strings.EqualFold(fix.BuildSystem, wanted.BuildSystem)
	score := sharedWords(fix.Error, wanted.Error)
	if fix.Signature != "" && fix.Signature == wanted.Signature {
		score += 2
	}
	if fix.Cause != "" && fix.Cause == wanted.Cause {
		score += 0.15
	}
	switch {
	case sameSystem && wanted.Error == "":
		score++
	case sameSystem:
		score += 0.05
	}
	return score
}

var word = regexp.MustCompile(`[A-Za-z_]\w{2,}`)

// sharedWords is the Jaccard index of two messages' words.
func sharedWords(a, b string) float64 {
	const inA, inB = 1, 2
	seen := map[string]int{}
	for side, text := range map[int]string{inA: a, inB: b} {
		for _, w := range word.FindAllString(strings.ToLower(text), 200) {
			seen[w] |= side
		}
	}
	shared := 0
	for _, sides := range seen {
		if sides == inA|inB {
			shared++
		}
	}
	return float64(shared) / float64(max(len(seen), 1))
}
