package main

import (
	"context"
	"errors"
	"log/slog"
	"runtime"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/portyard/portyard/coordinator"
	"github.com/portyard/portyard/internal/home"
	"github.com/portyard/portyard/internal/report"
	"github.com/portyard/portyard/protocol"
)

// checkpointInterval keeps a long list from rewriting session.json for every job.
const checkpointInterval = 2 * time.Second

// runFiles writes each job's files as soon as the job ends, beside the builds that go on.
type runFiles struct {
	client *coordinator.Client
	writer *report.Writer
	slots  chan struct{}
	busy   sync.WaitGroup

	// These belong to the goroutine that calls update and finish.
	jobs         []protocol.JobRecord
	written      map[string]*writtenJob
	checkpointed time.Time
	failed       error
}

// writtenJob is the outcome of writing one try's files. Read row and err after runFiles.wait.
type writtenJob struct {
	finished time.Time
	done     chan struct{}
	row      report.Row
	err      error
}

func newRunFiles(cmd *cobra.Command, client *coordinator.Client, run protocol.Run) (*runFiles, error) {
	state, err := stateHome(cmd)
	if err != nil {
		return nil, err
	}
	return newRunFilesIn(cmd.Context(), state, client, run)
}

func newRunFilesIn(ctx context.Context, state home.Home, client *coordinator.Client, run protocol.Run) (*runFiles, error) {
	manifest, err := client.Manifest(ctx, run.ID)
	if err != nil {
		return nil, err
	}
	files := &runFiles{
		client:  client,
		writer:  &report.Writer{Home: state, Store: client, Run: run.ID, Specs: manifest.Jobs},
		slots:   make(chan struct{}, min(2*runtime.NumCPU(), 8)),
		written: map[string]*writtenJob{},
	}
	return files, files.writer.Begin()
}

func (f *runFiles) update(ctx context.Context, run protocol.Run, changed []protocol.JobRecord) {
	ended := false
	for _, job := range changed {
		for len(f.jobs) <= job.Index {
			f.jobs = append(f.jobs, protocol.JobRecord{})
		}
		f.jobs[job.Index] = job
		if job.State == protocol.JobDone {
			f.write(ctx, job)
			ended = true
		}
	}
	if since := time.Since(f.checkpointed); since > checkpointInterval || (ended && since > time.Duration(len(f.jobs))*time.Millisecond) {
		if err := f.writer.Checkpoint(run, f.jobs); err != nil {
			slog.Warn("cannot write session.json", "error", err)
		}
		f.checkpointed = time.Now()
	}
}

// write starts to write a job's files, unless that try's are written already.
func (f *runFiles) write(ctx context.Context, job protocol.JobRecord) {
	earlier := f.written[job.ID]
	if earlier != nil && earlier.finished.Equal(job.FinishedAt) {
		return
	}
	current := &writtenJob{finished: job.FinishedAt, done: make(chan struct{})}
	f.written[job.ID] = current
	f.busy.Go(func() {
		defer close(current.done)
		if earlier != nil {
			<-earlier.done
		}
		f.slots <- struct{}{}
		defer func() { <-f.slots }()
		current.row, current.err = f.writer.Write(ctx, job)
	})
}

func (f *runFiles) wait() { f.busy.Wait() }

// finish writes what is still missing, and the run's summaries. In a hurry it makes no more zips.
func (f *runFiles) finish(ctx context.Context, hurry bool) (report.Summary, error) {
	f.wait()
	f.writer.DocumentsOnly = hurry
	run, err := f.client.Run(ctx, f.writer.Run)
	if err != nil {
		return report.Summary{}, err
	}
	jobs, err := f.client.Jobs(ctx, run.ID)
	if err != nil {
		return report.Summary{}, err
	}
	rows := f.writeAll(ctx, jobs)
	summary := report.NewSummary(run, rows)
	summary.Folder = f.writer.Home.Run(run.ID)
	f.failed = f.writer.Finish(run, jobs, rows)
	return summary, nil
}

func (f *runFiles) writeAll(ctx context.Context, jobs []protocol.JobRecord) []report.Row {
	f.jobs = jobs
	for _, job := range jobs {
		// The cause may have passed, such as a coordinator's restart.
		if written := f.written[job.ID]; written != nil && written.err != nil {
			delete(f.written, job.ID)
		}
		f.write(ctx, job)
	}
	f.wait()
	rows := make([]report.Row, len(jobs))
	for index, job := range jobs {
		rows[index] = f.written[job.ID].row
	}
	return rows
}

// problems returns why files are missing, after finish.
func (f *runFiles) problems() error {
	problems := []error{f.failed}
	for _, job := range f.jobs {
		if written := f.written[job.ID]; written != nil {
			problems = append(problems, written.err)
		}
	}
	return errors.Join(problems...)
}
