package port

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/portyard/portyard/internal/port/buildsys"
	"github.com/portyard/portyard/internal/sandbox/platform"
	"github.com/portyard/portyard/protocol"
)

// givenRecipe returns the recipe that the job came with, if any, and where it is from.
func (p *porting) givenRecipe() (*protocol.Recipe, string) {
	switch {
	case p.job.Package.Recipe != nil:
		return p.job.Package.Recipe, "the supplied recipe"
	case p.job.Known != nil && !p.job.Options.Force:
		return p.withoutUnsoundRepairs(p.job.Known.Clone()), "the stored recipe"
	default:
		return nil, ""
	}
}

// soundRules is the first version of the rules that keeps a program's meaning.
const soundRules = 2

// withoutUnsoundRepairs takes what older rules made out of a stored recipe, so that today's rules make
// it again. Such a repair can be wrong in a way that no comparison shows, as a missing fence is.
func (p *porting) withoutUnsoundRepairs(stored protocol.Recipe) *protocol.Recipe {
	byRule := func(change protocol.Patch) bool { return change.Origin == protocol.OriginRule }
	if stored.RulesVersion < soundRules && (slices.ContainsFunc(stored.Patches, byRule) || !stored.Compiler.IsZero()) {
		p.journal.Printf("==> the stored recipe's repairs are from an earlier release's rules, and will be made again")
		stored.Patches, stored.Compiler, stored.Concessions = slices.DeleteFunc(stored.Patches, byRule), protocol.CompilerFlags{}, nil
	}
	return &stored
}

// adopt fits a recipe to this job: its platform's package names, and the patches for this revision.
func (p *porting) adopt(recipe protocol.Recipe) (protocol.Recipe, error) {
	recipe = recipe.Clone()
	profile, err := platform.Lookup(string(p.job.Platform))
	if err != nil {
		return recipe, err
	}
	if recipe.Platform != profile.Name {
		recipe.Packages = profile.TranslateAll(recipe.Packages)
	}
	recipe.Version, recipe.Platform = cmp.Or(recipe.Version, protocol.Version), profile.Name
	recipe.Packages = slices.DeleteFunc(recipe.Packages, func(name string) bool {
		toolchain, provided := profile.Provided(name)
		if provided && toolchain != "" {
			recipe.Toolchains = append(recipe.Toolchains, toolchain)
		}
		return provided
	})
	// A recipe written by hand may give its steps alone.
	if recipe.BuildSystem == "" && len(recipe.Steps) > 0 {
		if plan, err := buildsys.Plan(p.bench.Pristine, p.job.Package.Name); err == nil {
			recipe.BuildSystem, recipe.Toolchains = plan.BuildSystem, append(recipe.Toolchains, plan.Toolchains...)
		}
	}
	recipe.Toolchains = slices.Compact(slices.Sorted(slices.Values(recipe.Toolchains)))

	recipe.Patches, err = p.patchesFor(recipe)
	recipe.MergedPatches = nil
	return recipe, err
}

// defaultPlan plans the source as the porter's patches leave it, since they may add its build files.
func (p *porting) defaultPlan(ctx context.Context) (protocol.Recipe, error) {
	own, err := p.adopt(protocol.Recipe{})
	if err != nil {
		return own, err
	}
	dir, err := p.bench.Source(ctx, own)
	if err != nil {
		return own, err
	}
	profile, err := platform.Lookup(string(own.Platform))
	if err != nil {
		return own, err
	}
	plan, err := buildsys.Plan(dir, p.job.Package.Name)
	plan.Packages = profile.TranslateAll(plan.Packages)
	plan.Platform, plan.Patches = own.Platform, own.Patches
	return plan, err
}

// sameBuild reports whether two recipes differ in their system packages at most.
func sameBuild(a, b protocol.Recipe) bool {
	return a.Dir == b.Dir && slices.Equal(a.Steps, b.Steps) && slices.Equal(a.Patches, b.Patches) &&
		maps.Equal(a.Env, b.Env) && a.Compiler.IsZero() && b.Compiler.IsZero()
}
