package rules

import (
	"context"
	"slices"
)

// Names lists every rule.
func Names() []string {
	var names []string
	for _, r := range catalogue {
		names = append(names, r.name)
	}
	return append(names, "other-plan")
}

// Ask returns what one rule proposes. A case without a failure goes to the rules that need no build.
func Ask(ctx context.Context, name string, c Case) ([]Proposal, error) {
	if name == "other-plan" {
		return OtherPlans(c), nil
	}
	table := catalogue
	if c.Failure.Cause == "" {
		table = anticipating
	}
	var proposals []Proposal
	b := newFailedBuild(ctx, c)
	for _, r := range table {
		if r.name != name {
			continue
		}
		for _, d := range r.propose(b) {
			if d.changed() {
				proposals = append(proposals, d.proposal(r))
			}
		}
	}
	return proposals, b.err
}

// Spy shows see each case that a port puts to the rules, until the returned function is called.
func Spy(see func(ctx context.Context, c Case)) (stop func()) {
	spy := rule{name: "spy", propose: func(b *failedBuild) []*draft {
		see(b.ctx, b.Case)
		return nil
	}}
	catalogue, anticipating = slices.Insert(catalogue, 0, spy), slices.Insert(anticipating, 0, spy)
	return func() { catalogue, anticipating = catalogue[1:], anticipating[1:] }
}
