package report

import (
	"context"
	"errors"
	"log/slog"
	"runtime"
	"sync"
	"time"

	"github.com/portyard/portyard/internal/home"
	"github.com/portyard/portyard/protocol"
)

// These keep a long list from rewriting session.json for every job.
const (
	checkpointInterval = 2 * time.Second
	checkpointPerJob   = time.Millisecond
)

// RunStore is the part of a coordinator's client that RunFiles reads.
type RunStore interface {
	Store
	Manifest(ctx context.Context, run string) (protocol.Manifest, error)
	Run(ctx context.Context, run string) (protocol.Run, error)
	Jobs(ctx context.Context, run string) ([]protocol.JobRecord, error)
}

// RunFiles writes each job's files as soon as the job ends, beside the builds that go on.
type RunFiles struct {
	store  RunStore
	Writer *Writer
	busy   sync.WaitGroup

	// queue holds the writes that wait, oldest first, and writers counts the goroutines that take them.
	mu      sync.Mutex
	queue   []func()
	writers int

	// These belong to the goroutine that calls Update and Finish.
	jobs         []protocol.JobRecord
	written      map[string]*writtenJob
	checkpointed time.Time
	failed       error
}

// writtenJob is the outcome of writing one try's files. Read row and err after RunFiles.Wait.
type writtenJob struct {
	finished time.Time
	// message grows at the end of the run, if an entry has what the job lacked.
	message string
	done    chan struct{}
	row     Row
	err     error
}

// NewRunFiles starts a run's folder in a home.
func NewRunFiles(ctx context.Context, state home.Home, store RunStore, run protocol.Run) (*RunFiles, error) {
	manifest, err := store.Manifest(ctx, run.ID)
	if err != nil {
		return nil, err
	}
	files := &RunFiles{
		store:   store,
		Writer:  &Writer{Home: state, Store: store, Run: run.ID, Specs: manifest.Jobs},
		written: map[string]*writtenJob{},
	}
	return files, files.Writer.Begin()
}

// Update starts to write the files of the changed jobs that have ended, and keeps session.json current.
func (f *RunFiles) Update(ctx context.Context, run protocol.Run, changed []protocol.JobRecord) {
	ended := false
	for _, job := range changed {
		if job.State == protocol.JobDone {
			f.write(ctx, job)
			ended = true
		}
	}
	since := time.Since(f.checkpointed)
	if (ended || since > checkpointInterval) && since > time.Duration(run.Tally.Total)*checkpointPerJob {
		// Reading the jobs again spares a long list a second copy of them.
		jobs, err := f.store.Jobs(ctx, run.ID)
		if err == nil {
			err = f.Writer.Checkpoint(run, jobs)
		}
		if err != nil && ctx.Err() == nil {
			slog.Warn("cannot write session.json", "error", err)
		}
		f.checkpointed = time.Now()
	}
}

// write starts to write a job's files, unless that try's are written already.
func (f *RunFiles) write(ctx context.Context, job protocol.JobRecord) {
	earlier := f.written[job.ID]
	if !HasFiles(job) || earlier != nil && earlier.finished.Equal(job.FinishedAt) && earlier.message == job.Message {
		return
	}
	current := &writtenJob{finished: job.FinishedAt, message: job.Message, done: make(chan struct{})}
	f.written[job.ID] = current
	f.enqueue(func() {
		defer close(current.done)
		if earlier != nil {
			<-earlier.done
		}
		current.row, current.err = f.Writer.Write(ctx, job)
	})
}

// enqueue never waits, and takes no goroutine for each of a long list's jobs.
func (f *RunFiles) enqueue(write func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.queue = append(f.queue, write); f.writers < min(2*runtime.NumCPU(), 8) {
		f.writers++
		f.busy.Go(func() {
			for write := f.next(); write != nil; write = f.next() {
				write()
			}
		})
	}
}

// next returns nil to a writer that is no longer needed.
func (f *RunFiles) next() (write func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.queue) == 0 {
		f.writers--
		return nil
	}
	write, f.queue[0] = f.queue[0], nil
	f.queue = f.queue[1:]
	return write
}

// Wait returns when every write that was started has ended.
func (f *RunFiles) Wait() { f.busy.Wait() }

// Finish writes what is still missing, and the run's summaries. With documentsOnly it makes no more zips.
func (f *RunFiles) Finish(ctx context.Context, documentsOnly bool) (Summary, error) {
	f.Wait()
	f.Writer.DocumentsOnly = documentsOnly
	run, err := f.store.Run(ctx, f.Writer.Run)
	if err != nil {
		return Summary{}, err
	}
	jobs, err := f.store.Jobs(ctx, run.ID)
	if err != nil {
		return Summary{}, err
	}
	rows := f.WriteAll(ctx, jobs)
	summary := NewSummary(run, rows)
	summary.Folder = f.Writer.Home.Run(run.ID)
	f.failed = f.Writer.Finish(run, jobs, rows)
	return summary, nil
}

// WriteAll writes the files of these jobs, but not the run's summaries.
func (f *RunFiles) WriteAll(ctx context.Context, jobs []protocol.JobRecord) []Row {
	f.jobs = jobs
	for _, job := range jobs {
		// A failed write is tried again, as its cause may be gone: a coordinator's restart, for one.
		if written := f.written[job.ID]; written != nil && written.err != nil {
			delete(f.written, job.ID)
		}
		f.write(ctx, job)
	}
	f.Wait()
	return each(jobs, func(job protocol.JobRecord) Row {
		if !HasFiles(job) {
			return NewRow(job, nil)
		}
		return f.written[job.ID].row
	})
}

// Problems returns why files are missing, after Finish.
func (f *RunFiles) Problems() error {
	problems := []error{f.failed}
	for _, job := range f.jobs {
		if written := f.written[job.ID]; written != nil {
			problems = append(problems, written.err)
		}
	}
	return errors.Join(problems...)
}
