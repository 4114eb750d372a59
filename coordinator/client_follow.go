package coordinator

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/maphash"
	"io"
	"slices"
	"time"

	"github.com/portyard/portyard/internal/base/wait"
	"github.com/portyard/portyard/protocol"
)

const (
	// pageJobs keeps a reply within its limit, even if each job has all its earlier tries.
	pageJobs = 2000
	// A digest with more jobs than maxDigestJobs is made by the client, from pages.
	maxDigestJobs = 10_000
	// Each look at a run costs the coordinator a pass over its jobs, so a large run gets fewer.
	minWatchPace    = 50 * time.Millisecond
	watchPacePerJob = 50 * time.Microsecond
	logPace         = 300 * time.Millisecond
	// followPatience outlasts a coordinator's restart, since the builds do.
	followPatience = 15 * time.Minute
)

// eachPage asks for one page of a run's changes after another, and returns the first. That one's Next comes before
// every change that the others could have missed.
func (client *Client) eachPage(ctx context.Context, patience time.Duration, seen watchPoint, visit func(runChanges)) (first runChanges, err error) {
	for {
		page, err := callWithin[runChanges](ctx, client, patience, opChanges, seen)
		if err != nil {
			return first, err
		}
		if seen.From == 0 {
			first = runChanges{Run: page.Run, Next: page.Next}
		}
		visit(page)
		if seen.Run, seen.From = first.Run.ID, page.More; page.More == 0 {
			return first, nil
		}
	}
}

// Watch follows a run until it ends. Changed, which may be nil, first gets every job, and then
// those that changed, about once a second even if there are none. It gets at most 2,000 at a time.
func (client *Client) Watch(ctx context.Context, run string, changed func(protocol.Run, []protocol.JobRecord)) (protocol.Run, error) {
	seen, pacePerJob := watchPoint{Run: run, Limit: pageJobs}, watchPacePerJob
	if changed == nil {
		seen.Limit, pacePerJob = noJobs, 0
	}
	// After a restart, and at the end, the coordinator sends every job again.
	shown, seed := map[int]uint64{}, maphash.MakeSeed()
	wasShown := func(job protocol.JobRecord) bool {
		encoded, _ := json.Marshal(job) // It was just decoded.
		before, sum := shown[job.Index], maphash.Bytes(seed, encoded)
		shown[job.Index] = sum
		return sum == before
	}
	var last protocol.Run
	for patience := clientPatience; ; patience = followPatience {
		first, err := client.eachPage(ctx, patience, seen, func(page runChanges) {
			if changed != nil {
				changed(page.Run, slices.DeleteFunc(page.Jobs, wasShown))
			}
		})
		if err != nil {
			return last, err
		}
		if seen.Run, seen.Epoch, seen.Clock, last = first.Next.Run, first.Next.Epoch, first.Next.Clock, first.Run; last.Ended() {
			return last, nil
		}
		if !wait.For(ctx, max(minWatchPace, time.Duration(last.Tally.Total)*pacePerJob)) {
			return last, ctx.Err()
		}
	}
}

// FollowLog writes a job's log from its start, as it grows, until the job ends. If the job is tried
// again, a line says so and the new log follows.
func (client *Client) FollowLog(ctx context.Context, job string, output io.Writer) error {
	seen := logPoint{Job: job}
	for patience := clientPatience; ; patience = followPatience {
		update, err := client.nextOfLog(ctx, patience, seen)
		if err != nil {
			return err
		}
		if _, err := output.Write(update.Text); err != nil {
			return err
		}
		seen = update.Next
		if update.Job.State == protocol.JobDone {
			return client.copyLog(ctx, update.Job, seen.Offset, output)
		}
		if len(update.Text) == 0 && !wait.For(ctx, logPace) {
			return ctx.Err()
		}
	}
}

func (client *Client) nextOfLog(ctx context.Context, patience time.Duration, seen logPoint) (logUpdate, error) {
	update, err := callWithin[logUpdate](ctx, client, patience, opLog, seen)
	if err == nil && update.Next.Fence != seen.Fence && seen.Offset > 0 {
		update.Text = append(fmt.Appendf(nil, "\n--- started again on %s ---\n", update.Job.Node), update.Text...)
	}
	return update, err
}

// LiveLog returns, without waiting, what a running job has logged after a place that an earlier call
// returned, or from its start for any other. It is for Portyard's own use.
func (client *Client) LiveLog(ctx context.Context, job, after string) (text []byte, next string, err error) {
	const enough = 256 << 10
	var seen logPoint
	if json.Unmarshal([]byte(after), &seen) != nil {
		seen = logPoint{}
	}
	for more := true; more && len(text) < enough; {
		seen.Job = job
		update, err := client.nextOfLog(ctx, clientPatience, seen)
		if err != nil {
			return nil, "", err
		}
		text, seen, more = append(text, update.Text...), update.Next, len(update.Text) > 0
	}
	place, err := json.Marshal(seen)
	return text, string(place), err
}

// copyLog writes a stored log from an offset.
func (client *Client) copyLog(ctx context.Context, job protocol.JobRecord, offset int64, output io.Writer) error {
	object, logged := job.Objects[protocol.ObjectLog]
	if !logged {
		return nil
	}
	log := client.conn.Open(ctx, object, clientPatience)
	if _, err := io.CopyN(io.Discard, log, offset); errors.Is(err, io.EOF) {
		return nil
	} else if err != nil {
		return err
	}
	_, err := io.Copy(output, log)
	return err
}
