package repair

import (
	"cmp"
	"context"
	"iter"

	"github.com/portyard/portyard/internal/base/tree"
	"github.com/portyard/portyard/internal/port/recipe"
	"github.com/portyard/portyard/internal/port/repair/guard"
	"github.com/portyard/portyard/internal/port/repair/rules"
	"github.com/portyard/portyard/protocol"
)

// edit is a proposal and where it comes from.
type edit struct {
	rules.Proposal
	origin protocol.Origin
	// byFixer is set when its build counts against the Fixer's limit. A model's stored fix is free.
	byFixer bool
	// source is the tree that a model's edit starts from.
	source *tree.Tree
}

// edits yields what rules propose for a state, then the stored fixes for its error.
func (l *loop) edits(ctx context.Context, from *state) iter.Seq2[edit, error] {
	return func(yield func(edit, error) bool) {
		failed, err := l.ruleCase(ctx, from)
		if err != nil {
			yield(edit{}, err)
			return
		}
		for proposal, err := range rules.Proposals(ctx, failed) {
			if proposal.Refusal != nil {
				from.refusal = cmp.Or(from.refusal, proposal.Refusal)
			} else if !yield(edit{Proposal: proposal, origin: protocol.OriginRule}, err) {
				return
			}
		}
		for _, stored := range l.storedFixes(ctx, from) {
			if !yield(stored, nil) {
				return
			}
		}
	}
}

func (l *loop) ruleCase(ctx context.Context, s *state) (rules.Case, error) {
	recipe := s.recipe
	if s.trial.Failure.Cause == protocol.CausePatch {
		recipe.Patches = nil
	}
	c, err := newCase(ctx, l.cfg, recipe)
	c.Recipe, c.Failure, c.Output, c.Log = s.recipe, *s.trial.Failure, s.trial.Output, s.log
	if s.trial.Twin != nil {
		c.Differences, c.LikeTwin = s.trial.Twin.Differences, s.trial.Twin.Status == protocol.TwinAlike
	}
	return c, err
}

func newCase(ctx context.Context, cfg Config, recipe protocol.Recipe) (rules.Case, error) {
	source, err := cfg.Workbench.Source(ctx, recipe)
	return rules.Case{
		Name: cfg.Name, Platform: cfg.Platform, Survey: cfg.Survey, Recipe: recipe, Source: source, Index: cfg.Index,
		Try: cfg.Workbench.Try, Fixes: cfg.Fixes, Supplied: cfg.Supplied,
	}, err
}

// Anticipate makes the edits that a default plan is sure to need, which saves a failed build for
// each. The checkpoint holds even with an error.
func Anticipate(ctx context.Context, cfg Config, plan protocol.Recipe) (protocol.Checkpoint, error) {
	c, err := newCase(ctx, cfg, plan)
	if err != nil {
		return protocol.Checkpoint{Version: protocol.Version, Recipe: plan}, err
	}
	return accept(cfg, plan, rules.Anticipate(ctx, c))
}

// accept makes edits, each of which includes those before it, without building them.
func accept(cfg Config, plan protocol.Recipe, proposals iter.Seq2[rules.Proposal, error]) (protocol.Checkpoint, error) {
	start := protocol.Checkpoint{Version: protocol.Version, Recipe: plan}
	for proposal, err := range proposals {
		if err != nil {
			return start, err
		}
		if guard.Check(start.Recipe, proposal.Recipe) != nil {
			break // the build will show what is wrong
		}
		if len(proposal.Recipe.Packages) > 0 {
			proposal.Recipe.Platform = cfg.Platform
		}
		repair := protocol.Repair{
			Origin: protocol.OriginRule, Name: proposal.Rule, Summary: proposal.Summary, Failure: proposal.Foreseen,
			Digest: digest(proposal.Recipe), Kept: true,
		}
		start.Recipe, start.Repairs = recipe.Repaired(start.Recipe, proposal.Recipe, true), append(start.Repairs, repair)
		if cfg.Observe != nil {
			cfg.Observe(repair)
		}
	}
	return start, nil
}
