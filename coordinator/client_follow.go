package coordinator

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"time"

	"github.com/portyard/portyard/internal/base/wait"
	"github.com/portyard/portyard/protocol"
)

const (
	// Each look at a run costs the coordinator a pass over its jobs, so a large run gets fewer.
	minWatchPace    = 50 * time.Millisecond
	watchPacePerJob = 50 * time.Microsecond
	logPace         = 300 * time.Millisecond
	// followPatience outlasts a coordinator's restart, since the builds do.
	followPatience = 15 * time.Minute
)

// Watch follows a run until it ends. Changed, which may be nil, first gets every job, and then
// those that changed, about once a second even if there are none.
func (client *Client) Watch(ctx context.Context, run string, changed func(protocol.Run, []protocol.JobRecord)) (protocol.Run, error) {
	seen := watchPoint{Run: run}
	shown := map[int]protocol.JobRecord{}
	var last protocol.Run
	for patience := clientPatience; ; patience = followPatience {
		changes, err := callWithin[runChanges](ctx, client, patience, opChanges, seen)
		if err != nil {
			return last, err
		}
		seen, last = changes.Next, changes.Run
		if changed != nil {
			// After a restart, and at the end, the coordinator sends every job again.
			update := slices.DeleteFunc(changes.Jobs, func(job protocol.JobRecord) bool { return reflect.DeepEqual(job, shown[job.Index]) })
			for _, job := range update {
				shown[job.Index] = job
			}
			changed(last, update)
		}
		if last.Ended() {
			return last, nil
		}
		if !wait.For(ctx, max(minWatchPace, time.Duration(last.Tally.Total)*watchPacePerJob)) {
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
