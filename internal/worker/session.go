package worker

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/portyard/portyard/internal/base/wait"
	"github.com/portyard/portyard/internal/port"
	"github.com/portyard/portyard/jetstream"
	"github.com/portyard/portyard/protocol"
)

const (
	liveLogInterval = 500 * time.Millisecond
	// outagePatience is how long a build waits for what it can do without.
	outagePatience = 3 * time.Second
)

// session is a port's link to the fleet. It lets the build go on through an outage of the coordinator.
type session struct {
	worker   *worker
	held     *claim
	dir      string
	log      *os.File
	stopLive func()

	mu    sync.Mutex
	trace *os.File
	// spent is this claim's usage, reported the part that the coordinator knows, and runTotal the run's last known total.
	spent, reported, runTotal protocol.Usage
}

var _ port.Session = (*session)(nil)

func openSession(w *worker, held *claim, dir string) (_ *session, err error) {
	s := &session{worker: w, held: held, dir: filepath.Join(dir, "work")}
	if err := os.MkdirAll(s.dir, 0o755); err != nil {
		return nil, err
	}
	if s.log, err = os.Create(filepath.Join(dir, protocol.ObjectLog)); err != nil {
		return nil, err
	}
	if s.trace, err = os.Create(filepath.Join(dir, protocol.ObjectTrace)); err != nil {
		return nil, errors.Join(err, s.log.Close())
	}
	ctx, cancel := context.WithCancel(held.wanted)
	var live sync.WaitGroup
	live.Go(func() { s.streamLog(ctx) })
	s.stopLive = func() {
		cancel()
		live.Wait()
	}
	return s, nil
}

// close returns the files that are not empty, by the kind of object that they become.
func (s *session) close() map[string]string {
	s.stopLive()
	s.mu.Lock()
	unreported := s.spent != s.reported
	s.mu.Unlock()
	if unreported {
		_, _ = s.Spend(s.held.wanted, protocol.Usage{}) // The result carries the usage too.
	}
	files := map[string]string{}
	for kind, file := range map[string]*os.File{protocol.ObjectLog: s.log, protocol.ObjectTrace: s.trace} {
		if info, err := file.Stat(); err == nil && info.Size() > 0 {
			files[kind] = file.Name()
		}
		_ = file.Close() // Whatever reached the file is uploaded.
	}
	return files
}

// streamLog stages the log as it grows, for followers and in case the node dies.
func (s *session) streamLog(ctx context.Context) {
	upload := jetstream.Upload(s.held.id, protocol.LiveLog)
	for sent := int64(0); sent < protocol.MaxLiveLogBytes && wait.For(ctx, liveLogInterval); {
		info, err := s.log.Stat()
		for err == nil && sent < min(info.Size(), protocol.MaxLiveLogBytes) {
			text := make([]byte, min(info.Size()-sent, jetstream.ChunkBytes))
			if _, err = s.log.ReadAt(text, sent); err == nil {
				err = s.worker.Conn.StageChunk(ctx, upload, sent, text)
			}
			if err == nil {
				sent += int64(len(text))
			}
		}
	}
}

func (s *session) Dir() string    { return s.dir }
func (s *session) Log() io.Writer { return s.log }

func (s *session) Event(event protocol.Event) {
	if event.Kind == protocol.EventProgress {
		s.worker.setPhase(s.held, event.Text)
		return
	}
	event.Version = protocol.Version
	if event.Time.IsZero() {
		event.Time = time.Now().UTC()
	}
	if event.Kind == protocol.EventPhase {
		s.worker.setPhase(s.held, event.Name)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	_ = json.NewEncoder(s.trace).Encode(event) // A full disk fails the build soon enough.
}

func (s *session) Download(ctx context.Context, object protocol.Object, path string) error {
	err := download(ctx, s.worker.Conn, object, path)
	switch {
	case err == nil || ctx.Err() != nil:
		return err
	case errors.Is(err, jetstream.ErrNotFound):
		return protocol.Errorf(protocol.CauseBadSource, "%w: submit or retry the package at its current revision", err)
	}
	return &protocol.Error{Cause: fault(protocol.Result{}, err).Cause, Err: err}
}

// optional makes a request that the build can do without, and reports whether it was answered.
func (s *session) optional(ctx context.Context, operation string, request, reply any) (bool, error) {
	err := jetstream.Persist(ctx, outagePatience, func() error { return s.worker.Conn.Call(ctx, operation, request, reply) })
	if errors.Is(err, jetstream.ErrStale) {
		s.held.abandon()
		return false, err
	}
	if err != nil && ctx.Err() == nil {
		s.worker.log().Warn("a job goes on without the coordinator", "job", s.held.Job, "request", operation, "error", err)
		return false, nil
	}
	return err == nil, err
}

func (s *session) Checkpoint(ctx context.Context, checkpoint protocol.Checkpoint) error {
	_, err := s.optional(ctx, protocol.OpCheckpoint, protocol.SaveCheckpoint{Lease: s.held.Lease, Checkpoint: checkpoint}, nil)
	return err
}

func (s *session) Fixes(ctx context.Context, role string) (fixes []protocol.Fix, err error) {
	_, err = s.optional(ctx, protocol.OpFixes, role, &fixes)
	return fixes, err
}

// Spend falls back on the last total that it heard, plus its own spending since.
func (s *session) Spend(ctx context.Context, usage protocol.Usage) (protocol.Usage, error) {
	s.mu.Lock()
	s.spent, s.runTotal = s.spent.Plus(usage), s.runTotal.Plus(usage)
	request := protocol.Spend{Lease: s.held.Lease, Usage: s.spent}
	s.mu.Unlock()
	var total protocol.Usage
	answered, err := s.optional(ctx, protocol.OpSpend, request, &total)
	s.mu.Lock()
	defer s.mu.Unlock()
	if answered {
		s.reported, s.runTotal = request.Usage, total
	}
	return s.runTotal, err
}
