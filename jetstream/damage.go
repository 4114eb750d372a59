package jetstream

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"
	"github.com/nats-io/nats-server/v2/server"

	"github.com/portyard/portyard/jetstream/internal/storefiles"
	"github.com/portyard/portyard/protocol"
)

// Damage is one thing that was found wrong with a store.
type Damage = storefiles.Damage

func storeFolder(dir string) storefiles.Folder {
	return storefiles.Folder{Dir: dir, Settings: streamSettings, Queue: queueStream, Staging: stagingStream}
}

// streamSettings renders one of Portyard's streams as the server stores it.
func streamSettings(name string) []byte {
	config, ours := streamConfig(name)
	stored := server.FileStreamInfo{Created: time.Now().UTC()}
	text, err := json.Marshal(config)
	if !ours || err != nil || json.Unmarshal(text, &stored.StreamConfig) != nil {
		return nil
	}
	text, _ = json.Marshal(stored) // It was JSON a moment ago.
	return text
}

// InspectFiles reads every file of a store that no process has open, or fails with ErrBusy. It changes none,
// but has the next start read them all, and so mend what it found.
func InspectFiles(dir string) ([]Damage, error) {
	lock, err := lockStore(dir)
	if err != nil {
		return nil, err
	}
	defer func() { _ = lock.Close() }()
	found, err := storeFolder(dir).Inspect(false)
	if len(found) > 0 {
		err = errors.Join(err, storeFolder(dir).Distrust())
	}
	return found, err
}

func lockStore(dir string) (*flock.Flock, error) {
	lock := flock.New(filepath.Join(dir, "lock"))
	locked, err := lock.TryLock()
	if err != nil {
		return nil, fmt.Errorf("lock the store in %s: %w", dir, err)
	}
	if !locked {
		return nil, fmt.Errorf("%s: %w", dir, ErrBusy)
	}
	return lock, nil
}

// LoggedDamage returns the damage of the store in dir that nobody has dealt with. The store may be open.
func LoggedDamage(dir string) ([]Damage, error) { return storeFolder(dir).Logged() }

func (s *Store) damageLog() *damageLog {
	if s.conn.server != nil {
		return &s.conn.server.damage
	}
	return s.damage
}

// Damage returns what has been found wrong since ForgetDamage, oldest first.
func (s *Store) Damage() []Damage { return s.damageLog().all() }

// NoteDamage records a loss, unless it is known.
func (s *Store) NoteDamage(where, problem string) {
	s.damageLog().note(s.conn.logger, Damage{At: time.Now().UTC(), Where: where, Problem: problem, Lost: true})
}

// ForgetDamage is for when somebody has dealt with it.
func (s *Store) ForgetDamage() error { return s.damageLog().forget() }

// Misreads counts the records that listings had to pass over. Whoever deletes what no record names must stop
// if it rises.
func (s *Store) Misreads() int64 { return s.misreads.Load() }

// each is a listing that notes what it cannot read, and returns the subjects of that.
func (s *Store) each(ctx context.Context, stream, filter string, visit func(storedMessage) error) ([]string, error) {
	unreadable, err := s.conn.each(ctx, stream, filter, visit)
	for _, subject := range unreadable {
		s.misreads.Add(1)
		s.NoteDamage(describeSubject(subject), unreadableProblem)
	}
	if len(unreadable) > 0 && s.conn.server != nil {
		_, _ = s.conn.server.inspect(true, stream) // The damage has been noted either way.
	}
	return unreadable, err
}

const unreadableProblem = "the server cannot read it"

// Check reads every record, and with deep every file and object too. What it finds joins Damage, but for
// damaged files, which it returns. With repair it removes the objects that are damaged, and has the embedded
// server's files mended at its next start, which Server.Broken then asks for.
func (s *Store) Check(ctx context.Context, deep, repair bool) (files []Damage, err error) {
	names, err := s.bucketNames(ctx)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		bucket, err := s.Bucket(ctx, name)
		if err == nil {
			err = bucket.Each(ctx, ">", func(Record) error { return nil })
		}
		if err != nil {
			return nil, err
		}
	}
	objects, err := s.Objects.List(ctx)
	if err != nil || !deep {
		return nil, err
	}
	if s.conn.server != nil {
		if files, err = s.conn.server.inspect(repair); err != nil {
			return nil, err
		}
	}
	for _, object := range objects {
		// While a file waits to be mended, a damaged object may yet be saved.
		if err := s.Objects.check(ctx, object.Object, repair && len(files) == 0); err != nil {
			return nil, err
		}
	}
	return files, nil
}

func (o *Objects) check(ctx context.Context, object protocol.Object, remove bool) error {
	defer o.lock(object.Name)()
	err := o.verifyLocked(ctx, object, nil)
	if errors.Is(err, ErrDamaged) && remove {
		_, err = o.deleteLocked(ctx, object.Name)
	}
	if errors.Is(err, ErrDamaged) || errors.Is(err, ErrNotFound) {
		return nil
	}
	return err
}

// inspect reads the files of some streams, or of all, while they are open.
func (s *Server) inspect(reopen bool, streams ...string) ([]Damage, error) {
	found, err := s.folder.Inspect(true, streams...)
	for _, damage := range found {
		s.suspect(storefiles.StreamOf(damage), reopen)
	}
	return found, err
}

// suspect has the next start read a stream whole. With reopen, Broken asks for that start.
func (s *Server) suspect(stream string, reopen bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !slices.Contains(s.suspects, stream) {
		s.suspects = append(s.suspects, stream)
	}
	s.needsMending = s.needsMending || reopen
}
