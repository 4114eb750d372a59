package rules

import (
	"context"
	"path"
	"slices"

	"github.com/portyard/portyard/internal/port/buildsys"
	"github.com/portyard/portyard/protocol"
)

const maxOtherPlans = 3

// OtherPlans proposes the tree's other build systems, for when no rule can mend the recipe's.
func OtherPlans(c Case) []Proposal {
	b := newFailedBuild(context.Background(), c)
	// A subfolder's build is only a part of the project, unless the top builds nothing.
	anywhere := c.Failure.Cause == protocol.CauseNoOutput || c.Failure.Cause == protocol.CauseMissingExpected || b.hasError(noBuildFile)
	var proposals []Proposal
	for _, plan := range buildsys.Plans(c.Source, c.Name) {
		samePlace := path.Clean(plan.Dir) == path.Clean(c.Recipe.Dir)
		samePlan := samePlace && plan.BuildSystem == c.Recipe.BuildSystem && len(plan.Steps) > 0 && slices.Contains(c.Recipe.Steps, plan.Steps[0])
		sameLanguage := slices.Equal(plan.Toolchains, c.Recipe.Toolchains)
		if samePlan || !anywhere && (!samePlace || !sameLanguage) || len(proposals) == maxOtherPlans {
			continue
		}
		d := b.draft("Build with %s in %s", plan.BuildSystem, path.Clean(plan.Dir))
		plan.Packages, plan.Patches = d.Recipe.Packages, d.Recipe.Patches
		d.Recipe, d.Retarget, d.Restart = plan, true, true
		proposals = append(proposals, d.proposal("other-plan"))
	}
	return proposals
}

var noBuildFile = anyOf(`no makefile found`, `does not appear to contain CMakeLists\.txt`, `go\.mod file not found`,
	`does not contain main module`, "could not find `Cargo\\.toml`")
