package worker

import (
	"context"
	"sync"
)

// Slots is a node's capacity. A job leaves its slot when its build ends, so that its upload
// overlaps the next build.
type Slots struct {
	size int

	mu      sync.Mutex
	changed chan struct{}
	// building and uploading count jobs; waiting counts the building ones that want the node to themselves.
	building, uploading, waiting int
	exclusive                    bool
	// idle is set while the coordinator tells the node to take no job.
	idle bool
}

// NewSlots returns room for size builds at once, and at least one.
func NewSlots(size int) *Slots { return &Slots{size: max(1, size), changed: make(chan struct{})} }

// Exclusive gives the calling job the node to itself, for a measurement. It waits until every other
// job has ended or waits here too, and no job starts until release is called.
func (s *Slots) Exclusive(ctx context.Context) (release func(), err error) {
	s.update(func() { s.waiting++ })
	alone := s.await(ctx, func() bool {
		if s.exclusive || s.uploading > 0 || s.building > s.waiting {
			return false
		}
		s.exclusive = true
		return true
	})
	s.update(func() { s.waiting-- })
	if !alone {
		return nil, ctx.Err()
	}
	return sync.OnceFunc(func() { s.update(func() { s.exclusive = false }) }), nil
}

// free also bounds the uploads that a slow link can pile up on disk.
func (s *Slots) free() bool {
	return !s.idle && !s.exclusive && s.waiting == 0 && s.building < s.size && s.uploading <= s.size
}

func (s *Slots) take() (taken bool) {
	s.update(func() {
		if taken = s.free(); taken {
			s.building++
		}
	})
	return taken
}

func (s *Slots) giveBack()         { s.update(func() { s.building-- }) }
func (s *Slots) beginUpload()      { s.update(func() { s.building--; s.uploading++ }) }
func (s *Slots) endUpload()        { s.update(func() { s.uploading-- }) }
func (s *Slots) setIdle(idle bool) { s.update(func() { s.idle = idle }) }

func (s *Slots) update(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
	close(s.changed)
	s.changed = make(chan struct{})
}

// await calls ready under the mutex until it returns true, or ctx ends.
func (s *Slots) await(ctx context.Context, ready func() bool) bool {
	for ctx.Err() == nil {
		s.mu.Lock()
		met, changed := ready(), s.changed
		s.mu.Unlock()
		if met {
			return true
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
	return false
}
