package rules

import (
	"context"
	"path"
	"slices"
	"strings"

	"github.com/portyard/portyard/internal/base/shellword"
	"github.com/portyard/portyard/internal/port/buildsys"
	"github.com/portyard/portyard/protocol"
)

const maxOtherPlans = 3

// OtherPlans proposes the tree's other build systems, for when no rule can mend the recipe's.
func OtherPlans(c Case) []Proposal {
	b := newFailedBuild(context.Background(), c)
	// A subfolder's build is only a part of the project, unless the top builds nothing.
	anywhere := NothingToBuild(c.Failure) || b.hasError(noBuildFile)
	// make alone would skip the configure script's test of the machine, and its settings with it.
	needsConfigure := b.system().ConfigureScript && c.Failure.Cause == protocol.CauseUnsupportedArch
	var proposals []Proposal
	for _, plan := range buildsys.Plans(c.Source, c.Name) {
		samePlace := path.Clean(plan.Dir) == path.Clean(c.Recipe.Dir)
		samePlan := samePlace && plan.BuildSystem == c.Recipe.BuildSystem && len(plan.Steps) > 0 && slices.Contains(c.Recipe.Steps, plan.Steps[0])
		sameLanguage := slices.Equal(plan.Toolchains, c.Recipe.Toolchains)
		// A library's bindings are no stand-in for it, nor is a package's helper for its modules.
		otherProduct := (buildsys.Of(plan).Import == nil) != (b.system().Import == nil)
		if samePlan || otherProduct && (b.system().Import != nil || !anywhere) || needsConfigure && samePlace && buildsys.Of(plan) == buildsys.Make ||
			!anywhere && (!samePlace || !sameLanguage) || len(proposals) == maxOtherPlans {
			continue
		}
		d := b.draft("Build with %s in %s", plan.BuildSystem, path.Clean(plan.Dir))
		plan.Packages, plan.Patches = addNew(d.Recipe.Packages, plan.Packages...), d.Recipe.Patches
		d.Recipe, d.Retarget, d.Restart = plan, true, true
		proposals = append(proposals, d.proposal(rule{name: "other-plan", portable: anyMachine}))
	}
	return proposals
}

var lacksSibling = anyOf(`No rule to make target '(\.\./[\w./+-]+)'`, `(?:cannot find|error:) (\.\./[\w./+-]+): No such file`, `cannot find -l([\w.+-]*[\w+])`)

// siblingFolder first builds the library that a project keeps beside its program, with a build of its own.
func siblingFolder(b *failedBuild) []*draft {
	lacking := captures(lacksSibling, b.errors)
	if len(lacking) == 0 || path.Clean(b.Recipe.Dir) == "." {
		return nil
	}
	for _, plan := range buildsys.Plans(b.Source, b.Name) {
		isItsOutput := func(name string) bool {
			return strings.HasPrefix(b.inDir(name), plan.Dir+"/") || strings.TrimPrefix(path.Base(plan.Dir), "lib") == name
		}
		if plan.Dir == "" || plan.Dir == b.Recipe.Dir || len(plan.Toolchains) > 0 || !slices.ContainsFunc(lacking, isItsOutput) {
			continue
		}
		d := b.draft("Build %s first", plan.Dir).install(plan.Packages...).guess()
		commands := []string{`cd "$SRC"/` + shellword.Quote(plan.Dir)}
		for _, step := range plan.Steps {
			if step.Phase != protocol.PhaseInstall {
				commands = append(commands, step.Command)
			}
		}
		return d.generate(strings.Join(commands, " && ")).only()
	}
	return nil
}

// NothingToBuild reports whether a failure only shows that the plan is not the project's build.
func NothingToBuild(failure protocol.Failure) bool {
	return failure.Cause == protocol.CauseNoOutput || failure.Cause == protocol.CauseMissingExpected || noBuildFile.MatchString(failure.Message)
}

var noBuildFile = anyOf(`no makefile found`, `does not appear to contain CMakeLists\.txt`, `go\.mod file not found`,
	`does not contain main module`, "could not find `Cargo\\.toml`")
