package coordinator

import (
	"bufio"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/portyard/portyard/coordinator/internal/compare"
	"github.com/portyard/portyard/coordinator/internal/cron"
	"github.com/portyard/portyard/internal/source"
	"github.com/portyard/portyard/jetstream"
	"github.com/portyard/portyard/protocol"
)

// clientPatience is how long a request waits for a coordinator that is starting or out of reach.
const clientPatience = 30 * time.Second

// Client is how commands and the dashboard use a coordinator. It is safe for concurrent use.
//
// A run is named by its id, by a start or end that only one id has, or by "" for the latest.
type Client struct {
	conn     *jetstream.Conn
	resolver *source.Resolver
}

// NewClient is Connect for Portyard's own use: another module cannot name its second parameter's type.
func NewClient(conn *jetstream.Conn, sources source.Config) *Client {
	return &Client{conn: conn, resolver: source.NewResolver(sources)}
}

// call makes a request, and repeats it through a short outage.
func call[Reply any](ctx context.Context, client *Client, operation string, request any) (Reply, error) {
	return callWithin[Reply](ctx, client, clientPatience, operation, request)
}

func callWithin[Reply any](ctx context.Context, client *Client, patience time.Duration, operation string, request any) (reply Reply, err error) {
	err = jetstream.Persist(ctx, patience, func() error { return client.conn.Call(ctx, operation, request, &reply) })
	return reply, err
}

func (client *Client) do(ctx context.Context, operation string, request any) error {
	_, err := call[nothing](ctx, client, operation, request)
	return err
}

// Run returns a run with its tally as of now.
func (client *Client) Run(ctx context.Context, run string) (protocol.Run, error) {
	return call[protocol.Run](ctx, client, opRun, run)
}

// Runs returns every run, newest first.
func (client *Client) Runs(ctx context.Context) ([]protocol.Run, error) {
	return call[[]protocol.Run](ctx, client, opRuns, nothing{})
}

// Jobs returns a run's jobs in the order of its list, each that waits with its reason.
func (client *Client) Jobs(ctx context.Context, run string) (jobs []protocol.JobRecord, err error) {
	_, err = client.eachPage(ctx, clientPatience, watchPoint{Run: run, Limit: pageJobs}, func(page runChanges) {
		jobs = append(slices.Grow(jobs, max(0, page.Run.Tally.Total-len(jobs))), page.Jobs...)
	})
	return jobs, err
}

// Digest is a quicker Jobs for a large run.
func (client *Client) Digest(ctx context.Context, run string) (digest Digest, err error) {
	record, err := client.Run(ctx, run)
	if err != nil {
		return digest, err
	}
	notPassed := record.Tally.Total - record.Tally.Passed - record.Tally.Waiting
	if notPassed <= maxDigestJobs {
		return call[Digest](ctx, client, opDigest, record.ID)
	}
	seen := digestFilter{}
	digest.Jobs = slices.Grow(digest.Jobs, notPassed)
	_, err = client.eachPage(ctx, clientPatience, watchPoint{Run: record.ID, Limit: pageJobs}, func(page runChanges) {
		digest.Jobs = seen.appendKept(digest.Jobs, page.Jobs)
	})
	digest.MoreWaiting = seen.moreWaiting()
	return digest, err
}

// Job returns one job by its id.
func (client *Client) Job(ctx context.Context, id string) (protocol.JobRecord, error) {
	return call[protocol.JobRecord](ctx, client, opJob, id)
}

// History returns the jobs of a package in every run, newest first.
func (client *Client) History(ctx context.Context, name string) ([]protocol.JobRecord, error) {
	return call[[]protocol.JobRecord](ctx, client, opHistory, name)
}

// Manifest returns what was asked of a run's jobs; a job's Index is its place there.
func (client *Client) Manifest(ctx context.Context, run string) (manifest protocol.Manifest, err error) {
	record, err := client.Run(ctx, run)
	if err == nil {
		err = jetstream.ReadJSON(client.conn.Open(ctx, record.Manifest, clientPatience), &manifest)
	}
	return manifest, err
}

// Result returns the whole account of a job. For a job that has not ended, it is of the last try.
// Where no node gave one, as for a source that could not be resolved, it is made from the record.
func (client *Client) Result(ctx context.Context, job protocol.JobRecord) (protocol.Result, error) {
	try := job.LastTry()
	result := protocol.Result{Version: protocol.Version, Node: try.Node, StartedAt: try.StartedAt, EmulatedBoard: try.EmulatedBoard}
	if try.Result != nil {
		if err := jetstream.ReadJSON(client.conn.Open(ctx, *try.Result, clientPatience), &result); err != nil {
			return protocol.Result{}, err
		}
	}
	if try.Status == "" {
		try.Status, try.Cause, try.Message = protocol.StatusSkipped, protocol.CauseCancelled, "the job has not ended"
	}
	if try.Cause != result.Cause {
		result.Failure = &protocol.Failure{Cause: try.Cause, Message: try.Message}
	}
	result.Name, result.Platform, result.Target, result.Source = job.Name, job.Platform, try.Target, try.Source
	result.Status, result.Cause, result.Objects = try.Status, try.Cause, try.Objects
	if result.Source.URL == "" {
		result.Source.URL = job.URL
	}
	return result, nil
}

// ReadResult returns a stored result as its node gave it. It fails with ErrNotFound if that has been evicted.
func (client *Client) ReadResult(ctx context.Context, object protocol.Object) (result protocol.Result, err error) {
	err = jetstream.ReadJSON(client.conn.Open(ctx, object, clientPatience), &result)
	return result, err
}

