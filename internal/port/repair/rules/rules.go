// Package rules holds the repairs that need no LLM. A rule reads a failure and proposes recipes;
// the repair loop builds them and decides.
package rules

import (
	"context"
	"iter"
	"regexp"
	"strings"

	"github.com/portyard/portyard/internal/base/tree"
	"github.com/portyard/portyard/internal/port/diagnose"
	"github.com/portyard/portyard/internal/sandbox"
	"github.com/portyard/portyard/protocol"
)

// Case is a failed build.
type Case struct {
	Name     string
	Platform protocol.Platform
	Survey   protocol.Survey
	Recipe   protocol.Recipe
	Failure  protocol.Failure
	// Supplied is set when other entries' packages are installed, which the distribution's must not displace.
	Supplied bool
	// Differences are set when the build succeeded and does not behave like its twin.
	Differences []protocol.Difference
	// LikeTwin is set when the twin fails the same tests, so that the machine is not the reason.
	LikeTwin bool
	// HasProgram is set when a build that passed made a program which is no test or example.
	HasProgram bool
	// Output is what the failed step printed, and Log what ConfigureLog found.
	Output string
	Log    string
	// Source is the local folder of the source with the recipe's patches.
	Source string
	Index  func(ctx context.Context) (sandbox.Index, error)
	// Fixes returns the fleet's stored fixes for a role. It may be nil.
	Fixes func(ctx context.Context, role string) ([]protocol.Fix, error)
	// Try runs a script in the sandbox, on a throwaway copy of the source.
	Try func(ctx context.Context, recipe protocol.Recipe, script string) (Scratch, error)
}

// Scratch is the outcome of Case.Try.
type Scratch struct {
	Code   int
	Output string
	// Dir is the local folder of the copy's source root, valid until the next Try.
	Dir string
}

// Proposal is an edited recipe.
type Proposal struct {
	Rule    string
	Summary string
	Recipe  protocol.Recipe
	// Guess marks an edit that may lead nowhere even if it helps at first, so that others are
	// worth trying after it.
	Guess bool
	// Blind marks an edit that must get measurably further, since another error may be its own doing.
	Blind bool
	// Groundwork marks an edit that other rules build on, though it may leave the error as it is.
	Groundwork bool
	// Retarget marks a deliberate change of what is built, and Restart a change of build system.
	Retarget bool
	Restart  bool
	// Portable marks an edit that any machine needs, so that the twin gets it too.
	Portable bool
	// Refusal is set in place of an edit, when a rule knows the failure and no sound repair for it.
	// It gives the cause and the message to report if nothing else repairs the build.
	Refusal *protocol.Failure
	// Foreseen is the failure that an edit of Anticipate avoids.
	Foreseen protocol.Failure
}

// rule proposes edits for one kind of failure, the likeliest first, or none.
type rule struct {
	name    string
	propose func(b *failedBuild) []*draft
	// portable is anyMachine or forRISCV. A draft of a rule for RISC-V may still set Portable.
	portable bool
}

const anyMachine, forRISCV = true, false

// onError is a rule with one edit for any error that matches.
func onError(pattern *regexp.Regexp, edit func(b *failedBuild) *draft) func(b *failedBuild) []*draft {
	return func(b *failedBuild) []*draft {
		if !b.hasError(pattern) {
			return nil
		}
		return edit(b).only()
	}
}

// Proposals yields the edits of every rule that knows the failure. A rule runs only once the
// proposals before its own have been consumed.
func Proposals(ctx context.Context, c Case) iter.Seq2[Proposal, error] {
	return func(yield func(Proposal, error) bool) {
		b := newFailedBuild(ctx, c)
		for _, r := range b.rulesFor() {
			drafts := r.propose(b)
			if b.err != nil {
				yield(Proposal{}, b.err)
				return
			}
			for _, d := range drafts {
				if d.changed() && !yield(d.proposal(r), nil) {
					return
				}
			}
		}
	}
}

// Anticipate yields the edits that a recipe needs before it has been built. Each includes those before it.
func Anticipate(ctx context.Context, c Case) iter.Seq2[Proposal, error] {
	return inTurn(ctx, c, anticipating)
}

// Improve does the same for a recipe that has passed. The case's Output is what all its steps printed.
func Improve(ctx context.Context, c Case) iter.Seq2[Proposal, error] {
	return inTurn(ctx, c, improving)
}

func inTurn(ctx context.Context, c Case, table []rule) iter.Seq2[Proposal, error] {
	return func(yield func(Proposal, error) bool) {
		b := newFailedBuild(ctx, c)
		for _, r := range table {
			drafts := r.propose(b)
			if b.err != nil {
				yield(Proposal{}, b.err)
				return
			}
			if len(drafts) > 0 && drafts[0].changed() {
				proposal := drafts[0].proposal(r)
				proposal.Foreseen, b.Recipe = b.Failure, proposal.Recipe
				if !yield(proposal, nil) {
					return
				}
			}
		}
	}
}

func newFailedBuild(ctx context.Context, c Case) *failedBuild {
	c.Output = diagnose.Clean(c.Output)
	errors := []string{c.Failure.Message}
	if c.Failure.Cause != "" {
		errors = append(errors, diagnose.ErrorLines(c.Output)...)
	}
	return &failedBuild{Case: c, ctx: ctx, tree: tree.New(c.Source), errors: strings.Join(errors, "\n")}
}
