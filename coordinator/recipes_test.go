package coordinator_test

import (
	"context"
	"testing"
	"time"

	"github.com/portyard/portyard/coordinator"
	"github.com/portyard/portyard/internal/port"
	"github.com/portyard/portyard/internal/testing/fleettest"
	"github.com/portyard/portyard/protocol"
)

func TestAStoredRecipeKeepsHandFixesAndHistory(t *testing.T) {
	f := startFleet(t)
	// This node builds with the job's own patches alone, as one of the first release may.
	node := f.Node(nodeInfo{}, func(ctx context.Context, job protocol.Job, session port.Session) port.Outcome {
		outcome := fleettest.Pass(ctx, job, session)
		outcome.Result.Recipe.Patches, outcome.Result.Recipe.Dir = job.Package.Patches, job.Source.Revision
		return outcome
	})
	pkg := f.Packages("a")[0]
	night := func() string { return verdicts(f.Port(settings{}, pkg)) }
	entry := func() protocol.CacheEntry {
		entries, err := f.Client.CacheEntries(f.Ctx)
		f.Must(err)
		return entries[0]
	}
	fix := protocol.Patch{Title: "fix", Diff: "x", Origin: protocol.OriginPerson, Home: protocol.PatchInCache}
	fixes := []protocol.Patch{fix}

	t.Run("a pass without the fix is not served, and does not remove it", func(t *testing.T) {
		night()
		saving := pkg
		saving.Patches = fixes
		f.Port(settings{}, saving)
		same(t, "the next nights", night()+", "+night(), "a PASS, a PASS")
		same(t, "stored patches", entry().Recipe.Patches, fixes)
		f.Port(settings{Options: protocol.Options{Force: true}}, pkg)
		same(t, "under --force", lastJob(node).HandFixes.Patches, fixes)
	})
	t.Run("a dropped patch comes back with a rollback, after pruning and a restart", func(t *testing.T) {
		drop := protocol.RecipeChange{RecipeRef: entry().Ref(), DropPatch: fix.ID()}
		f.Must(f.Client.ChangeRecipe(f.Ctx, drop))
		f.Must(f.Client.ChangeRecipe(f.Ctx, drop))
		same(t, "after the drop", night()+", "+night(), "a PASS, a PASS cached")
		_, err := f.Coordinator.PruneAt(f.Ctx, coordinator.Retention{MaxAge: time.Hour}, time.Now().Add(48*time.Hour))
		f.Must(err)
		f.Down()
		f.Up()
		f.Must(f.Client.ChangeRecipe(f.Ctx, protocol.RecipeChange{RecipeRef: entry().Ref(), RollBackTo: drop.Edition}))
		same(t, "edition and patches", []any{entry().Edition.Number, entry().Recipe.Patches}, []any{4, fixes})
		same(t, "the next night", night(), "a PASS")
	})
	t.Run("a pinned recipe is not replaced", func(t *testing.T) {
		before, pin := entry(), true
		f.Must(f.Client.ChangeRecipe(f.Ctx, protocol.RecipeChange{RecipeRef: before.Ref(), Pin: &pin}))
		f.Edit("a", "later")
		night()
		same(t, "recipe", entry().Recipe, before.Recipe)
	})
}
