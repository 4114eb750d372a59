package jetstream

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	natsjs "github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nuid"

	"github.com/portyard/portyard/internal/base/wait"
	"github.com/portyard/portyard/protocol"
)

// One coordinator at a time holds a store's lease.
//
// Taking it: the holder answers on holderSubject. If nobody listens there, the holder has exited or was killed,
// and the lease is free at once. If it listens and stays silent for leaseTime, it is paused or cut off. The
// newcomer then appends to the lease stream by compare-and-swap, and that message's number is its term.
//
// Fencing: the holder writes under a subject prefix of its term. Before a newcomer reads a stream, it has the
// stream listen to its own prefix instead. From then on no stream takes an earlier term's writes, however late
// they arrive. So safety does not rest on clocks, or on the newcomer's guess being right.
//
// A stream strips the prefix by a transform that fits every term and never changes: a replica applies it when it
// replays its log, so with another one it would file old writes under other subjects. For the same reason a stream
// that was made without the transform never gets it. It takes plain writes, each after a Check.
//
// Stepping down: the holder reads the lease every second, and gives up for good once the term has moved on.
// It answers no request unless it has seen its own term within leaseTime/2, on its present link.
//
// A coordinator in the embedded server's own process needs no term, as the lock on the store is its lease.
const (
	leaseStream   = "PORTYARD_LEASE"
	leaseSubject  = "portyard.lease.term"
	holderSubject = "portyard.lease.holder"
	termSubjects  = "portyard.term."

	leaseTime     = 10 * time.Second
	leaseInterval = time.Second
)

var (
	// ErrLed means that another coordinator holds the store's lease.
	ErrLed = errors.New("another coordinator already serves this fleet: stop it first")
	// ErrDeposed means that the lease has passed to another coordinator.
	ErrDeposed = errors.New("another coordinator has taken over this fleet")
)

// Lease is the right to change a store. It is for Portyard's own use.
type Lease struct {
	store *Store
	// term is zero, and prefix empty, in the embedded server's process.
	term   uint64
	prefix string
	ctx    context.Context
	end    context.CancelCauseFunc
	holder *nats.Subscription
	tasks  sync.WaitGroup

	mu sync.Mutex
	// seenAt is when the last read that showed the term was sent, and seenOn the link that it went by.
	seenAt time.Time
	seenOn context.Context
	// unfenced holds the streams that did not take a write, and may be set to another term.
	unfenced map[string]bool
	// prefixed holds the streams that take this term's prefix.
	prefixed map[string]bool
}

type leaseRecord struct {
	Version int       `json:"version"`
	Holder  string    `json:"holder"`
	Since   time.Time `json:"since"`
}

// Lead takes the store's lease, or fails with ErrLed. Only the buckets that are opened afterwards are fenced.
func (s *Store) Lead(ctx context.Context) (*Lease, error) {
	l := &Lease{store: s, unfenced: map[string]bool{}, prefixed: map[string]bool{}}
	l.ctx, l.end = context.WithCancelCause(context.WithoutCancel(ctx))
	if err := l.take(ctx); err != nil {
		l.Release()
		return nil, err
	}
	return l, nil
}

func (l *Lease) take(ctx context.Context) (err error) {
	conn := l.store.conn
	// The term is read first, so that of two who start together one fails to swap it.
	var previous storedMessage
	if conn.server == nil {
		if _, err := l.store.stream(ctx, leaseStream, 0); err != nil {
			return err
		}
		previous, err = conn.leadersMessage(ctx, leaseStream, map[string]any{"last_by_subj": leaseSubject})
		if err != nil && !errors.Is(err, ErrNotFound) {
			return err
		}
	}
	if err := conn.awaitVacancy(ctx); err != nil {
		return err
	}
	if l.holder, err = conn.nats.Subscribe(holderSubject, l.answerRival); err != nil {
		return err
	}
	l.store.lease.Store(l)
	if conn.server != nil {
		return nil
	}
	holder := nuid.Next()
	record := &Bucket{store: l.store, stream: leaseStream, subjects: "portyard.lease."}
	value := leaseRecord{Version: protocol.Version, Holder: holder, Since: time.Now().UTC()}
	err = Persist(ctx, electionPatience, func() (err error) {
		l.term, err = record.Swap(ctx, "term", value, previous.Sequence)
		return err
	})
	if errors.Is(err, ErrConflict) {
		return ErrLed
	} else if err != nil {
		return fmt.Errorf("take the lease: %w", err)
	}
	l.prefix = termSubjects + strconv.FormatUint(l.term, 10) + "-" + holder + "."
	l.tasks.Go(l.watch)
	return l.fence(ctx, objectStream)
}

// awaitVacancy returns once the holder is gone, or has been silent for leaseTime.
func (c *Conn) awaitVacancy(ctx context.Context) error {
	for began := time.Now(); time.Since(began) < leaseTime; {
		asking, cancel := context.WithTimeout(ctx, leaseTime/4)
		_, err := c.nats.RequestWithContext(asking, holderSubject, nil)
		cancel()
		switch {
		case err == nil:
			return ErrLed
		case errors.Is(err, nats.ErrNoResponders):
			return nil
		case !wait.For(ctx, 50*time.Millisecond):
			return ctx.Err()
		}
	}
	c.logger.Warn("the coordinator that holds the lease is silent, so this one takes over", "silent_for", leaseTime)
	return nil
}

func (l *Lease) answerRival(m *nats.Msg) {
	if l.ctx.Err() == nil {
		_ = m.Respond(nil) // The rival asks again.
	}
}

// Term counts the coordinators that have held the lease. It is zero in the embedded server's process.
func (l *Lease) Term() uint64 { return l.term }

