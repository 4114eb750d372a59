package coordinator

import (
	"context"
	"errors"
	"fmt"

	"github.com/portyard/portyard/jetstream"
	"github.com/portyard/portyard/protocol"
)

// ErrNotFound matches the error for a run, job, node or object that does not exist.
var ErrNotFound = jetstream.ErrNotFound

// The requests of clients. Each may be repeated without harm.
const (
	opSubmit         = "submit"
	opFindSources    = "find-sources"
	opPutSource      = "put-source"
	opRun            = "run"
	opRuns           = "runs"
	opJob            = "job"
	opChanges        = "changes"
	opDigest         = "digest"
	opHistory        = "history"
	opLog            = "log"
	opCancel         = "cancel"
	opResume         = "resume"
	opPlanRetry      = "plan-retry"
	opRetry          = "retry"
	opNodes          = "nodes"
	opDrain          = "drain"
	opEnrol          = "enrol"
	opCache          = "cache"
	opPutCache       = "put-cache"
	opRecipeEdition  = "recipe-edition"
	opChangeRecipe   = "change-recipe"
	opPutFixes       = "put-fixes"
	opStats          = "stats"
	opPrune          = "prune"
	opDamage         = "damage"
	opCheckStore     = "check-store"
	opAdmit          = "admit"
	opRevoke         = "revoke"
	opMembers        = "members"
	opPutSchedule    = "put-schedule"
	opSchedules      = "schedules"
	opRemoveSchedule = "remove-schedule"
	opFireSchedule   = "fire-schedule"
)

// nothing is the body of a request or reply that has none.
type nothing struct{}

func (c *Coordinator) serveClients() {
	handle(c, opSubmit, c.submit)
	handle(c, opFindSources, c.findSources)
	handle(c, opPutSource, c.putSource)
	handle(c, opRun, c.showRun)
	handleQuery(c, opRuns, c.listRuns)
	handle(c, opJob, c.showJob)
	handle(c, opSupplies, c.suppliesOfJob)
	handle(c, opChanges, c.changes)
	handle(c, opDigest, c.digestRun)
	handle(c, opGrid, c.showGrid)
	handle(c, opOverview, c.showOverview)
	handle(c, opHistory, c.history)
	handle(c, opLog, c.liveLog)
	handle(c, opCancel, c.cancelRun)
	handle(c, opResume, c.resume)
	handle(c, opPlanRetry, c.planRetry)
	handle(c, opRetry, c.retry)
	handleQuery(c, opNodes, c.listNodes)
	handleCommand(c, opDrain, c.drain)
	handleCommand(c, opEnrol, c.enrol)
	handleQuery(c, opCache, c.cache.List)
	handleCommand(c, opPutCache, c.importCache)
	handle(c, opRecipeEdition, c.cache.Edition)
	handleCommand(c, opChangeRecipe, func(ctx context.Context, change protocol.RecipeChange) error {
		return c.cache.Change(ctx, change, c.now())
	})
	handle(c, protocol.OpFixes, c.fixes.List)
	handleCommand(c, opPutFixes, c.fixes.Import)
	handleCommand(c, opForgetFixes, c.fixes.Forget)
	handle(c, protocol.OpRead, c.store.Objects.Read)
	handle(c, opStats, func(context.Context, nothing) (protocol.Stats, error) { return c.Stats(), nil })
	handle(c, opPrune, func(ctx context.Context, limits Retention) (Pruned, error) {
		return c.pruner.Prune(ctx, limits, 0, c.now())
	})
	handleCommand(c, opKeepPublished, c.keepPublished)
	handle(c, opDamage, func(context.Context, nothing) ([]jetstream.Damage, error) { return c.store.Damage(), nil })
	handle(c, opCheckStore, c.checkStore)
	handle(c, opPutSchedule, c.schedules.Put)
	handleQuery(c, opSchedules, c.schedules.List)
	handleCommand(c, opRemoveSchedule, c.schedules.Remove)
	handle(c, opFireSchedule, c.fireSchedule)
	handle(c, opAdmit, c.admit)
	handleCommand(c, jetstream.OpJoin, c.join)
	handleCommand(c, opRevoke, c.revoke)
	handleQuery(c, opMembers, c.roster)
}

func (c *Coordinator) serveNodes() {
	handleNode(c, protocol.OpHeartbeat, c.heartbeat)
	handleNode(c, protocol.OpClaim, c.claim)
	handleNode(c, protocol.OpCommit, c.commit)
	handleNode(c, protocol.OpCheckpoint, c.checkpoint)
	handleNode(c, protocol.OpSpend, c.spend)
	handleNode(c, protocol.OpAnswer, c.answer)
	handleNode(c, protocol.OpRead, c.readForNode)
	handleNode(c, protocol.OpFindImage, c.findImage)
	handleNode(c, protocol.OpShareImage, c.shareImage)
	handleNode(c, protocol.OpFixes, c.fixes.Offer)
}

// nodeOperation keeps the requests of nodes apart from those of clients: an operation has no dot.
const nodeOperation = "node."

// handle registers a request of clients. It must be called before the coordinator serves.
func handle[Request, Reply any](c *Coordinator, operation string, answer func(context.Context, Request) (Reply, error)) {
	c.handlers[operation] = decoded(func(ctx context.Context, _ string, request Request) (Reply, error) {
		return answer(ctx, request)
	})
}

// handleQuery registers a request of clients that has no body.
func handleQuery[Reply any](c *Coordinator, operation string, answer func(context.Context) (Reply, error)) {
	handle(c, operation, func(ctx context.Context, _ nothing) (Reply, error) { return answer(ctx) })
}

// handleCommand registers a request of clients whose reply has no body.
func handleCommand[Request any](c *Coordinator, operation string, do func(context.Context, Request) error) {
	handle(c, operation, func(ctx context.Context, request Request) (nothing, error) { return nothing{}, do(ctx, request) })
}

// handleNode registers a request of nodes, whose answer is given the sender's proven name.
func handleNode[Request, Reply any](c *Coordinator, operation string, answer func(context.Context, string, Request) (Reply, error)) {
	c.handlers[nodeOperation+operation] = decoded(answer)
}

func decoded[Request, Reply any](answer func(context.Context, string, Request) (Reply, error)) jetstream.Handler {
	return func(ctx context.Context, raw jetstream.Request) (any, error) {
		var request Request
		if err := raw.Decode(&request); err != nil {
			return nil, fmt.Errorf("read the %s request: %w", raw.Operation, err)
		}
		return answer(ctx, raw.Sender, request)
	}
}

func (c *Coordinator) dispatch(ctx context.Context, request jetstream.Request) (any, error) {
	key := request.Operation
	if request.Sender != protocol.ClientSender {
		key = nodeOperation + key
	}
	handler := c.handlers[key]
	if handler == nil {
		return nil, fmt.Errorf("this coordinator has no %q request for %s: it may be an older release", request.Operation, request.Sender)
	}
	reply, err := handler(ctx, request)
	if errors.Is(err, jetstream.ErrConflict) {
		// The record has been read again, so the same request can now be judged afresh.
		err = jetstream.Errorf(jetstream.ErrUnavailable, "%v", err)
	}
	return reply, err
}
