package repair

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/portyard/portyard/internal/base/plain"
	"github.com/portyard/portyard/internal/base/tree"
	"github.com/portyard/portyard/internal/port/patch"
	"github.com/portyard/portyard/internal/port/repair/rules"
	"github.com/portyard/portyard/internal/sandbox/platform"
	"github.com/portyard/portyard/protocol"
)

const (
	fixerRole      = "fixer"
	maxStoredFixes = 3
	// logEvidenceBytes is about the last check of a configure log.
	logEvidenceBytes = 8 << 10
)

// storedFixes returns the fleet's fixes for a state's error that can be built here, best proven
// first and then newest first. They are optional, so a store that does not answer gives none.
func (l *loop) storedFixes(ctx context.Context, s *state) []edit {
	signature := s.trial.Failure.Signature
	if l.cfg.Fixes == nil || signature == "" {
		return nil
	}
	fixes, err := l.cfg.Fixes(ctx, fixerRole)
	fixes = slices.DeleteFunc(slices.Clone(fixes), func(fix protocol.Fix) bool {
		return fix.Signature != signature || len(fix.Edit.Steps) > 0 && fix.BuildSystem != s.recipe.BuildSystem
	})
	if err != nil || len(fixes) == 0 {
		return nil
	}
	dir, err := l.cfg.Workbench.Source(ctx, s.recipe)
	if err != nil {
		return nil
	}
	slices.Reverse(fixes)
	slices.SortStableFunc(fixes, func(a, b protocol.Fix) int { return b.Evidence.Rank() - a.Evidence.Rank() })
	var edits []edit
	for _, fix := range fixes {
		e := edit{origin: protocol.OriginLLM, source: tree.New(dir), Proposal: rules.Proposal{
			Rule: "stored-fix", Summary: ReusedSummary(fix), Recipe: applyEdit(s.recipe, l.adapt(fix, s)), Guess: true,
		}}
		repeats := func(other edit) bool { return digest(other.Recipe) == digest(e.Recipe) }
		if slices.ContainsFunc(edits, repeats) || l.refusal(s, e) != "" || !applies(e.source, fix.Edit.Patches) {
			continue
		}
		if edits = append(edits, e); len(edits) == maxStoredFixes {
			break
		}
	}
	return edits
}

// ReusedSummary is the summary of the repair that a stored fix makes.
func ReusedSummary(fix protocol.Fix) string {
	if fix.Package == "" {
		return fix.Summary
	}
	return fix.Summary + " (learned from " + fix.Package + ")"
}

// adapt returns what of a fix's edit suits this package.
func (l *loop) adapt(fix protocol.Fix, s *state) protocol.Edit {
	e := fix.Edit
	if fix.Package != l.cfg.Name && len(e.Packages) > 1 {
		// One vague error stands for many libraries, so only those that this failure names are taken.
		failure := s.trial.Failure
		evidence := failure.Message + "\n" + failure.Excerpt + "\n" + plain.TailBytes(s.log, logEvidenceBytes)
		e.Packages = slices.DeleteFunc(slices.Clone(e.Packages), func(name string) bool { return !namesPackage(evidence, name) })
	}
	if profile, err := platform.Lookup(string(l.cfg.Platform)); err == nil && fix.Platform != l.cfg.Platform {
		e.Packages = profile.TranslateAll(e.Packages)
	}
	e.Patches = slices.Clone(e.Patches)
	for i := range e.Patches {
		p := &e.Patches[i]
		p.Origin, p.Portable = protocol.OriginLLM, false
		if fix.Package != "" && fix.Package != l.cfg.Name {
			p.Reason = strings.TrimSpace(p.Reason + " A model wrote this for the package " + fix.Package + ", and it was reused here.")
		}
	}
	return e
}

// packageStem finds the library in a package's name, such as curl in libcurl4-openssl-dev.
var packageStem = regexp.MustCompile(`^(?:lib)?([a-z]{3,}|[a-z0-9]+)`)

func namesPackage(text, name string) bool {
	stem := packageStem.FindStringSubmatch(name)
	return stem != nil && regexp.MustCompile(`(?i)(\b|_|lib|-l)`+stem[1]).MatchString(text)
}

// applies tries patches on a copy of the files that they touch.
func applies(source *tree.Tree, patches []protocol.Patch) bool {
	dir, err := os.MkdirTemp("", "portyard-fix-")
	if err != nil {
		return true // the build will tell
	}
	defer os.RemoveAll(dir)
	for _, p := range patches {
		names, err := patch.Touched(p.Diff)
		for _, name := range names {
			if copied := filepath.Join(dir, name); source.IsFile(name) {
				err = errors.Join(err, os.MkdirAll(filepath.Dir(copied), 0o755), os.WriteFile(copied, []byte(source.Read(name)), 0o644))
			}
		}
		if err != nil {
			return false
		}
	}
	return !slices.ContainsFunc(patches, func(p protocol.Patch) bool { return patch.Apply(dir, p) != nil })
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

// learned returns the Fixer's edits, if the port has shown that it behaves, and what the rules found out.
func (l *loop) learned() []protocol.Fix {
	evidence, lessons := l.best.trial.Evidence, rules.Lessons(l.cfg.Name, l.best.recipe)
	if evidence.Rank() < protocol.EvidenceRuns.Rank() {
		return lessons
	}
	var fixes []protocol.Fix
	for s := l.best; s.parent != nil; s = s.parent {
		if !s.learn || l.takenBack(s) {
			continue
		}
		// A stored edit can only add. One that took patches back is learned for the error before those.
		from := s.parent
		for from != nil && len(without(from.recipe.Patches, s.recipe.Patches)) > 0 {
			from = from.parent
		}
		if from == nil {
			continue
		}
		failure := from.trial.Failure
		fixes = append(fixes, protocol.Fix{
			Version: protocol.Version, Role: fixerRole, Signature: failure.Signature, Cause: failure.Cause, Error: failure.Message,
			Summary: l.repairs[s.repair].Summary, Origin: protocol.OriginLLM, Package: l.cfg.Name, Platform: l.cfg.Platform,
			BuildSystem: from.recipe.BuildSystem, Edit: editBetween(from.recipe, s.recipe), Evidence: evidence,
		})
	}
	slices.Reverse(fixes)
	return append(fixes, lessons...)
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