// Context ends when the lease is released, or with the cause ErrDeposed when it is lost.
func (l *Lease) Context() context.Context { return l.ctx }

// Release lets the next coordinator start. After a term, the store takes no more writes until it is led again.
func (l *Lease) Release() {
	l.end(nil)
	l.tasks.Wait()
	if l.term == 0 {
		l.store.lease.CompareAndSwap(l, nil)
	}
	if l.holder != nil && l.holder.Unsubscribe() == nil {
		_ = l.store.conn.nats.FlushTimeout(time.Second) // Without a link, the server drops the subscription itself.
	}
}

// Check returns nil if the lease was held a moment ago. It asks the store only after a pause or an outage.
func (l *Lease) Check(ctx context.Context) error {
	l.mu.Lock()
	seenAt, link := l.seenAt, l.seenOn
	l.mu.Unlock()
	// The wall clock goes on while a machine is suspended, and the other one may not.
	age := max(time.Since(seenAt), time.Since(seenAt.Round(0)))
	if link != nil && link.Err() == nil && age < leaseTime/2 {
		return context.Cause(l.ctx)
	}
	return l.confirm(ctx)
}

// confirm reads the lease, and ends it if it has passed to another.
func (l *Lease) confirm(ctx context.Context) error {
	if l.term == 0 || l.ctx.Err() != nil {
		return context.Cause(l.ctx)
	}
	conn := l.store.conn
	asked, link := time.Now(), conn.currentLink()
	current, err := conn.leadersMessage(ctx, leaseStream, map[string]any{"last_by_subj": leaseSubject})
	if err != nil && !errors.Is(err, ErrNotFound) {
		return err
	}
	if current.Sequence != l.term {
		l.end(ErrDeposed)
		return ErrDeposed
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.seenAt, l.seenOn = asked, link
	return nil
}

func (l *Lease) watch() {
	for wait.For(l.ctx, leaseInterval) {
		if l.confirm(l.ctx) != nil {
			continue
		}
		l.mu.Lock()
		streams := l.unfenced
		l.unfenced = map[string]bool{}
		l.mu.Unlock()
		// A predecessor that was paused while it set its fences can set one late.
		for stream := range streams {
			_ = l.fence(l.ctx, stream) // The next write that fails brings it up again.
		}
	}
}

// fenceable has a new stream strip any term's prefix from the subjects that match plain.
func fenceable(config *natsjs.StreamConfig, plain string) {
	// The server wants a subject that the transform can match.
	config.Subjects = append(config.Subjects, termSubjects+"0."+plain)
	config.SubjectTransform = &natsjs.SubjectTransformConfig{Source: termSubjects + "*." + plain, Destination: plain}
}

// fence sets a stream to take this term's writes, and no earlier term's.
func (l *Lease) fence(ctx context.Context, name string) error {
	if l.term == 0 {
		return nil
	}
	js := l.store.conn.js
	return Persist(ctx, 2*electionPatience, func() error {
		stream, err := js.Stream(ctx, name)
		if err != nil {
			return storeError("fence "+name, err)
		}
		config := stream.CachedInfo().Config
		if config.SubjectTransform == nil {
			return l.confirm(ctx)
		}
		plain := config.SubjectTransform.Destination
		l.mu.Lock()
		l.prefixed[name] = true
		l.mu.Unlock()
		if err := l.confirm(ctx); err != nil || slices.Contains(config.Subjects, l.prefix+plain) {
			return err
		}
		config.Subjects = slices.DeleteFunc(config.Subjects, func(s string) bool { return strings.HasPrefix(s, termSubjects) })
		config.Subjects = append(config.Subjects, l.prefix+plain)
		if _, err := js.UpdateStream(ctx, config); err != nil {
			return storeError("fence "+name, err)
		}
		return l.confirm(ctx)
	})
}

// publish appends to a stream, behind the fence if the store is led.
func (s *Store) publish(ctx context.Context, stream string, m *nats.Msg) (uint64, error) {
	l := s.lease.Load()
	var prefixed bool
	if l != nil && stream != leaseStream {
		l.mu.Lock()
		prefixed = l.prefixed[stream]
		l.mu.Unlock()
		err := context.Cause(l.ctx)
		if prefixed {
			m.Subject = l.prefix + m.Subject
		} else {
			err = l.Check(ctx)
		}
		if err != nil {
			return 0, err
		}
	}
	ack, err := s.conn.js.PublishMsg(ctx, m)
	if prefixed && errors.Is(err, natsjs.ErrNoStreamResponse) {
		l.mu.Lock()
		l.unfenced[stream] = true
		l.mu.Unlock()
	}
	if err != nil {
		return 0, err
	}
	if s.conn.server != nil {
		s.conn.server.marks.Advance(stream, ack.Sequence)
	}
	return ack.Sequence, nil
}

// purge deletes a stream's messages on the subjects that match filter.
//
// A purge cannot be fenced. So it is bounded to what was there at a moment when the lease was held: one that
// arrives late deletes nothing that a successor wrote.
func (s *Store) purge(ctx context.Context, stream natsjs.Stream, filter string) error {
	options := []natsjs.StreamPurgeOpt{natsjs.WithPurgeSubject(filter)}
	l := s.lease.Load()
	if l != nil && l.term != 0 {
		var info natsjs.StreamInfo
		if err := s.conn.askLeader(ctx, "STREAM.INFO."+stream.CachedInfo().Config.Name, struct{}{}, &info); err != nil {
			return err
		}
		options = append(options, natsjs.WithPurgeSequence(info.State.LastSeq+1))
	}
	if l != nil {
		if err := l.confirm(ctx); err != nil {
			return err
		}
	}
	return stream.Purge(ctx, options...)
}
