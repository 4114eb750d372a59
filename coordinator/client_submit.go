package coordinator

import (
	"context"
	"crypto/rand"
	"slices"
	"time"

	"github.com/portyard/portyard/protocol"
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
	pins, err := client.uploader().pinLocalSources(ctx, submission.Packages)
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
	if request.Pins, err = client.uploader().pinLocalSources(ctx, plan.Packages); err != nil {
		return protocol.Run{}, nil, err
	}
	run, err := call[protocol.Run](ctx, client, opRetry, request)
	if err != nil || run.RetryID != request.ID {
		return run, nil, err
	}
	jobs, err := client.Jobs(ctx, run.ID)
	return run, slices.DeleteFunc(jobs, func(job protocol.JobRecord) bool { return job.Round != run.Round }), err
}

func (client *Client) uploader() uploader {
	return uploader{client.conn, client.resolver, remote[[]string, map[string]protocol.Object](client, opFindSources),
		remote[sourceUpload, protocol.Object](client, opPutSource)}
}

// remote returns a function that makes one kind of request.
func remote[Request, Reply any](client *Client, operation string) func(context.Context, Request) (Reply, error) {
	return func(ctx context.Context, request Request) (Reply, error) {
		return call[Reply](ctx, client, operation, request)
	}
}
