package repair

import (
	"context"
	"maps"
	"slices"

	"github.com/portyard/portyard/internal/port/repair/rules"
	"github.com/portyard/portyard/internal/sandbox/platform"
	"github.com/portyard/portyard/protocol"
)

const (
	fixerRole      = "fixer"
	maxStoredFixes = 3
)

// storedFixes returns the fleet's fixes for a state's error. They are optional, so a store that
// does not answer gives none.
func (l *loop) storedFixes(ctx context.Context, s *state) []edit {
	signature := s.trial.Failure.Signature
	if l.cfg.Fixes == nil || signature == "" {
		return nil
	}
	fixes, err := l.cfg.Fixes(ctx, fixerRole)
	if err != nil {
		return nil
	}
	var edits []edit
	for _, fix := range fixes {
		otherCommands := len(fix.Edit.Steps) > 0 && fix.BuildSystem != s.recipe.BuildSystem
		if fix.Signature != signature || otherCommands || len(edits) == maxStoredFixes {
			continue
		}
		if profile, err := platform.Lookup(string(l.cfg.Platform)); err == nil && fix.Platform != l.cfg.Platform {
			fix.Edit.Packages = profile.TranslateAll(fix.Edit.Packages)
		}
		edits = append(edits, edit{origin: fix.Origin, Proposal: rules.Proposal{
			Rule: "stored-fix", Summary: fix.Summary, Recipe: applyEdit(s.recipe, fix.Edit), Guess: true, Retarget: builtTheWrongThing(s),
		}})
	}
	return edits
}

func applyEdit(recipe protocol.Recipe, e protocol.Edit) protocol.Recipe {
	recipe = recipe.Clone()
	recipe.Packages = union(recipe.Packages, e.Packages)
	recipe.Patches = union(recipe.Patches, e.Patches)
	recipe.Concessions = union(recipe.Concessions, e.Concessions)
	flags := &recipe.Compiler
	flags.Drop, flags.Link = union(flags.Drop, e.Compiler.Drop), union(flags.Link, e.Compiler.Link)
	flags.C, flags.CXX = union(flags.C, e.Compiler.C), union(flags.CXX, e.Compiler.CXX)
	if recipe.Env == nil {
		recipe.Env = maps.Clone(e.Env)
	}
	maps.Copy(recipe.Env, e.Env)
	if len(e.Steps) > 0 {
		recipe.Steps = slices.Clone(e.Steps)
	}
	return recipe
}

func editBetween(before, after protocol.Recipe) protocol.Edit {
	was, now := before.Compiler, after.Compiler
	e := protocol.Edit{
		Packages: without(after.Packages, before.Packages), Patches: without(after.Patches, before.Patches),
		Concessions: without(after.Concessions, before.Concessions), Env: maps.Clone(after.Env),
		Compiler: protocol.CompilerFlags{
			Drop: without(now.Drop, was.Drop), C: without(now.C, was.C), CXX: without(now.CXX, was.CXX), Link: without(now.Link, was.Link),
		},
	}
	maps.DeleteFunc(e.Env, func(name, value string) bool {
		old, had := before.Env[name]
		return had && old == value
	})
	if !slices.Equal(before.Steps, after.Steps) {
		e.Steps = slices.Clone(after.Steps)
	}
	return e
}

func (l *loop) learned() []protocol.Fix {
	var fixes []protocol.Fix
	for s := l.best; s.parent != nil; s = s.parent {
		if repair := l.repairs[s.repair]; s.learn {
			fixes = append(fixes, protocol.Fix{
				Version: protocol.Version, Role: fixerRole, Signature: repair.Failure.Signature, Cause: repair.Failure.Cause,
				Error: repair.Failure.Message, Summary: repair.Summary, Origin: repair.Origin, Package: l.cfg.Name,
				Platform: l.cfg.Platform, BuildSystem: s.parent.recipe.BuildSystem, Edit: editBetween(s.parent.recipe, s.recipe),
			})
		}
	}
	slices.Reverse(fixes)
	return fixes
}

func without[T comparable](items, unwanted []T) []T {
	var rest []T
	for _, item := range items {
		if !slices.Contains(unwanted, item) {
			rest = append(rest, item)
		}
	}
	return rest
}

func union[T comparable](items, more []T) []T { return append(items, without(more, items)...) }
