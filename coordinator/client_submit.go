package coordinator

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/portyard/portyard/internal/source"
	"github.com/portyard/portyard/jetstream"
	"github.com/portyard/portyard/protocol"
)

const (
	concurrentLocalResolves = 8
	concurrentUploads       = 4
)

// Submit starts a run. It first uploads the local sources that the store lacks; one that cannot be
// read fails only its own jobs.
func (client *Client) Submit(ctx context.Context, submission protocol.Submission) (protocol.Run, error) {
	if submission.ID == "" {
		submission.ID = protocol.NewRunID(time.Now(), submission.Name)
	}
	if err := checkSubmission(submission); err != nil {
		return protocol.Run{}, err
	}
	pins, err := client.pinLocalSources(ctx, submission.Packages)
	if err != nil {
		return protocol.Run{}, err
	}
	return call[protocol.Run](ctx, client, opSubmit, submitRequest{submission, pins})
}

// Retry reopens jobs of a run under the same id, and returns them; their tries so far stay in
// JobRecord.Earlier. When no job fits, it returns none and changes nothing.
func (client *Client) Retry(ctx context.Context, retry protocol.Retry) (protocol.Run, []protocol.JobRecord, error) {
	plan, err := call[retryPlan](ctx, client, opPlanRetry, retry)
	if err != nil {
		return protocol.Run{}, nil, err
	}
	retry.Run = plan.Run
	request := retryRequest{Retry: retry, ID: rand.Text()}
	if request.Pins, err = client.pinLocalSources(ctx, plan.Packages); err != nil {
		return protocol.Run{}, nil, err
	}
	run, err := call[protocol.Run](ctx, client, opRetry, request)
	if err != nil || run.RetryID != request.ID {
		return run, nil, err
	}
	jobs, err := client.Jobs(ctx, run.ID)
	return run, slices.DeleteFunc(jobs, func(job protocol.JobRecord) bool { return job.Round != run.Round }), err
}

// pinLocalSources resolves the sources that only this machine can read, by package name.
func (client *Client) pinLocalSources(ctx context.Context, packages []protocol.Package) (map[string]protocol.Pin, error) {
	var mu sync.Mutex
	pins := map[string]protocol.Pin{}
	contents := map[string]source.Resolved{}
	var resolves errgroup.Group
	resolves.SetLimit(concurrentLocalResolves)
	for _, pkg := range packages {
		if pkg.Skip != "" || !source.IsLocal(pkg.URL) {
			continue
		}
		resolves.Go(func() error {
			resolved, err := client.resolver.Resolve(ctx, pkg)
			mu.Lock()
			defer mu.Unlock()
			if err != nil {
				pins[pkg.Name] = *failedPin(err)
			} else {
				pins[pkg.Name], contents[sourceName(resolved.Source)] = protocol.Pin{Source: resolved.Source}, resolved
			}
			return ctx.Err()
		})
	}
	if err := resolves.Wait(); err != nil || len(contents) == 0 {
		return pins, err
	}
	stored, unreadable, err := client.uploadMissing(ctx, contents)
	for name, pin := range pins {
		if pin.Failure != nil {
			continue
		}
		if object, found := stored[sourceName(pin.Source)]; found {
			pin.Source.Object = &object
		} else if problem := unreadable[sourceName(pin.Source)]; problem != nil {
			pin = *failedPin(problem)
		}
		pins[name] = pin
	}
	return pins, err
}

// uploadMissing sees that the store has each source, but for those that cannot be packed.
func (client *Client) uploadMissing(ctx context.Context, contents map[string]source.Resolved) (map[string]protocol.Object, map[string]error, error) {
	stored, err := call[map[string]protocol.Object](ctx, client, opFindSources, slices.Collect(maps.Keys(contents)))
	if err != nil {
		return nil, nil, err
	}
	maps.DeleteFunc(contents, func(name string, _ source.Resolved) bool { return stored[name].Name != "" })
	var mu sync.Mutex
	unreadable := map[string]error{}
	uploads, ctx := errgroup.WithContext(ctx)
	uploads.SetLimit(concurrentUploads)
	for name, resolved := range contents {
		uploads.Go(func() error {
			object, err := client.upload(ctx, resolved)
			mu.Lock()
			defer mu.Unlock()
			if packing, ok := errors.AsType[packError](err); ok && ctx.Err() == nil {
				unreadable[name] = packing.error
			} else if err != nil {
				return fmt.Errorf("upload %s: %w", resolved.LocalPath, err)
			} else {
				stored[name] = object
			}
			return nil
		})
	}
	return stored, unreadable, uploads.Wait()
}

// packError is the source's fault, not the fleet's.
type packError struct{ error }

func (client *Client) upload(ctx context.Context, resolved source.Resolved) (protocol.Object, error) {
	packed, packer := io.Pipe()
	var packing sync.WaitGroup
	defer packing.Wait()
	defer packed.Close()
	packing.Go(func() {
		if err := client.resolver.Pack(ctx, resolved, packer); err != nil {
			packer.CloseWithError(packError{err})
		}
		_ = packer.Close() // A pipe keeps its first error.
	})
	staged, err := client.conn.Stage(ctx, jetstream.Upload(rand.Text(), namedSource), packed, clientPatience)
	if err != nil {
		return protocol.Object{}, err
	}
	return call[protocol.Object](ctx, client, opPutSource, sourceUpload{sourceName(resolved.Source), staged})
}
