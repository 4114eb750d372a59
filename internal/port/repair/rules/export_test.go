package rules

import (
	"context"
	"slices"
)

// Names lists every rule.
func Names() []string {
	var names []string
	for _, r := range slices.Concat(catalogue, behaviourRules, anticipating, improving) {
		names = addNew(names, r.name)
	}
	return append(names, "other-plan")
}

// AnswersDifferences reports whether a rule is asked about differences from the twin.
func AnswersDifferences(name string) bool {
	return slices.ContainsFunc(behaviourRules, func(r rule) bool { return r.name == name })
}

// Ask returns what one rule proposes. A case without a failure goes to the rules that need no build.
func Ask(ctx context.Context, name string, c Case) ([]Proposal, error) {
	if name == "other-plan" {
		return OtherPlans(c), nil
	}
	b := newFailedBuild(ctx, c)
	table := b.rulesFor()
	if c.Failure.Cause == "" {
		table = slices.Concat(anticipating, improving)
	}
	var proposals []Proposal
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
	behaviourRules, improving = slices.Insert(behaviourRules, 0, spy), slices.Insert(improving, 0, spy)
	return func() {
		catalogue, anticipating, behaviourRules, improving = catalogue[1:], anticipating[1:], behaviourRules[1:], improving[1:]
	}
}