// Diff compares run, or the latest if it is empty, with previous. Without previous it takes the run
// before of the same schedule or list, and for a job that has no verdict there, its last one.
func (client *Client) Diff(ctx context.Context, previous, run string) (Comparison, error) {
	return compare.Diff(ctx, client, previous, run)
}

// Open streams a stored object. It fails with ErrNotFound if the object has been evicted, and a
// read fails at the end unless the content matches its hash.
func (client *Client) Open(ctx context.Context, object protocol.Object) (io.ReadCloser, error) {
	content := bufio.NewReader(client.conn.Open(ctx, object, clientPatience))
	if _, err := content.Peek(1); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	return io.NopCloser(content), nil
}

// Cancel ends a run's waiting jobs, and tells nodes to stop the others. It does not wait for them.
func (client *Client) Cancel(ctx context.Context, run string) (protocol.Run, error) {
	return call[protocol.Run](ctx, client, opCancel, run)
}

// Resume takes up an interrupted run; "" means the latest that has not ended, else the latest.
// A run that has ended is returned as it is.
func (client *Client) Resume(ctx context.Context, run string) (protocol.Run, error) {
	return call[protocol.Run](ctx, client, opResume, run)
}

// Nodes returns every node by name, absent ones too.
func (client *Client) Nodes(ctx context.Context) ([]protocol.Node, error) {
	return call[[]protocol.Node](ctx, client, opNodes, nothing{})
}

// Drain keeps new jobs from a node. With drained false it gets them again, even if it was quarantined.
func (client *Client) Drain(ctx context.Context, node string, drained bool) error {
	return client.do(ctx, opDrain, drainRequest{node, drained})
}

// Enrol lists a node, and gives it no work but a health run's until one passes.
func (client *Client) Enrol(ctx context.Context, node string) error {
	return client.do(ctx, opEnrol, node)
}

// CacheEntries returns the recipe cache, by name.
func (client *Client) CacheEntries(ctx context.Context) ([]protocol.CacheEntry, error) {
	return call[[]protocol.CacheEntry](ctx, client, opCache, nothing{})
}

// PutCacheEntries imports plans to try, or none if one is unsound. Of an entry that a verified port
// wrote, only Imported is replaced.
func (client *Client) PutCacheEntries(ctx context.Context, entries []protocol.CacheEntry) error {
	return client.do(ctx, opPutCache, entries)
}

// Fixes returns the fleet's stored fixes of a role, or with "" of all roles, oldest first.
func (client *Client) Fixes(ctx context.Context, role string) ([]protocol.Fix, error) {
	return call[[]protocol.Fix](ctx, client, protocol.OpFixes, role)
}

// PutFixes adds fixes. A role keeps its newest hundred, besides those that were imported.
func (client *Client) PutFixes(ctx context.Context, fixes []protocol.Fix) error {
	return client.do(ctx, opPutFixes, fixes)
}

// Stats returns the state of the fleet in numbers.
func (client *Client) Stats(ctx context.Context) (protocol.Stats, error) {
	return call[protocol.Stats](ctx, client, opStats, nothing{})
}

// AddSchedule stores a schedule, once the coordinator has read its list. It first fires at its next time.
func (client *Client) AddSchedule(ctx context.Context, schedule protocol.Schedule, replace bool) (protocol.Schedule, error) {
	schedule.ID = rand.Text()
	return call[protocol.Schedule](ctx, client, opPutSchedule, cron.PutRequest{Schedule: schedule, Replace: replace})
}

// Schedules returns every schedule, by name.
func (client *Client) Schedules(ctx context.Context) ([]protocol.Schedule, error) {
	return call[[]protocol.Schedule](ctx, client, opSchedules, nothing{})
}

// RemoveSchedule ends a schedule. Its runs stay.
func (client *Client) RemoveSchedule(ctx context.Context, name string) error {
	return client.do(ctx, opRemoveSchedule, name)
}

// FireSchedule starts an extra run of a schedule now.
func (client *Client) FireSchedule(ctx context.Context, name string) (protocol.Run, error) {
	return call[protocol.Run](ctx, client, opFireSchedule, fireRequest{name, protocol.NewRunID(time.Now(), name)})
}

// Prune applies a retention once.
func (client *Client) Prune(ctx context.Context, limits Retention) (Pruned, error) {
	return call[Pruned](ctx, client, opPrune, limits)
}

// Admit returns a join file for a new node, operator or enroller. The key is made here, and only
// its public half travels.
func (client *Client) Admit(ctx context.Context, role jetstream.Role, name string) (jetstream.JoinFile, error) {
	file, member, err := jetstream.NewIdentity(role, name)
	if err == nil {
		file.Endpoint, err = call[jetstream.Endpoint](ctx, client, opAdmit, member)
	}
	return file, err
}

// Join has the key of a node's file admitted. It is all that an enroller may ask.
func (client *Client) Join(ctx context.Context, file jetstream.JoinFile) error {
	member, err := file.Member()
	if err != nil {
		return err
	}
	return client.do(ctx, jetstream.OpJoin, member)
}

// Revoke shuts out the holder of a join file, forgets the node of that name and requeues its jobs.
func (client *Client) Revoke(ctx context.Context, name string) error {
	return client.do(ctx, opRevoke, name)
}

// Roster returns who may connect.
func (client *Client) Roster(ctx context.Context) (Roster, error) {
	return call[Roster](ctx, client, opMembers, nothing{})
}
